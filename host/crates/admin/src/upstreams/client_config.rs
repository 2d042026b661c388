//! Reads the servers in an MCP client's configuration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use home::read_text;
use model::Name;
use serde::Deserialize;
use serde_json::{Map, Value};
use upstream::{Handshake, Server, UpstreamFile};

use super::NewUpstream;
use super::secrets::FoundSecrets;
use super::variables::Variables;

/// Claude Code keeps its history in the same file, which can grow to megabytes.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ClientKind {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    VsCode,
    Codex,
    GeminiCli,
}

pub struct ClientConfig {
    pub client: ClientKind,
    /// Each entry's name in the file, and its server or why it has none.
    pub servers: Vec<(String, Result<NewUpstream>)>,
    /// The entries that are turned off, or that start this host itself.
    pub skipped: Vec<String>,
}

/// All that any client's entry may say about its server. Other keys are the client's own.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = "type", alias = "transport")]
    kind: Value,
    command: Option<String>,
    args: Vec<Value>,
    env: Map<String, Value>,
    env_vars: Vec<String>,
    #[serde(rename = "envFile")]
    env_file: Option<String>,
    cwd: Option<String>,
    #[serde(alias = "serverUrl")]
    url: Option<String>,
    #[serde(rename = "httpUrl")]
    http_url: Option<String>,
    #[serde(alias = "http_headers")]
    headers: Map<String, Value>,
    env_http_headers: BTreeMap<String, String>,
    bearer_token_env_var: Option<String>,
    #[serde(alias = "includeTools")]
    enabled_tools: Option<Vec<String>>,
    #[serde(alias = "excludeTools", alias = "disabledTools")]
    disabled_tools: Vec<String>,
    tool_timeout_sec: Option<f64>,
    /// Gemini CLI's, in milliseconds.
    timeout: Option<f64>,
}

impl ClientConfig {
    /// `home` is this host's, whose own entry is skipped.
    pub fn read(file: &Path, home: &Path) -> Result<Self> {
        let size = file.metadata().with_context(|| format!("cannot read {}", file.display()))?.len();
        ensure!(size <= MAX_BYTES, "{} is over {} MiB", file.display(), MAX_BYTES >> 20);
        let (text, file) = (read_text(file)?.unwrap_or_default(), std::path::absolute(file)?);
        let parsed = Self::parse(&text, (&file, &std::env::current_dir()?), home, &|name| std::env::var(name).ok());
        parsed.with_context(|| format!("cannot import {}", file.display()))
    }

    fn parse(
        text: &str,
        (file, cwd): (&Path, &Path),
        home: &Path,
        look_up: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        // The parsers' messages name a place, and quote nothing, since the text holds secrets.
        let config: Value = match file.extension().is_some_and(|last| last.eq_ignore_ascii_case("toml")) {
            true => toml::from_str(text).map_err(|error| {
                let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
                anyhow!("it is not valid TOML, on line {line}")
            })?,
            false => jsonc_parser::parse_to_serde_value(text, &Default::default()).context("it is not valid JSON")?,
        };
        let (client, project) = (client_of(file, &config), project_of(file, cwd, look_up));
        let tables = [&config["mcpServers"], &config["servers"], &config["mcp_servers"], &config["mcp"]["servers"]];
        let of_projects = config["projects"].as_object().into_iter().flatten();
        let tables = tables.into_iter().map(|table| (project.as_path(), table));
        let tables = tables.chain(of_projects.map(|(folder, project)| (Path::new(folder), &project["mcpServers"])));

        let (mut read, mut seen) = (Self { client, servers: Vec::new(), skipped: Vec::new() }, BTreeMap::new());
        for (project, table) in tables {
            for (key, entry) in table.as_object().into_iter().flatten() {
                if entry["enabled"] == false || entry["disabled"] == true || is_this_host(entry, home) {
                    read.skipped.push(key.clone());
                    continue;
                }
                let variables =
                    Variables { client, project, look_up, own: Default::default(), secrets: FoundSecrets::default() };
                let server = match name_of(key).map(|name| (*seen.entry(name.clone()).or_insert(entry) == entry, name))
                {
                    Ok((true, name)) if read.servers.iter().flat_map(|(_, new)| new).any(|new| new.name == name) => {
                        continue;
                    }
                    Ok((true, name)) => upstream_of(name, entry, variables),
                    Ok((false, name)) => Err(anyhow!("an earlier entry is also named {name}. Add this one by hand")),
                    Err(error) => Err(error),
                };
                read.servers.push((key.clone(), server));
            }
        }
        let is_empty = read.servers.is_empty() && read.skipped.is_empty();
        ensure!(!is_empty, "it has no servers under `mcpServers`, `servers` or `mcp_servers`");
        Ok(read)
    }
}

fn client_of(file: &Path, config: &Value) -> ClientKind {
    let (path, text) = (file.to_string_lossy().to_lowercase(), config["mcpServers"].to_string());
    match () {
        () if config.get("mcp_servers").is_some() => ClientKind::Codex,
        () if config.get("servers").is_some() || config["mcp"].get("servers").is_some() => ClientKind::VsCode,
        () if path.ends_with("claude_desktop_config.json") => ClientKind::ClaudeDesktop,
        () if path.contains("/.gemini/") || text.contains("\"httpUrl\"") => ClientKind::GeminiCli,
        () if path.contains("/.cursor/") || text.contains("${env:") => ClientKind::Cursor,
        () => ClientKind::ClaudeCode,
    }
}

/// The folder of the project that a file belongs to. A file of the user's belongs to the present folder.
fn project_of(file: &Path, cwd: &Path, look_up: &dyn Fn(&str) -> Option<String>) -> PathBuf {
    let is_clients =
        |folder: &&Path| [".cursor", ".vscode", ".gemini", ".codex"].iter().any(|name| folder.ends_with(name));
    let project = if file.ends_with(".mcp.json") {
        file.parent()
    } else {
        file.parent().filter(is_clients).and_then(Path::parent)
    };
    project.filter(|project| look_up("HOME").is_none_or(|home| *project != Path::new(&home))).unwrap_or(cwd).to_owned()
}

fn is_this_host(entry: &Value, home: &Path) -> bool {
    let arguments = Vec::from_iter(entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str));
    let named_home = arguments.iter().skip_while(|word| **word != "--home").nth(1).copied();
    let named_home = named_home.or(entry["env"]["MORTISE_HOME"].as_str());
    let is_mortise = entry["command"].as_str().is_some_and(|program| Path::new(program).ends_with("mortise"));
    is_mortise && named_home.is_none_or(|named| Path::new(named) == home)
}

/// `github.com/My Server` becomes `github-com-my-server`.
fn name_of(key: &str) -> Result<Name> {
    let words = key
        .split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").trim_start_matches('_').parse()
}

fn upstream_of(name: Name, entry: &Value, mut variables: Variables<'_>) -> Result<NewUpstream> {
    // The parser's own message would quote the value.
    let entry = Entry::deserialize(entry).map_err(|_| anyhow!("a key of its entry has a value of the wrong type"))?;
    let mut server = match (entry.http_url.as_ref().or(entry.url.as_ref()), &entry.command) {
        (Some(url), _) => remote(url, &entry, &mut variables)?,
        (None, Some(program)) => child(program, &entry, &mut variables)?,
        (None, None) => bail!("it has neither a `command` nor a `url`"),
    };
    let milliseconds = entry.timeout.filter(|_| variables.client == ClientKind::GeminiCli);
    let seconds = entry.tool_timeout_sec.or(milliseconds.map(|milliseconds| milliseconds / 1000.0));
    let secrets = variables.secrets.take_from(&mut server)?;
    server.check()?;
    ensure!(entry.enabled_tools.as_ref().is_none_or(|tools| !tools.is_empty()), "all of its tools are turned off");
    Ok(NewUpstream {
        timeout: seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .filter(|timeout| !timeout.is_zero()),
        only: entry.enabled_tools.unwrap_or_default(),
        excluded: entry.disabled_tools,
        ..NewUpstream::new(name, UpstreamFile { server, ..UpstreamFile::default() }, secrets)
    })
}

fn remote(url: &str, entry: &Entry, variables: &mut Variables<'_>) -> Result<Server> {
    let url = variables.fill(url.trim())?.parse().context("its URL is not valid")?;
    let is_sse = entry.kind.as_str().is_some_and(|kind| kind.trim().eq_ignore_ascii_case("sse"));
    let handshake = if is_sse { Handshake::Sse } else { Handshake::Discover };
    let mut headers = filled(&entry.headers, variables)?;
    for (header, variable) in &entry.env_http_headers {
        headers.insert(header.clone(), variables.of_environment(variable, None)?);
    }
    if let Some(variable) = &entry.bearer_token_env_var {
        let token = variables.secrets.add(variable, (variables.look_up)(variable));
        headers.insert("Authorization".to_owned(), format!("Bearer {token}"));
    }
    Ok(Server { url: Some(url), headers, handshake, ..Server::default() })
}

fn child(program: &str, entry: &Entry, variables: &mut Variables<'_>) -> Result<Server> {
    let (mut env, project) = (BTreeMap::new(), variables.project);
    if let Some(file) = &entry.env_file {
        let file = project.join(variables.fill(file)?);
        let text = read_text(&file)?.with_context(|| format!("its `envFile` {} is not there", file.display()))?;
        for line in dotenvy::from_read_iter(text.as_bytes()) {
            env.extend([line.map_err(|_| anyhow!("{} has a line that is not NAME=VALUE", file.display()))?]);
        }
    }
    env.extend(entry.env_vars.iter().filter_map(|name| Some((name.clone(), (variables.look_up)(name)?))));
    env.extend(filled(&entry.env, variables)?);
    let cwd = project.join(variables.fill(entry.cwd.as_deref().unwrap_or_default())?).components().collect();
    let mut command = vec![variables.fill(program.trim())?];
    // Cursor takes a whole command line here.
    if entry.args.is_empty() && !project.join(&command[0]).exists() {
        command = shlex::split(&command[0]).context("its `command` has a quote that is not closed")?;
    }
    variables.own.extend(env.keys().cloned());
    for argument in &entry.args {
        command.push(variables.fill(&text_of(argument))?);
    }
    Ok(Server { command, env, cwd: Some(cwd), ..Server::default() })
}

fn filled(table: &Map<String, Value>, variables: &mut Variables<'_>) -> Result<BTreeMap<String, String>> {
    let set = table.iter().filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| Ok((name.trim().to_owned(), variables.fill(&text_of(value))?))).collect()
}

/// A number or a switch counts as its text.
fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(file: &str, text: &str) -> Result<ClientConfig> {
        let look_up = |name: &str| ["HOME", "API_TOKEN", "TEAM"].contains(&name).then(|| format!("value-of-{name}"));
        ClientConfig::parse(
            &text.replace('\n', "\r\n"),
            (Path::new(file), Path::new("/cwd")),
            Path::new("/own"),
            &look_up,
        )
    }

    #[test]
    fn each_clients_file_gives_its_server_and_its_secret() {
        let bearer = json!({ "Authorization": "Bearer ${token}" });
        let cases = [
            (
                "/app/.mcp.json",
                r#"{ "mcpServers": { "My Server": { "command": "npx", "args": ["-y", 1], "env": { "K_TOKEN": "${API_TOKEN}" } } } }"#,
                ClientKind::ClaudeCode,
                json!({ "command": ["npx", "-y", "1"], "cwd": "/app", "env": { "K_TOKEN": "${token}" } }),
            ),
            (
                "/u/.claude.json",
                r#"{ "projects": { "/p": { "mcpServers": { "my-server": { "command": "a", "env": { "KEY": "value-of-API_TOKEN" } } } } } }"#,
                ClientKind::ClaudeCode,
                json!({ "command": ["a"], "cwd": "/p", "env": { "KEY": "${token}" } }),
            ),
            (
                "/app/.cursor/mcp.json",
                "{ // A comment.\n \"mcpServers\": { \"my.server\": { \"command\": \"node ${workspaceFolder}/a.js --key ${env:API_TOKEN}\", }, } }",
                ClientKind::Cursor,
                json!({ "command": ["node", "/app/a.js", "--key", "${token}"], "cwd": "/app" }),
            ),
            (
                "/app/.vscode/mcp.json",
                r#"{ "servers": { "my-server": { "type": "SSE", "url": "https://a.example/sse", "headers": { "Authorization": "Bearer ${env:API_TOKEN}" } } } }"#,
                ClientKind::VsCode,
                json!({ "url": "https://a.example/sse", "headers": bearer, "handshake": "sse" }),
            ),
            (
                "/u/.codex/config.toml",
                "[mcp_servers.my-server]\nurl = 'https://a.example/mcp'\nbearer_token_env_var = 'API_TOKEN'\n[mcp_servers.off]\nenabled = false",
                ClientKind::Codex,
                json!({ "url": "https://a.example/mcp", "headers": bearer }),
            ),
            (
                "/app/.gemini/settings.json",
                r#"{ "mcpServers": { "my-server": { "httpUrl": "https://a.example/$TEAM", "headers": { "Authorization": "Bearer $API_TOKEN" }, "trust": true } } }"#,
                ClientKind::GeminiCli,
                json!({ "url": "https://a.example/value-of-TEAM", "headers": bearer }),
            ),
        ];
        for (file, text, client, mut expected) in cases {
            let mut config = parse(file, text).unwrap();
            assert_eq!((config.client, config.servers.len()), (client, 1), "{file}");
            let new = config.servers.remove(0).1.unwrap();
            expected["secrets"] = json!(["token"]);
            assert_eq!(new.file.server, serde_json::from_value(expected).unwrap(), "{file}");
            assert_eq!(
                (&*new.name, json!(new.secrets)),
                ("my-server", json!({ "token": "value-of-API_TOKEN" })),
                "{file}"
            );
        }
    }

    #[test]
    fn a_bad_entry_costs_only_itself_and_this_hosts_own_is_skipped() {
        let servers = json!({
            "good": { "command": "mortise", "args": ["stdio", "--home", "/other"] },
            "own": { "command": "/bin/mortise", "args": ["stdio", "--home", "/own"] },
            "GOOD": { "command": "b" },
            "empty": {},
            "typed": { "command": "a", "args": "secret-value" },
        });
        let config = parse("/a.json", &json!({ "mcpServers": servers }).to_string()).unwrap();
        let outcomes =
            config.servers.iter().map(|(_, new)| new.as_ref().err().map(ToString::to_string).unwrap_or_default());
        for (outcome, part) in outcomes.zip(["", "also named good", "neither", "wrong type"]) {
            assert!(
                outcome.contains(part) && outcome.is_empty() == part.is_empty() && !outcome.contains("secret"),
                "{outcome}"
            );
        }
        assert_eq!((config.servers.len(), config.skipped), (4, vec!["own".to_owned()]));
    }

    #[test]
    fn a_file_that_cannot_be_read_is_refused_without_being_quoted() {
        let deep = "[".repeat(100_000);
        for (file, text, cause) in [
            ("/a.json", r#"{ "mcpServers": "secret-value"#, "not valid JSON"),
            ("/a.json", deep.as_str(), "not valid JSON"),
            ("/a.toml", "\nkey = secret-value", "line 2"),
            ("/a.json", "", "no servers"),
            ("/a.json", "[]", "no servers"),
        ] {
            let error = format!("{:#}", parse(file, text).err().unwrap());
            assert!(error.contains(cause) && !error.contains("secret-value"), "{error}");
        }
    }
}
