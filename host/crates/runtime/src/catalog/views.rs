//! Which of a plugin's views are served, and which tools lead to them.

use std::sync::Arc;

use model::{Permission, Principal, Resource, Tool, views};
use serde_json::{Value, json};

use super::{Note, Plugin, Snapshot};

/// Makes a resource's entry ready for clients. Gives false for a view that may not be served.
pub(super) fn admit_resource(plugin: &Plugin, resource: &Resource, listing: &mut Value) -> bool {
    listing.as_object_mut().and_then(|fields| fields.shift_remove("text"));
    if !views::is_view(&resource.uri) {
        return true;
    }
    listing["mimeType"] = views::MIME_TYPE.into();
    listing["_meta"] = views::granted_meta(&plugin.policy, &json!(resource.meta));
    plugin.policy.check(&Permission::Views).is_ok()
}

impl Snapshot {
    /// Leaves a tool's entry a link only to a view that its own plugin serves, so the plugin's resources must have been
    /// added. Gives false for a tool that is only for views, if the plugin may offer none.
    pub(super) fn admit_tool(
        &self,
        plugin: &Arc<Plugin>,
        tool: &Tool,
        listing: &mut Value,
        notes: &mut Vec<Note>,
    ) -> bool {
        let is_own = |uri: &&str| {
            views::is_view(uri) && self.resources.get(*uri).is_some_and(|view| Arc::ptr_eq(&view.plugin, plugin))
        };
        let (view, may_offer) = (tool.view().filter(is_own), || plugin.policy.check(&Permission::Views));
        if let Some(uri) = tool.view().filter(|_| view.is_none()) {
            let cause = match (plugin.manifest().views().any(|view| view.uri == uri), may_offer()) {
                (false, _) => "It is none of the plugin's own `ui://` resources.".to_owned(),
                (true, Err(denial)) => denial.message,
                (true, Ok(())) => "Another plugin has that URI.".to_owned(),
            };
            notes.push(Note::repair(&tool.name, format!("it is listed without its view {uri}. {cause}")));
        }
        views::link_tool(listing, view);
        views::is_visible_to(&listing["_meta"], "model") || may_offer().is_ok()
    }

    /// The name by which a caller's scope lets it read this view: that of a tool which shows the view.
    pub fn tool_with_view(&self, principal: &Principal, uri: &str) -> Option<&str> {
        let mut tools = views::is_view(uri).then(|| self.tools.values())?;
        let tool =
            tools.find(|tool| tool.listing["_meta"]["ui"]["resourceUri"] == uri && principal.scope.allows(&tool.name));
        Some(&tool?.name)
    }
}
