//! Which of a tenant's connections to a plugin a call uses, and the argument by which a caller chooses one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use model::{Code, Failure, Name, Principal, Tool, declares_property};
use serde_json::{Value, json};
use store::{Connection, Connections};

use crate::catalog::{Plugin, Snapshot};

/// The host's argument has the first of these names that the tool does not use itself.
const ARGUMENT_NAMES: [&str; 3] = ["account", "connection", "mortise_connection"];

/// A report's `account` chooses its adapter's connection. If its own plugin has connections too, this chooses one.
pub const REPORTS_OWN_ARGUMENT: &str = "tool_account";

/// What comes before the command in the message of a connection that has stopped working.
pub const CONNECT_AGAIN: &str = " Connect again: ";

/// The connections that a caller's calls can use: their own to the plugins whose connections are personal, and the
/// tenant's to the others. They were read no longer ago than `age`.
pub async fn usable(
    connections: &Connections,
    snapshot: &Snapshot,
    principal: &Principal,
    age: Duration,
) -> anyhow::Result<Arc<[Connection]>> {
    let (tenant, plugins) = (&principal.tenant.id, &snapshot.plugins);
    let shared = connections.held_within(tenant, None, age).await?;
    if !plugins.values().any(|plugin| plugin.is_personal()) {
        return Ok(shared);
    }
    let own = match &principal.user {
        Some(user) => connections.held_within(tenant, Some(&user.id()), age).await?,
        None => Arc::default(),
    };
    let fits =
        |it: &&Connection| plugins.get(&it.plugin).is_some_and(|plugin| plugin.is_personal() == it.user.is_some());
    Ok(shared.iter().chain(own.iter()).filter(fits).cloned().collect())
}

/// A command line, such as `connect` or `connection remove`, that acts on just this connection.
pub fn command_for(command: &str, tenant: &Name, Connection { plugin, name, user, .. }: &Connection) -> String {
    let name = (**name != *Connection::DEFAULT_NAME).then(|| format!(" --name {name}"));
    let user = user.as_ref().map(|user| format!(" --user {}", quoted(user)));
    format!("mortise {command} {tenant} {plugin}{}{}", name.unwrap_or_default(), user.unwrap_or_default())
}

/// The scopes for whose lack an upstream server has refused a call.
pub fn wanted_scopes(plugin: &Plugin, failure: &Failure) -> Vec<String> {
    let is_upstream = plugin.manifest().connection.as_ref().is_some_and(|spec| spec.protected_resource.is_some());
    let scope = failure.details.get("scope").and_then(Value::as_str).filter(|_| is_upstream);
    egress::discovery::scopes_in(scope.unwrap_or_default())
}

/// One word of a shell's command.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// The name of the argument that chooses a connection for this tool.
pub fn argument_name(tool: &Tool) -> &'static str {
    let is_free = |name: &&str| !declares_property(&tool.input_schema, name);
    ARGUMENT_NAMES.into_iter().find(is_free).unwrap_or("mortise_account")
}

/// Those of these connections that the caller may use with the tool, prompt or resource of this listed name. To the
/// caller, the others do not exist.
pub fn visible<'a>(
    connections: impl IntoIterator<Item = &'a Connection>,
    principal: &Principal,
    tool: &str,
) -> Vec<Connection> {
    connections.into_iter().filter(|connection| principal.accounts.allows(tool, &connection.name)).cloned().collect()
}

/// The account whose part of a split folder goes with this connection. A user's own has none, since its name does not
/// stand for the tenant's account of that name.
pub fn folder_account(connection: &Connection) -> Option<&Name> {
    connection.user.is_none().then_some(&connection.name)
}

/// One of the tenant's connections of each name, whatever its plugin, for a tool whose account only chooses a folder.
pub fn one_of_each_name(mut connections: Vec<Connection>) -> Vec<Connection> {
    connections.retain(|connection| folder_account(connection).is_some());
    connections.sort_by(|one, other| one.name.cmp(&other.name));
    connections.dedup_by(|one, other| one.name == other.name);
    connections
}

pub fn no_usable_account(plugin: &Name) -> Failure {
    Failure::new(Code::NotConnected, format!("This caller may use no account of {plugin}. Ask the operator for one."))
}

/// The connection that a call uses when it names none: the one called `default`, or else the tenant's first for as
/// long as it is the only one. One that is merely left over is never used unnamed, since it is another account.
pub fn implicit_connection(own: &[Connection]) -> Option<&Connection> {
    match own {
        [only] if only.is_default => Some(only),
        _ => own.iter().find(|connection| *connection.name == *Connection::DEFAULT_NAME),
    }
}

/// Whether a caller has to, or has reason to, name one of these.
fn is_a_choice(own: &[Connection]) -> bool {
    own.len() > 1 || !own.is_empty() && implicit_connection(own).is_none()
}

/// Picks from one tenant's connections to one plugin. `argument` is what the caller gives a name by.
pub fn choose(
    own: &[Connection],
    (tenant, plugin): (&Name, &Name),
    argument: &str,
    name: Option<&str>,
) -> Result<Connection, Failure> {
    let chosen = match name {
        Some(name) => own.iter().find(|connection| connection.name.eq_ignore_ascii_case(name.trim())),
        None => implicit_connection(own),
    };
    chosen.cloned().ok_or_else(|| match Vec::from_iter(own.iter().map(|connection| &*connection.name)).join(", ") {
        names if names.is_empty() => not_connected(tenant, plugin),
        names => Failure::new(
            Code::InvalidArguments,
            format!("`{argument}` must name one of the connections to {plugin}: {names}"),
        ),
    })
}

pub fn not_connected(tenant: &Name, plugin: &Name) -> Failure {
    let fix = format!("mortise connect {tenant} {plugin}");
    Failure::new(Code::NotConnected, format!("The tenant {tenant} has no connection to {plugin}. Add one: {fix}"))
}

/// Whether a tool needs the argument at all. `by_plugin` is as for [`offer_choice`].
pub fn has_choice(by_plugin: &[Vec<Connection>]) -> bool {
    let mut names = by_plugin.iter().flatten().map(|connection| &connection.name);
    names.next().is_some_and(|first| names.any(|other| other != first)) || by_plugin.iter().any(|own| is_a_choice(own))
}

/// Adds the argument to a tool's input schema. `by_plugin` has the connections that the
/// tool could use: those to its own plugin, or for a report those to each adapter that can serve it.
pub fn offer_choice(schema: &mut Value, argument: &str, by_plugin: &[Vec<Connection>]) {
    let names = BTreeSet::from_iter(by_plugin.iter().flatten().map(|connection| &*connection.name));

    let is_required = by_plugin.iter().all(|own| implicit_connection(own).is_none());
    let description = match is_required {
        true => "Which connected account to use.",
        false => "Which connected account to use. It may be left out for `default`, or for the only one.",
    };
    schema["properties"][argument] = json!({ "type": "string", "enum": names, "description": description });
    if is_required {
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        schema["required"] = required.into_iter().chain([argument.into()]).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::connections;

    #[test]
    fn a_call_gets_the_account_that_it_names_and_never_one_that_is_left_over() {
        let cases = [
            ("a*", None, Ok("a")),
            ("a*", Some(" A "), Ok("a")),
            ("a* b", Some("b"), Ok("b")),
            ("b default*", None, Ok("default")),
            ("b", Some("b"), Ok("b")),
            ("b", None, Err(Code::InvalidArguments)),
            ("a* b", None, Err(Code::InvalidArguments)),
            ("a*", Some("b"), Err(Code::InvalidArguments)),
            ("", None, Err(Code::NotConnected)),
        ];
        let names = ("acme".parse().unwrap(), "crm".parse().unwrap());
        for (own, name, expected) in cases {
            let chosen = choose(&connections(own), (&names.0, &names.1), "account", name);
            assert_eq!(chosen.as_ref().map(|chosen| &*chosen.name).map_err(|failure| failure.code), expected, "{own}");
        }
    }

    #[test]
    fn the_argument_is_offered_for_a_choice_and_required_without_a_default() {
        let cases: [(&[&str], Value, bool); 7] = [
            (&[""], Value::Null, false),
            (&["a*"], Value::Null, false),
            (&["default*", "default*"], Value::Null, false),
            (&["b default*"], json!(["b", "default"]), false),
            (&["a*", "b c"], json!(["a", "b", "c"]), false),
            (&["a* b", ""], json!(["a", "b"]), true),
            (&["b"], json!(["b"]), true),
        ];
        for (by_plugin, names, is_required) in cases {
            let mut schema = json!({});
            let usable = Vec::from_iter(by_plugin.iter().map(|own| connections(own)));
            if has_choice(&usable) {
                offer_choice(&mut schema, "account", &usable);
            }
            assert_eq!(schema["properties"]["account"]["enum"], names, "{by_plugin:?}");
            assert_eq!(schema["required"] == json!(["account"]), is_required, "{by_plugin:?}");
        }
    }

    #[test]
    fn a_tools_own_argument_keeps_its_name() {
        let name =
            |properties| argument_name(&Tool { input_schema: json!({ "properties": properties }), ..Tool::default() });
        assert_eq!(name(json!({})), "account");
        assert_eq!(name(json!({ "account": {} })), "connection");
        assert_eq!(name(json!({ "account": {}, "connection": {} })), "mortise_connection");
    }
}
