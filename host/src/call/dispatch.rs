//! Finds what a request names, checks that the caller may use it, and checks the arguments.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::asking::Memory;
use super::run::{Invocation, Run};
use super::{Call, Output, Target, results};
use crate::catalog::{Listed, Plugin, Snapshot, Tool};
use crate::config::Failure;
use crate::manifest::{ConnectionTest, coerce};
use crate::store::Connection;
use crate::telemetry::shortened;

/// A resource or a template that a URI fits.
pub struct Located {
    pub name: String,
    pub plugin: Arc<Plugin>,
    pub mime_type: Option<String>,
    pub variables: Map<String, Value>,
}

impl Call {
    pub(super) async fn dispatch(self: &Arc<Self>) -> Result<Output, Failure> {
        let _ = self.ticket.set(self.host.admission.enter(&self.caller.tenant.id)?);
        match &self.request.target {
            Target::Tool(name) => self.call_tool(name).await,
            // What is rare is boxed, here and below, since every call copies a future the size of its largest path.
            Target::Prompt(name) => Box::pin(self.get_prompt(name)).await,
            Target::Resource(uri) => Box::pin(self.read_resource(uri)).await,
            Target::Completion => Box::pin(self.complete()).await,
            Target::ConnectionTest(connection) => Box::pin(self.test_connection(connection)).await,
        }
    }

    async fn call_tool(self: &Arc<Self>, name: &str) -> Result<Output, Failure> {
        let mut tool = self.host.catalog.find(|snapshot| snapshot.tools.get(name).cloned()).await;
        if tool.as_ref().is_some_and(|tool| tool.item.offer.declared.report.is_some()) {
            // Its adapter may be among those still being described.
            tool = self.host.catalog.complete().await.tools.get(name).cloned();
        }
        let tool = tool.ok_or_else(|| unknown("tool", name))?;
        self.authorize("tool", name, &tool.name, &tool.plugin)?;
        self.note_choices(&tool.listing["inputSchema"], &self.request.arguments);
        if tool.item.offer.declared.report.is_some() {
            return Box::pin(self.report(&tool)).await;
        }
        let arguments = checked_arguments(&tool, self.request.arguments.clone())?;
        let mut memory = self.recall(&tool.plugin).await?;
        self.before_running(&tool, &mut memory).await?;
        let invocation =
            Invocation::Tool { name: tool.item.offer.declared.name.clone(), arguments: arguments.to_string() };
        self.converse(&tool.plugin, invocation, memory, |reply| results::of_tool(&tool, reply)).await
    }

    /// Gets the operator's yes where the grant file wants one, and leaves a trace before a call that may change things.
    pub(super) async fn before_running(&self, tool: &Listed<Tool>, memory: &mut Memory) -> Result<(), Failure> {
        let needs_approval = &tool.plugin.needs_approval;
        if !memory.is_approved
            && (needs_approval.allows(&tool.name) || needs_approval.allows(&tool.item.offer.declared.name))
        {
            Box::pin(self.get_operators_yes(tool)).await?;
            memory.is_approved = true;
        }
        self.announce(&tool.plugin, "mcp.tool_started").await
    }

    async fn get_prompt(self: &Arc<Self>, name: &str) -> Result<Output, Failure> {
        let prompt = self.host.catalog.find(|snapshot| snapshot.prompts.get(name).cloned()).await;
        let prompt = prompt.ok_or_else(|| unknown("prompt", name))?;
        self.authorize("prompt", name, &prompt.name, &prompt.plugin)?;
        let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let given = self.request.arguments.iter().filter(|(_, value)| !value.is_null());
        let arguments: Map<_, _> = given.map(|(name, value)| (name.clone(), as_text(value).into())).collect();
        if let Some(missing) =
            prompt.item.arguments.iter().find(|wanted| wanted.required && !arguments.contains_key(&wanted.name))
        {
            return Err(Failure::new(
                "invalid_arguments",
                format!("The prompt {name} needs the argument `{}`.", missing.name),
            ));
        }
        let memory = self.recall(&prompt.plugin).await?;
        self.announce(&prompt.plugin, "mcp.prompt_started").await?;
        let invocation =
            Invocation::Prompt { name: prompt.item.name.clone(), arguments: Value::from(arguments).to_string() };
        self.converse(&prompt.plugin, invocation, memory, |reply| results::of_prompt(&prompt.plugin, reply)).await
    }

    async fn read_resource(self: &Arc<Self>, uri: &str) -> Result<Output, Failure> {
        let found =
            self.host.catalog.find(|snapshot| locate(snapshot, uri)).await.ok_or_else(|| unknown("resource", uri))?;
        self.authorize("resource", uri, &found.name, &found.plugin)?;
        let memory = self.recall(&found.plugin).await?;
        self.announce(&found.plugin, "mcp.resource_started").await?;
        let variables = json!(found.variables).to_string();
        let invocation = Invocation::Resource { name: found.name.clone(), uri: uri.to_owned(), variables };
        self.converse(&found.plugin, invocation, memory, |reply| results::of_resource(&found, uri, reply)).await
    }

    async fn complete(self: &Arc<Self>) -> Result<Output, Failure> {
        let mut params = Value::from(self.request.arguments.clone());
        let snapshot = self.host.catalog.complete().await;
        let (prompt, uri) = (params["ref"]["name"].as_str(), params["ref"]["uri"].as_str());
        let wanted = prompt.or(uri).unwrap_or_default().to_owned();
        let (name, plugin) = match (prompt.and_then(|name| snapshot.prompts.get(name)), snapshot.templates.get(&wanted))
        {
            (Some(prompt), _) => {
                params["ref"]["name"] = prompt.item.name.as_str().into();
                (prompt.name.clone(), prompt.plugin.clone())
            }
            (_, Some(template)) => (template.name.clone(), template.plugin.clone()),
            _ => locate(&snapshot, &wanted)
                .map(|found| (found.name, found.plugin))
                .ok_or_else(|| unknown("reference", &wanted))?,
        };
        self.authorize("reference", &wanted, &name, &plugin)?;
        self.announce(&plugin, "mcp.completion_started").await?;
        let reply = Run::new(self, &plugin).execute(Invocation::Complete { request: params.to_string() }).await?;
        results::of_completion(&plugin, reply)
    }

    async fn test_connection(self: &Arc<Self>, connection: &Connection) -> Result<Output, Failure> {
        let plugin = self.host.catalog.find(|snapshot| snapshot.plugins.get(&connection.plugin).cloned()).await;
        let plugin = plugin.ok_or_else(|| unknown("plugin", &connection.plugin))?;
        self.note_target(&plugin.name, &plugin);
        self.note("connection", &*connection.name);
        let invocation = match plugin.manifest().connection.as_ref().and_then(|spec| spec.test.clone()) {
            Some(ConnectionTest::Dataset { dataset, query }) => Invocation::Fetch { dataset, query: query.to_string() },
            Some(ConnectionTest::Tool { tool, arguments }) => {
                Invocation::Tool { name: tool, arguments: json!(arguments).to_string() }
            }
            None => {
                return Err(Failure::new(
                    "no_test",
                    format!("The plugin {} has no way to try a connection.", plugin.name),
                ));
            }
        };
        Run::new(self, &plugin).with_connection(Some(connection.clone())).execute(invocation).await?;
        Ok(Output::Content(json!({})))
    }

    /// What is outside a key's scope looks to the caller as if it were not there.
    fn authorize(&self, kind: &str, asked_for: &str, name: &str, plugin: &Plugin) -> Result<(), Failure> {
        self.note_target(name, plugin);
        if !self.caller.scope.allows(name) {
            self.note("reason", "forbidden");
            return Err(unknown(kind, asked_for));
        }
        if plugin.manifest().permissions.approval && !self.caller.is_local {
            return Err(Failure::new(
                "local_only",
                format!("{name} asks the person at the host's machine, so it needs `mortise stdio`."),
            ));
        }
        Ok(())
    }

    async fn announce(&self, plugin: &Plugin, event: &str) -> Result<(), Failure> {
        if plugin.policy.has_side_effects() { self.audit(event, json!({})).await } else { Ok(()) }
    }
}

pub fn checked_arguments(tool: &Listed<Tool>, arguments: Map<String, Value>) -> Result<Value, Failure> {
    let (offer, mut arguments) = (&tool.item.offer, Value::from(arguments));
    coerce(&offer.declared.input_schema, &mut arguments);
    offer.input.check(&arguments).map_err(|faults| Failure::new("invalid_arguments", faults))?;
    Ok(arguments)
}

/// A fixed resource goes before a template, and a granted plugin's template before a newcomer's.
pub fn locate(snapshot: &Snapshot, uri: &str) -> Option<Located> {
    let located = |name: &String, plugin: &Arc<Plugin>, mime_type: &Option<String>, variables| Located {
        name: name.clone(),
        plugin: plugin.clone(),
        mime_type: mime_type.clone(),
        variables,
    };
    let fixed =
        snapshot.resources.get(uri).map(|found| located(&found.name, &found.plugin, &found.item.mime_type, Map::new()));
    let templates = snapshot.templates.values().filter_map(|found| {
        Some(located(&found.name, &found.plugin, &found.item.mime_type, found.item.uri_template.read(uri)?))
    });
    fixed.into_iter().chain(templates).min_by_key(|found| !found.plugin.is_granted)
}

fn unknown(kind: &str, name: &str) -> Failure {
    Failure::new(&format!("unknown_{kind}"), format!("There is no {kind} {:?}.", shortened(name, 200)))
}
