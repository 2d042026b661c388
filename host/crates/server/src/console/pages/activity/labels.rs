//! Names tenants and tools the same way on every page that shows calls.

use maud::{Markup, html};
use runtime::catalog::Snapshot;
use store::{AuditFilter, TenantNames};

use crate::console::view::format::plain;

/// A tenant as a filter takes it.
pub fn tenant(names: &TenantNames, id: &str) -> Markup {
    html! { (plain(&names.spelling(id))) @if names.is_removed(id) { " " i { "(removed)" } } }
}

/// Points to the other tenants that have or had the name in a filter. `link` gives the address for a tenant's spelling.
pub fn namesakes(names: &TenantNames, filter: &AuditFilter, link: impl Fn(String) -> String) -> Markup {
    let others = names.namesakes(&filter.tenant);
    html! {
        @if !others.is_empty() {
            p .notice .plain {
                "This shows " b { (tenant(names, &filter.tenant)) } " alone. Other tenants of that name: "
                @for (index, id) in others.iter().enumerate() {
                    @if index > 0 { ", " }
                    a href=(link(names.spelling(id))) { (tenant(names, id)) }
                }
                "."
            }
        }
    }
}

/// The file that serves a tool now, whose name tells a component from a document or an upstream. With a digest, it is
/// shown only if it is still that very file.
pub fn tool_source(catalog: &Snapshot, tool: &str, digest: Option<&str>) -> Markup {
    let plugin = catalog.tools.get(tool).map(|tool| &tool.plugin);
    let plugin = plugin.filter(|plugin| digest.is_none_or(|digest| digest == &*plugin.version.digest));
    let file = plugin.and_then(|plugin| catalog.status(&plugin.name)?.file.file_name());
    html! { @if let Some(file) = file { " " small .source { (plain(&file.to_string_lossy())) } } }
}
