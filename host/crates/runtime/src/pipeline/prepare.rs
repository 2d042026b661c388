//! The first half of a call, which runs no plugin: admit, find, authorize, validate, and choose the connection.

use std::sync::Arc;
use std::time::Duration;

use model::{Code, ConnectionTest, Failure, Name, Report, coerce, shortened};
use serde_json::{Map, Value, json};
use store::{Connection, Connections};

use super::call::Call;
use super::checking;
use super::job::{Job, JobKind, PluginPart, ReportJob};
use crate::admission::Admission;
use crate::catalog::{Catalog, Listed, Plugin, ServedTool};
use crate::denials::Denials;
use crate::{Invocation, Target, accounts, search};

/// The parts of the host that [`prepare`] uses.
pub struct Preparing {
    pub admission: Admission,
    pub catalog: Catalog,
    pub connections: Connections,
    pub denials: Denials,
}

/// A caller's choice of connection.
#[derive(Clone, Copy)]
struct AccountChoice<'a> {
    /// The name of the argument that makes the choice.
    argument: &'a str,
    name: Option<&'a str>,
}

const NO_CHOICE: AccountChoice<'_> = AccountChoice { argument: "account", name: None };

pub async fn prepare(host: &Preparing, call: &Call) -> Result<Job, Failure> {
    // A call is prepared again after its user has connected.
    if call.ticket.get().is_none() {
        let _ = call.ticket.set(host.admission.admit(&call.principal)?);
    }
    match &call.request.target {
        Target::Tool(name) => tool_job(host, call, name).await,
        // The rare paths are boxed, since every call copies a future that is as large as its largest path.
        Target::Prompt(name) => Box::pin(prompt_job(host, call, name)).await,
        Target::Resource(uri) => Box::pin(resource_job(host, call, uri)).await,
        Target::Completion => Box::pin(completion_job(host, call)).await,
        Target::ConnectionTest { connection, renews_token, lists_accounts } => {
            Box::pin(connection_test_job(host, call, connection, (*renews_token, *lists_accounts))).await
        }
    }
}

async fn tool_job(host: &Preparing, call: &Call, name: &str) -> Result<Job, Failure> {
    let mut tool = host.catalog.find(|snapshot| snapshot.tools.get(name).cloned()).await;
    if tool.as_ref().is_some_and(|tool| tool.item.offer.declared.report.is_some()) {
        // A report's adapter may be among the plugins that are still being described.
        tool = host.catalog.complete().await.tools.get(name).cloned();
    }
    let tool = tool.ok_or_else(|| unknown(call, name))?;
    authorize(call, name, &tool.name, &tool.plugin)?;
    search::check_wrapper(&call.request, &tool)?;
    note_choices(call, &tool.listing["inputSchema"]);

    let declared = &tool.item.offer.declared;
    if let Some(report) = &declared.report {
        return Box::pin(report_job(host, call, &tool, report)).await;
    }
    let argument = accounts::argument_name(declared);
    let check = || {
        let mut arguments = call.request.arguments.clone();
        let account = take_account(&tool.plugin, argument, &mut arguments);
        Ok((account, checked_arguments(&tool, arguments)?.to_string()))
    };
    let (account, arguments) = checking::arguments(call, check).await?;
    let choice = AccountChoice { argument, name: account.as_deref() };
    let mut part = part_of(host, call, &tool.plugin, choice).await?;
    if tool.plugin.takes_account_for_folders() {
        part.folder_account = Box::pin(folder_account(host, call, choice)).await?;
    }
    let mut job = Job {
        part: PluginPart { is_read_only: declared.is_read_only(), ..part },
        invocation: Invocation::of_tool(declared, arguments),
        kind: JobKind::Tool(tool),
    };
    // A tool that can read a user's own accounts keeps what it stores apart for that user.
    if job.uses_accounts()
        && let Some(user) = call.principal.user.as_ref().map(|user| user.id())
    {
        let own = Box::pin(host.connections.read_held(&call.principal.tenant.id, Some(&user))).await;
        job.part.owner.user = (!own.map_err(unreadable_connections)?.is_empty()).then_some(user);
    }
    Ok(job)
}

async fn report_job(
    host: &Preparing,
    call: &Call,
    tool: &Arc<Listed<ServedTool>>,
    report: &Report,
) -> Result<Job, Failure> {
    call.note("reportType", report.report_type.as_str());
    let (declared, mut arguments) = (&tool.item.offer.declared, call.request.arguments.clone());
    let platform = arguments.shift_remove("platform").unwrap_or_default();
    let adapter = tool.item.adapters.iter().find(|adapter| platform == *adapter.name).ok_or_else(|| {
        Failure::new(Code::InvalidArguments, format!("`platform` must be one of {}", json!(tool.item.able_adapters())))
    })?;
    call.note("platform", &*adapter.name);
    let argument = accounts::argument_name(declared);
    let account = arguments.shift_remove(argument).as_ref().and_then(account_name);
    let own_account = take_account(&tool.plugin, accounts::REPORTS_OWN_ARGUMENT, &mut arguments);
    let arguments = checking::arguments(call, || checked_arguments(tool, arguments.clone())).await?;
    if !adapter.can_serve(report) {
        return Err(tool.item.unsupported_platform(&adapter.name, "It does not have the data that this report needs."));
    }
    // Before the cache is read, so that revoking a dataset also withholds what was cached from it.
    check_datasets(&tool.plugin, report, adapter).inspect_err(|denial| {
        call.note("denied", true);
        host.denials.add(call.principal.owner(&tool.plugin.name), denial.clone());
    })?;

    // The adapter's account is chosen last, so that it is the one in the audit row.
    let own_choice = AccountChoice { argument: accounts::REPORTS_OWN_ARGUMENT, name: own_account.as_deref() };
    let mut part = part_of(host, call, &tool.plugin, own_choice).await?;
    let adapter = part_of(host, call, adapter, AccountChoice { argument, name: account.as_deref() }).await?;
    if let Some(Err(failure)) = adapter.connection {
        return Err(failure);
    }
    // A report that reads a user's own account keeps what it stores apart for that user.
    part.owner.user = part.owner.user.or_else(|| adapter.owner.user.clone());
    Ok(Job {
        part: PluginPart { is_read_only: declared.is_read_only(), ..part },
        invocation: Invocation::of_tool(declared, arguments.to_string()),
        kind: JobKind::Report(Box::new(ReportJob { tool: tool.clone(), adapter, arguments, spare: None })),
    })
}

async fn prompt_job(host: &Preparing, call: &Call, name: &str) -> Result<Job, Failure> {
    let prompt = host.catalog.find(|snapshot| snapshot.prompts.get(name).cloned()).await;
    let prompt = prompt.ok_or_else(|| unknown(call, name))?;
    authorize(call, name, &prompt.name, &prompt.plugin)?;
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let given = call.request.arguments.iter().filter(|(_, value)| !value.is_null());
    let arguments: Map<_, _> = given.map(|(name, value)| (name.clone(), as_text(value).into())).collect();
    let mut needed = prompt.item.arguments.iter().filter(|argument| argument.required).map(|argument| &argument.name);
    if let Some(missing) = needed.find(|needed| !arguments.contains_key(*needed)) {
        return Err(Failure::new(Code::InvalidArguments, format!("The prompt {name} needs the argument `{missing}`.")));
    }
    let invocation =
        Invocation::Prompt { name: prompt.item.name.clone(), arguments: Value::from(arguments).to_string() };
    Ok(Job { part: part_of(host, call, &prompt.plugin, NO_CHOICE).await?, invocation, kind: JobKind::Prompt })
}

async fn resource_job(host: &Preparing, call: &Call, uri: &str) -> Result<Job, Failure> {
    let resource = host.catalog.find(|snapshot| snapshot.locate(uri)).await.ok_or_else(|| unknown(call, uri))?;
    // A scope that has a tool also has that tool's view.
    let snapshot = host.catalog.current();
    let by_tool =
        snapshot.tool_with_view(&call.principal, uri).filter(|_| !call.principal.scope.allows(&resource.name));
    authorize(call, uri, by_tool.unwrap_or(&resource.name), &resource.plugin)?;
    let variables = json!(resource.variables).to_string();
    Ok(Job {
        part: part_of(host, call, &resource.plugin, NO_CHOICE).await?,
        invocation: Invocation::Resource { name: resource.name.clone(), uri: uri.to_owned(), variables },
        kind: JobKind::Resource { resource, uri: uri.to_owned() },
    })
}

async fn completion_job(host: &Preparing, call: &Call) -> Result<Job, Failure> {
    let (snapshot, mut params) = (host.catalog.complete().await, Value::from(call.request.arguments.clone()));
    let (prompt, uri) = (params["ref"]["name"].as_str(), params["ref"]["uri"].as_str());
    let wanted = prompt.or(uri).unwrap_or_default().to_owned();
    let (name, plugin) = match (prompt.and_then(|name| snapshot.prompts.get(name)), snapshot.templates.get(&wanted)) {
        (Some(prompt), _) => {
            params["ref"]["name"] = prompt.item.name.as_str().into();
            (prompt.name.clone(), prompt.plugin.clone())
        }
        (_, Some(template)) => (template.name.clone(), template.plugin.clone()),
        _ => snapshot.locate(&wanted).map(|found| (found.name, found.plugin)).ok_or_else(|| unknown(call, &wanted))?,
    };
    authorize(call, &wanted, &name, &plugin)?;
    let invocation = Invocation::Complete { request: params.to_string() };
    Ok(Job { part: part_of(host, call, &plugin, NO_CHOICE).await?, invocation, kind: JobKind::Completion })
}

async fn connection_test_job(
    host: &Preparing,
    call: &Call,
    connection: &Connection,
    (renews_token, lists_accounts): (bool, bool),
) -> Result<Job, Failure> {
    let plugin = host.catalog.find(|snapshot| snapshot.plugins.get(&connection.plugin).cloned()).await;
    let plugin = plugin.ok_or_else(|| unknown(call, &connection.plugin))?;
    call.facts().found = Some((plugin.name.to_string(), plugin.version.digest.clone()));
    call.note("connection", &*connection.name);
    if !plugin.is_offered() {
        let message = format!(
            "The plugin {0} is not run, since its grant is pinned to another file. If you trust this one: mortise plugin \
             grant {0}",
            plugin.name
        );
        return Err(Failure::new(Code::Denied, message));
    }
    let manifest = plugin.manifest();
    let (invocation, is_read_only) = match manifest.connection.as_ref().and_then(|spec| spec.test.clone()) {
        _ if lists_accounts => {
            let (dataset, query) = (model::ACCOUNTS_DATASET.to_owned(), json!(call.request.arguments).to_string());
            (Invocation::Fetch { dataset, query, cursor: None }, true)
        }
        Some(ConnectionTest::Dataset { dataset, query }) => {
            (Invocation::Fetch { dataset, query: query.to_string(), cursor: None }, true)
        }
        Some(ConnectionTest::Tool { tool: name, arguments }) => {
            let arguments = json!(arguments).to_string();
            match manifest.tools.iter().find(|tool| tool.name == name) {
                Some(tool) => (Invocation::of_tool(tool, arguments), tool.is_read_only()),
                None => (Invocation::Tool { name, arguments }, false),
            }
        }
        Some(ConnectionTest::Plan { plan }) => {
            (Invocation::Plan { plan: plan.to_string(), arguments: "{}".to_owned() }, true)
        }
        None => {
            return Err(Failure::new(
                Code::NoTest,
                format!("The plugin {} has no way to try a connection.", plugin.name),
            ));
        }
    };
    let part = PluginPart {
        plugin,
        owner: connection.owner(),
        connection: Some(Ok(connection.clone())),
        folder_account: None,
        is_read_only,
    };
    Ok(Job { part, invocation, kind: JobKind::ConnectionTest { renews_token, lists_accounts } })
}

/// `name` is the listed name of what the caller asked for as `asked_for`.
fn authorize(call: &Call, asked_for: &str, name: &str, plugin: &Plugin) -> Result<(), Failure> {
    call.facts().found = Some((name.to_owned(), plugin.version.digest.clone()));
    if !call.principal.scope.allows(name) {
        return Err(Failure { code: Code::Forbidden, ..unknown(call, asked_for) });
    }
    if plugin.manifest().needs_local_person() && !call.principal.is_local {
        let message = format!("{name} asks the person at the host's machine, so it needs `mortise stdio`.");
        return Err(Failure::new(Code::LocalOnly, message));
    }
    Ok(())
}

/// Checks against the schema that the plugin declared, not the repaired one that clients see.
fn checked_arguments(tool: &Listed<ServedTool>, arguments: Map<String, Value>) -> Result<Value, Failure> {
    let (offer, mut arguments) = (&tool.item.offer, Value::from(arguments));
    coerce(&offer.declared.input_schema, &mut arguments);
    offer.input.check(&arguments).map_err(|faults| Failure::new(Code::InvalidArguments, faults))?;
    Ok(arguments)
}

/// Fails unless the report may read one dataset of each group that it requires.
pub fn check_datasets(tool: &Plugin, report: &Report, adapter: &Plugin) -> Result<(), Failure> {
    report.requires.iter().try_for_each(|group| {
        let supplied = group.iter().filter(|need| adapter.manifest().supplies(&need.dataset));
        supplied.map(|need| tool.policy.dataset(&need.dataset)).reduce(Result::or).unwrap_or(Ok(()))
    })
}

/// Takes the argument that chooses one of a plugin's connections out of a call's arguments. It is taken even when there
/// is nothing to choose, so that a call which names a removed account fails, and does not run on the one that is left.
fn take_account(plugin: &Plugin, argument: &str, arguments: &mut Map<String, Value>) -> Option<String> {
    if plugin.manifest().connection.is_none() && !plugin.takes_account_for_folders() {
        return None;
    }
    account_name(&arguments.shift_remove(argument)?)
}

/// A name of digits may come as a number.
fn account_name(given: &Value) -> Option<String> {
    (!given.is_null()).then(|| given.as_str().map_or_else(|| given.to_string(), str::to_owned))
}

/// Chooses the plugin's connection. A name that fits none fails the call at once. With no name and no connection to
/// use, the call goes on, since many of a plugin's tools may need none.
async fn part_of(
    host: &Preparing,
    call: &Call,
    plugin: &Arc<Plugin>,
    choice: AccountChoice<'_>,
) -> Result<PluginPart, Failure> {
    let mut part = PluginPart {
        plugin: plugin.clone(),
        owner: call.principal.owner(&plugin.name),
        connection: None,
        folder_account: None,
        is_read_only: true,
    };
    if plugin.manifest().connection.is_some() {
        let is_personal = plugin.is_personal();
        part.owner.user = call.principal.user.as_ref().filter(|_| is_personal).map(|user| user.id());
        let chosen = match is_personal && part.owner.user.is_none() {
            true => Err(accounts::not_connected(&call.principal.tenant.name, &plugin.name)),
            false => Box::pin(choose_connection(&host.connections, call, &part, choice)).await?,
        };
        match &chosen {
            Ok(connection) if is_personal => call.facts().personal = Some((plugin.clone(), connection.clone())),
            Err(failure) if is_personal && failure.code == Code::NotConnected && plugin.is_installed => {
                call.facts().unconnected = Some(plugin.clone());
            }
            _ => {}
        }
        match &chosen {
            Ok(connection) => {
                call.note("account", &*connection.name);
                part.owner = connection.owner();
            }
            Err(failure) if choice.name.is_some() => return Err(failure.clone()),
            Err(_) => {}
        }
        part.connection = Some(chosen);
    }
    Ok(part)
}

/// The outer error is the database's, and the inner one says that there is no such connection.
async fn choose_connection(
    connections: &Connections,
    call: &Call,
    PluginPart { plugin, owner, .. }: &PluginPart,
    mut choice: AccountChoice<'_>,
) -> Result<Result<Connection, Failure>, Failure> {
    if !plugin.is_installed {
        let Some(name) = &call.request.connection_for_tried_file else {
            let message =
                "A file that is only tried gets no connection. To lend it a stored one, add --connection NAME.";
            return Ok(Err(Failure::new(Code::NotConnected, message)));
        };
        choice = AccountChoice { argument: "--connection", name: Some(name) };
    }
    let names = (&call.principal.tenant.name, &plugin.name);
    let tool = call.listed_name();
    let choose = |own: Vec<Connection>| match accounts::visible(&own, &call.principal, &tool) {
        // The same whether or not the tenant has others, so that the refusal tells nothing of them.
        none if none.is_empty() && call.principal.accounts.is_limited() => {
            Err(accounts::no_usable_account(&plugin.name))
        }
        // Only a tool's caller can name an account, so for the rest a limited caller's one account is used.
        mut one
            if one.len() == 1
                && call.principal.accounts.is_limited()
                && !matches!(call.request.target, Target::Tool(_)) =>
        {
            Ok(one.remove(0))
        }
        visible => accounts::choose(&visible, names, choice.argument, choice.name),
    };
    Ok(match choose(connections.of(owner).await.map_err(unreadable_connections)?) {
        // They are read anew before the call fails, so that a `connect` of a moment ago counts.
        Err(_) => choose(connections.read(owner).await.map_err(unreadable_connections)?),
        chosen => chosen,
    })
}

/// The account for a tool that has no connection of its own, among the names of all that the caller may use.
async fn folder_account(host: &Preparing, call: &Call, choice: AccountChoice<'_>) -> Result<Option<Name>, Failure> {
    let all = accounts::usable(&host.connections, &host.catalog.current(), &call.principal, Duration::ZERO).await;
    let all = all.map_err(unreadable_connections)?;
    let usable = accounts::one_of_each_name(accounts::visible(all.iter(), &call.principal, &call.listed_name()));
    let chosen = match choice.name {
        Some(name) => usable.iter().find(|connection| connection.name.eq_ignore_ascii_case(name.trim())),
        None if usable.is_empty() => return Ok(None),
        None => accounts::implicit_connection(&usable),
    };
    let chosen = chosen.ok_or_else(|| {
        let names = json!(Vec::from_iter(usable.iter().map(|connection| &connection.name)));
        Failure::new(
            Code::InvalidArguments,
            format!("`{}` must name one of the caller's accounts: {names}", choice.argument),
        )
    })?;
    call.note("account", &*chosen.name);
    Ok(Some(chosen.name.clone()))
}

/// Records the arguments that were a choice from a list. The rest are free text, and only their digest is recorded.
fn note_choices(call: &Call, schema: &Value) {
    let is_choice = |(name, value): &(&String, &Value)| {
        let field = &schema["properties"][name];
        field["enum"].as_array().is_some_and(|choices| choices.contains(value))
            || field["type"] == "boolean" && value.is_boolean()
    };
    let choices = call.request.arguments.iter().filter(is_choice).map(|(name, value)| (name.clone(), value.clone()));
    let choices = Map::from_iter(choices);
    if !choices.is_empty() {
        call.note("arguments", choices);
    }
}

fn unknown(call: &Call, name: &str) -> Failure {
    let target = &call.request.target;
    Failure::new(target.unknown_code(), format!("There is no {} {:?}.", target.noun(), shortened(name, 200)))
}

pub fn unreadable_connections(cause: anyhow::Error) -> Failure {
    Failure::internal(Code::Unavailable, "The tenant's connections could not be read", cause)
}
