//! Runs the manual's examples from the pages themselves.
//!
//! An example is an `sh` block whose next block is tagged `output`. A page's examples run in order in one bash, in an
//! empty folder, with a home that `mortise init` has just made. Each must print what its `output` block shows, on stdout
//! and stderr together. White space does not count, `...` stands for any text, and only errors are logged. A command may
//! fail only if the block shows an error.
//!
//! The ad platforms are fakes, and `google.json`, `meta.json` and `tiktok.json` hold the fields of an account on them.
//! To run one page, set `PAGE` to a part of its path.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Stdio;

use futures::StreamExt;
use mortise_tests::fakes::{Account, Platforms, VENDOR_ORIGINS};
use mortise_tests::{Home, PATIENCE, Postgres, binary, free_port, guest, root, write};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;

use super::Page;
use crate::languages::behaviour::tour;
use crate::languages::project::{Language, read, tool_path};

/// The pages that are for looking things up. Every other page is for a task, and must have an example.
const REFERENCE_PAGES: [&str; 11] = [
    "docs/ad-datasets.md",
    "docs/architecture.md",
    "docs/commands.md",
    "docs/grant-file.md",
    "docs/mcp.md",
    "docs/performance.md",
    "docs/plugins/manifest.md",
    "docs/plugins/packages.md",
    "docs/plugins/wit.md",
    "docs/security.md",
    "docs/settings.md",
];

/// The lines that would download something, each with what runs in its place. `scripts/setup` has installed it all.
const INSTALLS: [(&str, &str); 5] = [
    ("cargo install --locked --path host", ""),
    ("rustup target add wasm32-unknown-unknown", ""),
    ("python3 -m venv .venv && .venv/bin/pip install -r requirements.txt", ""),
    ("npm install", ""),
    ("npm install @bytecodealliance/jco", r#"ln -s "$REPOSITORY/sdk/js/node_modules" ."#),
];

/// The manual's addresses, each with its setting's variable. A page gets free ports in their place.
const LISTENERS: [(&str, &str); 2] =
    [("127.0.0.1:3001", "MORTISE_SERVER_LISTEN"), ("127.0.0.1:3002", "MORTISE_ADMIN_LISTEN")];
/// The manual's database. A page that names it gets an empty one on loopback.
const DATABASE_URL: &str = "postgres://mortise@db.internal/mortise";
/// The made-up API of the tutorials.
const EXAMPLE_API: &str = "https://api.example.com";

/// A server that `npx` would download, as a command line and in JSON, and where `scripts/setup` has put it.
const NPX_SERVER: [&str; 2] = [
    "npx -y @modelcontextprotocol/server-filesystem",
    r#""npx", "args": ["-y", "@modelcontextprotocol/server-filesystem""#,
];
const INSTALLED_SERVER: &str = "tests/servers/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js";

const END_OF_EXAMPLE: &str = "[end of example]";
const COMMAND_FAILED: &str = "[command failed]";
const PAGES_AT_ONCE: usize = 3;

struct Example {
    commands: String,
    output: String,
}

#[test]
fn every_task_page_has_an_example() {
    let mut pages = Page::all();
    pages.retain(|page| !REFERENCE_PAGES.contains(&&*page.name) && examples(page).is_empty());
    let names = Vec::from_iter(pages.iter().map(|page| &page.name));
    assert!(names.is_empty(), "{names:?} have no `sh` block that is followed by an `output` block");
}

#[tokio::test]
async fn every_example_prints_what_its_page_shows() {
    let wanted = std::env::var("PAGE").unwrap_or_default();
    let mut pages = Page::all();
    pages.retain(|page| page.name.contains(&wanted) && !examples(page).is_empty());
    assert!(!pages.is_empty(), "no page with {wanted:?} in its path has an example");
    let faults = futures::stream::iter(&pages).map(faults_of).buffer_unordered(PAGES_AT_ONCE).concat().await;
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn an_output_must_match_whole_apart_from_white_space_and_dots() {
    for (shown, printed, is_match) in [
        ("{\"a\": 1}\n", "{\"a\":1}", true),
        ("one", "one two", false),
        ("two", "one two", false),
        ("one ... four", "one two three four", true),
        ("... two ...", "one two three", true),
        ("... three ... two ...", "one two three", false),
        ("One. ... Three.", "One. Two. Three.", true),
        ("one ... one", "one", false),
    ] {
        assert_eq!(matches(shown, printed), is_match, "{shown} against {printed}");
    }
}

fn examples(page: &Page) -> Vec<Example> {
    let blocks = page.blocks();
    let outputs = blocks.iter().enumerate().filter(|(_, block)| block.tag == "output");
    let example = |(index, output): (usize, &super::Block)| {
        let commands = blocks[..index].last().filter(|block| block.tag == "sh");
        let commands = commands.unwrap_or_else(|| panic!("{} has an `output` block after no `sh` block", page.name));
        assert!(output.text.replace("...", "").trim() != "", "{} has an `output` block that shows nothing", page.name);
        Example { commands: commands.text.clone(), output: output.text.clone() }
    };
    outputs.map(example).collect()
}

fn matches(shown: &str, printed: &str) -> bool {
    let squeezed = |text: &str| String::from_iter(text.split_whitespace());
    let (parts, printed) = (Vec::from_iter(shown.split("...").map(squeezed)), squeezed(printed));
    let [first, middle @ .., last] = &parts[..] else { return parts == [printed] };
    let between = printed.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    between.and_then(|between| middle.iter().try_fold(between, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Runs a page's examples, and describes each that does not do what the page shows.
async fn faults_of(page: &Page) -> Vec<String> {
    let (home, account) = (Home::new().await, Account::new("1234567890"));
    for platform in ["google", "meta", "tiktok"] {
        write(home.workspace().join(format!("{platform}.json")), account.connection(platform).to_string());
    }
    let platforms = Platforms::start([account]);
    home.rewrite(&[&VENDOR_ORIGINS[..], &[EXAMPLE_API]].concat(), platforms.url());

    let examples = examples(page);
    let mut script = script(&examples).await;
    let postgres = if script.contains(DATABASE_URL) { Some(Postgres::new().await) } else { None };
    let mut places = Vec::from_iter(postgres.iter().map(|postgres| (DATABASE_URL, postgres.url())));
    let server = root().join(INSTALLED_SERVER);
    places.extend(NPX_SERVER.into_iter().zip([format!("node {server:?}"), format!(r#""node", "args": [{server:?}"#)]));
    for (shown, variable) in LISTENERS {
        let address = format!("127.0.0.1:{}", free_port());
        home.set(variable, &address);
        places.push((shown, address));
    }
    // A page's own little API, whose port is also given by itself.
    let port = free_port();
    places
        .extend([("127.0.0.1:8000", format!("127.0.0.1:{port}")), ("http.server 8000", format!("http.server {port}"))]);
    for (shown, real) in &places {
        script = script.replace(shown, real);
    }
    let printed = run(&home, &script).await;
    let printed = places.iter().fold(printed, |printed, (shown, real)| printed.replace(real, shown));

    let outputs = printed.split(END_OF_EXAMPLE).chain(std::iter::repeat("[it did not run]"));
    let fault = |(Example { commands, output }, printed): (&Example, &str)| {
        let may_fail = output.contains("error");
        let is_right =
            (may_fail || !printed.contains(COMMAND_FAILED)) && matches(output, &printed.replace(COMMAND_FAILED, ""));
        (!is_right).then(|| format!("{}:\n{commands}-- should print:\n{output}-- but printed:\n{printed}", page.name))
    };
    examples.iter().zip(outputs).filter_map(fault).collect()
}

async fn script(examples: &[Example]) -> String {
    let mut script = format!("trap 'echo \"{COMMAND_FAILED}\"' ERR\ntrap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n");
    for example in examples {
        for line in example.commands.replace("\\\n", "").lines() {
            let line = INSTALLS.iter().find(|(install, _)| *install == line).map_or(line, |(_, instead)| instead);
            assert_stays_on_this_machine(line);
            script += &match built_already(&script, line).await {
                Some(component) => format!("cp '{}' \"${{PWD##*/}}.wasm\"\n", component.display()),
                None => format!("{line}\n"),
            };
        }
        script += &format!("echo '{END_OF_EXAMPLE}'\n");
    }
    script
}

fn assert_stays_on_this_machine(line: &str) {
    let installs = ["cargo install", "npm install", "pip install", "rustup "].iter().any(|words| line.contains(words));
    assert!(!installs, "an example may not download anything. Add this line to INSTALLS: {line}");
    let fetches = line.contains("curl ") || line.contains("plugin add ") || line.contains("plugin push ");
    let is_local = line.split("://").skip(1).all(|rest| rest.starts_with("127.0.0.1:"));
    assert!(!fetches || is_local, "an example may reach only loopback: {line}");
}

/// If this line builds a project that the script has made, gives what the tests in `languages` built with the same
/// command from the same template. Building each again would add minutes. C is quick, so it is really built.
async fn built_already(script: &str, line: &str) -> Option<PathBuf> {
    let made_by = script.lines().rfind(|earlier| earlier.starts_with("mortise plugin new "));
    let made_by = made_by.filter(|_| line == "mortise plugin build")?;
    if made_by.contains(" snippets ") {
        // Another test checks that the page has this guest's source.
        return Some(guest("snippets"));
    }
    let mut slow = [Language::Rust, Language::Python, Language::TypeScript].into_iter();
    let language = slow.find(|language| made_by.contains(&format!("--lang {}", language.flag())))?;
    Some(match made_by.contains("--adapter") {
        true => crate::languages::adapters::template(language).await,
        false => tour(language).await,
    })
}

/// Gives all that the script printed. It goes to a file, since a host in the background would hold a pipe open.
async fn run(home: &Home, script: &str) -> String {
    let (programs, scratch, log) = (home.beside("bin"), home.beside("tmp"), home.beside("printed"));
    for folder in [&programs, &scratch] {
        std::fs::create_dir(folder).unwrap();
    }
    symlink(binary(), programs.join("mortise")).unwrap();
    let output = File::create(&log).unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-c", script]).current_dir(home.workspace()).envs(home.variables()).process_group(0);
    bash.env("PATH", format!("{}:{}", programs.display(), tool_path()))
        .env("TMPDIR", scratch)
        .env("REPOSITORY", root());
    bash.envs([("MORTISE_LOG_LEVEL", "error"), ("LC_ALL", "C"), ("no_proxy", "*")]);
    bash.envs([("npm_config_offline", "true"), ("npm_config_update_notifier", "false")]);
    let mut child = bash.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
    let group = Pid::from_raw(child.id().unwrap().try_into().unwrap()).unwrap();
    if tokio::time::timeout(PATIENCE, child.wait()).await.is_err() {
        kill_process_group(group, Signal::KILL).unwrap();
        return read(log) + COMMAND_FAILED + "[it never ended]";
    }
    read(log)
}
