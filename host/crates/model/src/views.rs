//! MCP Apps: what a manifest says about views, and how much of that a grant lets through to clients.
//!
//! A view is a `ui://` resource, one HTML document that a client shows beside a tool's result. It runs in the client,
//! outside our sandbox, so everything here is rebuilt from the parts that the host knows, and never passed on as it is.

use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use crate::{Manifest, OriginPattern, Permission, Policy, Resource, Tool};

/// The extension's name in the capabilities of clients and servers.
const EXTENSION: &str = "io.modelcontextprotocol/ui";
pub const MIME_TYPE: &str = "text/html;profile=mcp-app";
/// The key that early clients read in place of `ui.resourceUri`.
const OLD_LINK: &str = "ui/resourceUri";
/// How other keys of `_meta` start if a client takes a view, or a view's permissions, from them.
const OTHER_VIEW_KEYS: [&str; 4] = ["ui/", "openai/outputTemplate", "openai/widget", "mcpui.dev/"];
const ORIGIN_LISTS: [&str; 4] = ["connectDomains", "resourceDomains", "frameDomains", "baseUriDomains"];
const LEFT_OUT: &str = "The host left out a view here. It serves only the views that a plugin's manifest lists.";

type Object = Map<String, Value>;

word_enum! {
    /// What a view can ask the browser for.
    #[derive(JsonSchema)]
    #[schemars(rename_all = "camelCase")]
    BrowserFeature {
        Camera = "camera",
        Microphone = "microphone",
        Geolocation = "geolocation",
        ClipboardWrite = "clipboardWrite",
    }
}

/// Whether a client could take this URI for a view's.
pub fn is_view(uri: &str) -> bool {
    uri.trim_start().get(..3).is_some_and(|scheme| scheme.eq_ignore_ascii_case("ui:"))
}

/// The `extensions` among the host's own capabilities.
pub fn capability() -> Value {
    json!({ EXTENSION: { "mimeTypes": [MIME_TYPE] } })
}

/// Whether a client with these capabilities shows views.
pub fn is_supported_by(capabilities: &serde_json::Map<String, Value>) -> bool {
    let types = capabilities.get("extensions").and_then(|extensions| extensions[EXTENSION]["mimeTypes"].as_array());
    types.is_some_and(|types| types.contains(&MIME_TYPE.into()))
}

/// Whether a tool's `_meta` lets this caller, `model` or `app`, use it. Both may unless it says otherwise.
pub fn is_visible_to(meta: &Value, caller: &str) -> bool {
    meta["ui"]["visibility"].as_array().is_none_or(|callers| callers.contains(&caller.into()))
}

impl Tool {
    /// The URI of the view that it wants shown beside its result.
    pub fn view(&self) -> Option<&str> {
        let meta = self.meta.as_ref()?;
        meta.get("ui").and_then(|ui| ui.get("resourceUri")).or(meta.get(OLD_LINK))?.as_str()
    }
}

impl Manifest {
    pub fn views(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(|resource| is_view(&resource.uri))
    }

    /// Adds to its permissions all that its views need, so that an author says it once, and an upstream not at all.
    pub fn ask_for_views(&mut self) {
        let wanted = Vec::from_iter(self.views().map(|view| json!(view.meta)["ui"].take()));
        let is_new = |permission: Permission| !self.all_asks().contains(&permission);
        let offers_views = !wanted.is_empty() && is_new(Permission::Views);
        let listed = wanted.iter().flat_map(|ui| ORIGIN_LISTS.into_iter().flat_map(move |list| sources(ui, list)));
        let origins = listed.map(|(_, origin)| origin).filter(|origin| is_new(Permission::ViewOrigin(origin.clone())));
        let origins = Vec::from_iter(origins);
        let features =
            Vec::from_iter(wanted.iter().flat_map(features).filter(|it| is_new(Permission::ViewFeature(*it))));

        self.permissions.views |= offers_views;
        extend_with_new(&mut self.permissions.view_origins, origins);
        extend_with_new(&mut self.permissions.view_features, features);
    }
}

/// Rewrites the `_meta` of a tool's entry in a list, so that it leads to `view`, or to none.
pub fn link_tool(listing: &mut Value, view: Option<&str>) {
    let Some(Value::Object(meta)) = listing.get_mut("_meta") else { return };
    let visibility = meta.get("ui").and_then(|ui| ui.get("visibility")).filter(|callers| callers.is_array()).cloned();
    remove_view_keys(meta);
    let link = view.map(|uri| ("resourceUri".to_owned(), uri.into()));
    let ui = Object::from_iter(link.into_iter().chain(visibility.map(|callers| ("visibility".to_owned(), callers))));
    meta.extend((!ui.is_empty()).then(|| ("ui".to_owned(), ui.into())));
    meta.extend(view.map(|uri| (OLD_LINK.to_owned(), uri.into())));
}

/// A view's `_meta`, with only the origins and browser features that its plugin was granted.
pub fn granted_meta(policy: &Policy, meta: &Value) -> Value {
    let (asked, is_granted) = (&meta["ui"], |permission| policy.check(&permission).is_ok());
    // Every list is there, since some clients read a missing one as no policy at all.
    let csp = Object::from_iter(ORIGIN_LISTS.map(|list| {
        let granted = sources(asked, list).filter(|(_, origin)| is_granted(Permission::ViewOrigin(origin.clone())));
        (list.to_owned(), granted.map(|(source, _)| source).collect())
    }));
    let granted = features(asked).filter(|feature| is_granted(Permission::ViewFeature(*feature)));
    let permissions = Object::from_iter(granted.map(|feature| (feature.to_string(), json!({}))));
    let mut ui = json!({ "csp": csp, "permissions": permissions });
    if let Some(border) = asked["prefersBorder"].as_bool() {
        ui["prefersBorder"] = border.into();
    }
    json!({ "ui": ui })
}

/// Takes every view out of the result of a tool, a prompt or an ordinary resource. Such HTML is made during the call,
/// so no pin covers it.
pub fn remove_from_result(result: &mut Value) {
    let holds_view = |contents: &Value| {
        let kind = contents["mimeType"].as_str().unwrap_or_default().to_ascii_lowercase();
        contents["uri"].as_str().is_some_and(is_view) || kind.contains("mcp-app") || kind.contains("skybridge")
    };
    remove_keys_of(result);
    for (key, items) in result.as_object_mut().into_iter().flatten() {
        for item in items.as_array_mut().into_iter().flatten() {
            let part = match key.as_str() {
                "content" | "contents" => item,
                "messages" => &mut item["content"],
                _ => continue,
            };
            if key == "contents" && holds_view(part) {
                *part = json!({ "uri": "about:blank", "mimeType": "text/plain", "text": LEFT_OUT });
            } else if holds_view(&part["resource"]) {
                *part = json!({ "type": "text", "text": LEFT_OUT });
            }
            remove_keys_of(part);
            part.get_mut("resource").into_iter().for_each(remove_keys_of);
        }
    }
}

fn remove_keys_of(holder: &mut Value) {
    if let Some(Value::Object(meta)) = holder.get_mut("_meta") {
        remove_view_keys(meta);
    }
}

fn remove_view_keys(meta: &mut Object) {
    meta.retain(|key, _| key != "ui" && !OTHER_VIEW_KEYS.iter().any(|start| key.starts_with(start)));
}

/// The entries of one list of a view's `csp` that are origins: each as a client should get it, and as a grant names it.
fn sources<'a>(ui: &'a Value, list: &str) -> impl Iterator<Item = (String, OriginPattern)> + use<'a> {
    ui["csp"][list].as_array().into_iter().flatten().filter_map(|entry| {
        // A bare scheme, such as `data:`, would be read as a host's name.
        let text = Some(entry.as_str()?.trim().to_ascii_lowercase()).filter(|text| !text.ends_with(':'))?;
        // A WebSocket is covered by the grant of the origin that it is opened on.
        let socket = text.strip_prefix("ws").filter(|rest| rest.starts_with("://") || rest.starts_with("s://"));
        let origin: OriginPattern = socket.map_or(text.clone(), |rest| format!("http{rest}")).parse().ok()?;
        let source = if socket.is_some() { origin.to_string().replacen("http", "ws", 1) } else { origin.to_string() };
        // A URL's host may hold `;`, `,` and `'`, each of which would mean something in a content security policy.
        let is_plain = source.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/.-*[]".contains(&byte));
        is_plain.then_some((source, origin))
    })
}

fn features(ui: &Value) -> impl Iterator<Item = BrowserFeature> {
    ui["permissions"].as_object().into_iter().flat_map(Object::keys).filter_map(|name| BrowserFeature::from_word(name))
}

fn extend_with_new<T: PartialEq>(list: &mut Vec<T>, items: Vec<T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(ui: &Value) -> Manifest {
        let view = json!({ "name": "map", "uri": "ui://map/view", "_meta": { "ui": ui } });
        Manifest::parse(json!({ "resources": [view] }).to_string().as_bytes()).unwrap()
    }

    fn granted(ui: &Value, grant: &str) -> Value {
        let policy = Policy::new("map".parse().unwrap(), &manifest(ui), toml::from_str(grant).unwrap());
        granted_meta(&policy, &json!({ "ui": ui }))["ui"].take()
    }

    #[test]
    fn a_manifest_asks_once_for_all_that_its_views_name() {
        let csp = json!({ "connectDomains": ["wss://a.example", "*"], "resourceDomains": ["https://a.example"] });
        let phrases =
            manifest(&json!({ "csp": csp, "permissions": { "camera": {}, "usb": {} } })).permissions.phrases();
        assert_eq!(phrases.len(), 4, "{phrases:?}");
        assert!(phrases[1].ends_with("https://a.example") && phrases[2].ends_with("https://*"), "{phrases:?}");
        assert_eq!(Manifest::parse(b"{}").unwrap().permissions.phrases(), [""; 0]);
    }

    #[test]
    fn only_origins_that_were_granted_reach_a_client() {
        for (source, grant, expected) in [
            ("https://a.example", "a.example", Some("https://a.example")),
            (" HTTPS://A.example/ ", "*", Some("https://a.example")),
            ("wss://a.example", "a.example", Some("wss://a.example")),
            ("ws://a.example", "a.example", None),
            ("https://x.a.example", "*.a.example", Some("https://x.a.example")),
            ("https://*.a.example", "x.a.example", None),
            ("https://b.example", "a.example", None),
            ("https://a.example/path", "*", None),
            ("https://a.example;script-src", "*", None),
            ("https://a.example 'unsafe-eval'", "*", None),
            ("'unsafe-eval'", "*", None),
            ("data:", "*", None),
        ] {
            let ui = granted(&json!({ "csp": { "frameDomains": [source] } }), &format!("view_origins = ['{grant}']"));
            assert_eq!(ui["csp"]["frameDomains"], json!(expected.as_slice()), "{source}");
        }
    }

    #[test]
    fn only_features_that_were_granted_and_keys_that_are_known_reach_a_client() {
        let asked = json!({ "permissions": { "camera": {}, "microphone": {} }, "domain": "a", "prefersBorder": true });
        let ui = granted(&asked, "view_features = ['Camera', 'geolocation']");
        assert_eq!((&ui["permissions"], &ui["prefersBorder"]), (&json!({ "camera": {} }), &json!(true)));
        assert!(ui["domain"].is_null() && ui["csp"]["connectDomains"] == json!([]));
    }

    #[test]
    fn a_tool_leads_only_to_the_view_that_the_host_names() {
        let ui = json!({ "resourceUri": "ui://x", "csp": {}, "visibility": ["model"] });
        let given = json!({ "_meta": { "own": 1, "ui": ui, OLD_LINK: "ui://y", "openai/outputTemplate": "ui://z" } });
        let [with, without] = [Some("ui://x"), None].map(|view| {
            let mut listing = given.clone();
            link_tool(&mut listing, view);
            listing["_meta"].take()
        });
        assert_eq!(without, json!({ "own": 1, "ui": { "visibility": ["model"] } }));
        let ui = json!({ "resourceUri": "ui://x", "visibility": ["model"] });
        assert_eq!(with, json!({ "own": 1, "ui": ui, OLD_LINK: "ui://x" }));
    }

    #[test]
    fn a_view_inside_a_result_is_left_out_and_other_resources_stay() {
        for (uri, mime_type, stays) in
            [("file:///a", "text/html", true), ("UI://a", "text/html", false), ("file:///a", MIME_TYPE, false)]
        {
            let meta = json!({ "ui": { "csp": {} }, "own": 1 });
            let contents = json!({ "uri": uri, "mimeType": mime_type, "text": "<b>", "_meta": meta });
            let block = json!({ "type": "resource", "resource": contents });
            for mut result in [
                json!({ "content": [block], "_meta": meta }),
                json!({ "messages": [{ "role": "user", "content": block }] }),
                json!({ "contents": [contents] }),
            ] {
                remove_from_result(&mut result);
                let text = result.to_string();
                assert_eq!((text.contains("<b>"), text.contains("csp")), (stays, false), "{text}");
            }
        }
    }
}
