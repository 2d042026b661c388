use jiff::Timestamp;
use mortise_sdk::{Result, context, plugin, tool};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Pong {
    ok: bool,
    /// The tenant that the caller's credential belongs to.
    tenant_id: String,
    /// This call's id in the audit log.
    request_id: String,
    /// The host's clock, in UTC.
    server_time: String,
}

/// Checks that the host answers, and says which tenant you are.
#[tool(title = "Ping", read_only, open_world = false)]
fn ping() -> Result<Pong> {
    let now = Timestamp::from_millisecond(context::now().as_millis().try_into()?)?;
    Ok(Pong {
        ok: true,
        tenant_id: context::tenant_id(),
        request_id: context::request_id(),
        server_time: format!("{now:.3}"),
    })
}

plugin! { tools: [ping] }
