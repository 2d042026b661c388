//! Makes the manual's reference tables from the source. A page holds each between `<!-- generated: NAME -->` and
//! `<!-- end -->`. The tests fail if one is out of date, and `make docs` rewrites it.

use std::collections::BTreeSet;

use model::Settings;
use mortise_tests::fakes::{Account, Platforms, VENDOR_ORIGINS};
use mortise_tests::{Home, free_port, http, root, write};
use serde_json::{Value, json};

use super::Page;
use crate::languages::project::read;

const MODEL_SOURCE: &str = "host/crates/model/src";

#[tokio::test]
async fn the_commands_are_those_of_the_help() {
    let home = Home::absent();
    let (mut commands, mut options) = (Vec::new(), Vec::new());
    let mut to_visit = vec![Vec::<String>::new()];
    while let Some(words) = to_visit.pop() {
        let help = home.run(&Vec::from_iter(words.iter().map(String::as_str).chain(["-h"]))).await;
        let subcommands = help_entries(&help, "Commands:").into_iter().filter(|(name, _)| name != "help");
        to_visit.extend(subcommands.rev().map(|(name, _)| [&words[..], &[name]].concat()));
        if words.is_empty() {
            let global = help_entries(&help, "Global options:").into_iter();
            options.extend(global.map(|(option, meaning)| ["Every command".to_owned(), code(&option), meaning]));
        }
        if help.contains("\nCommands:") {
            continue;
        }
        let (about, rest) = help.split_once("\n\nUsage: mortise ").unwrap();
        let usage = rest.lines().next().unwrap().replace(" [OPTIONS]", "");
        commands.push([code(&usage), sentence(about)]);
        let is_own = |line: &&str| {
            line.ends_with(':')
                && !line.starts_with(' ')
                && !["Global options:", "Example:", "Examples:"].contains(line)
        };
        let mut own = Vec::from_iter(rest.lines().filter(is_own).flat_map(|heading| help_entries(&help, heading)));
        own.retain(|(option, meaning)| !meaning.is_empty() && !option.ends_with("--help"));
        options.extend(own.into_iter().map(|(option, meaning)| [code(&words.join(" ")), code(&option), meaning]));
    }
    assert_generated("docs/commands.md", "commands", &table(["Command", "What it does"], commands));
    assert_generated("docs/commands.md", "options", &table(["Command", "Option or argument", "Meaning"], options));
}

#[test]
fn the_error_codes_are_those_of_the_source() {
    let source = read(root().join(MODEL_SOURCE).join("code.rs"));
    let row = |(line, comment): (&str, String)| {
        let word = line.split('"').nth(1)?;
        assert!(!comment.is_empty(), "the code {word} needs a doc comment");
        Some([code(word), comment])
    };
    let mut rows = Vec::from_iter(with_doc_comments(&source).into_iter().filter_map(row));
    rows.sort();
    assert_generated("docs/errors.md", "errors", &table(["Code", "What it means"], rows));
}

#[test]
fn the_settings_are_those_of_the_source() {
    let source =
        ["mod.rs", "limits.rs"].map(|file| read(root().join(MODEL_SOURCE).join("settings").join(file))).concat();
    let mut sections: Vec<(String, Vec<[String; 4]>)> = Vec::new();
    for ((pointer, default), variable) in Settings::keys().into_iter().zip(Settings::variables()) {
        let key = pointer[1..].replace('/', ".");
        let (heading, meaning) = match key.split_once('.') {
            Some((table, field)) => {
                let (table_type, introduction) = field_of(&source, "Settings", table);
                (format!("## `[{table}]`\n\n{introduction}"), field_of(&source, &table_type, field).1)
            }
            None => (
                "## At the top\n\nThese keys stand above the first table.".into(),
                field_of(&source, "Settings", &key).1,
            ),
        };
        let default = match default {
            Value::String(text) => code(&text.replace(".0 ", " ")),
            Value::Bool(_) | Value::Number(_) => code(&default.to_string()),
            _ => "none".to_owned(),
        };
        let row = [code(&key), default, code(&variable), meaning];
        match sections.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, rows)) => rows.push(row),
            None => sections.push((heading, vec![row])),
        }
    }
    let section = |(heading, rows)| format!("{heading}\n\n{}", table(["Key", "Default", "Variable", "Meaning"], rows));
    assert_generated("docs/settings.md", "settings", &Vec::from_iter(sections.into_iter().map(section)).join("\n"));
}

#[tokio::test]
async fn the_metrics_are_those_that_a_host_serves() {
    let (home, account) = (Home::with_only(&["get_weekly_anomaly", "meta"]).await, Account::new("1234567890"));
    let (platforms, admin) = (Platforms::start([account.clone()]), format!("127.0.0.1:{}", free_port()));
    home.rewrite(&VENDOR_ORIGINS, platforms.url());
    home.set("MORTISE_ADMIN_LISTEN", &admin);
    home.connect("default", "meta", &account.connection("meta")).await;
    let server = home.serve().await;
    // A metric with labels appears only once it has counted something.
    let arguments = json!({ "platform": "meta", "dateRange": "last_7_days" });
    server.client(&home.key("default").await).call("get_weekly_anomaly", arguments).await.value();
    server.client("a wrong key").post().send().await.unwrap();
    let reply = http().get(format!("http://{admin}/metrics")).send().await.unwrap().text().await.unwrap();

    let row = |family: &str| {
        let mut lines = family.lines();
        let (name, help) = lines.next().unwrap().split_once(' ').unwrap();
        let kind = lines.next().unwrap().rsplit(' ').next().unwrap();
        let pairs = lines.filter_map(|sample| sample.split_once('{')).flat_map(|(_, labels)| labels.split(','));
        let labels = BTreeSet::from_iter(pairs.filter_map(|pair| Some(pair.split_once('=')?.0)));
        let labels = Vec::from_iter(labels.into_iter().filter(|label| *label != "le").map(code)).join(", ");
        let suffix = if kind == "counter" { "_total" } else { "" };
        [code(&format!("{name}{suffix}")), kind.to_owned(), labels, help.to_owned()]
    };
    let rows = reply.split("# HELP ").skip(1).map(row).collect();
    assert_generated("docs/monitoring.md", "metrics", &table(["Metric", "Type", "Labels", "What it measures"], rows));
}

#[test]
fn the_page_on_the_audit_log_names_every_event() {
    let (source, page) = (read(root().join(MODEL_SOURCE).join("event.rs")), Page::read("docs/audit.md"));
    let events = BTreeSet::from_iter(source.split('"').skip(1).step_by(2));
    let section = page.text.split_once("## Events").unwrap().1.split_once("\n## ").unwrap().0;
    let first_cells = section.lines().filter_map(|row| row.split('|').nth(1));
    assert_eq!(BTreeSet::from_iter(first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2))), events);
}

/// Asserts that the page's part of this name is `wanted`. With `UPDATE` set, makes it so.
fn assert_generated(page: &str, name: &str, wanted: &str) {
    let (text, start) = (Page::read(page).text, format!("<!-- generated: {name} -->\n"));
    let (before, rest) = text.split_once(&start).unwrap_or_else(|| panic!("{page} lacks {start}"));
    let (found, after) = rest.split_once("<!-- end -->").unwrap();
    if std::env::var_os("UPDATE").is_some() {
        write(root().join(page), format!("{before}{start}\n{wanted}\n<!-- end -->{after}"));
    } else {
        assert!(found.trim() == wanted.trim(), "{page} is out of date. Run `make docs`, which will write:\n{wanted}");
    }
}

/// Each name under a heading of the help, with its description.
fn help_entries(help: &str, heading: &str) -> Vec<(String, String)> {
    /// A line that is indented further than this continues a description.
    const NAME_INDENT: usize = 6;
    let lines = help.lines().skip_while(|line| *line != heading).skip(1).take_while(|line| !line.is_empty());
    let mut entries: Vec<(String, String)> = Vec::new();
    for line in lines {
        let text = line.trim();
        if line.len() - line.trim_start().len() > NAME_INDENT {
            entries.last_mut().unwrap().1 += &format!(" {text}");
        } else {
            let (name, description) = text.split_once("  ").unwrap_or((text, ""));
            entries.push((name.to_owned(), description.to_owned()));
        }
    }
    // The help shows a variable's present value, which the manual must not.
    let described = |text: &str| sentence(text.split("[env:").next().unwrap());
    entries.into_iter().map(|(name, description)| (name, described(&description))).collect()
}

/// Each line of Rust source, with the doc comment above it.
fn with_doc_comments(source: &str) -> Vec<(&str, String)> {
    let (mut lines, mut comment) = (Vec::new(), Vec::new());
    for line in source.lines().map(str::trim).filter(|line| !line.starts_with("#[")) {
        match line.strip_prefix("/// ") {
            Some(text) => comment.push(text),
            None => lines.push((line, std::mem::take(&mut comment).join(" "))),
        }
    }
    lines
}

/// The type and the doc comment of a field of one of the settings' structs.
fn field_of(source: &str, struct_name: &str, field: &str) -> (String, String) {
    let starts = [format!("table!({struct_name} {{"), format!("pub struct {struct_name} {{")];
    let body = starts.iter().find_map(|start| source.split_once(start)).unwrap().1.split_once("\n}").unwrap().0;
    let found = with_doc_comments(body).into_iter().find_map(|(line, comment)| {
        let rest = line.trim_start_matches("pub ").strip_prefix(field)?.strip_prefix(": ")?;
        Some((rest.split([' ', ',']).next()?.to_owned(), comment))
    });
    let found = found.filter(|(_, comment)| !comment.is_empty());
    found.unwrap_or_else(|| panic!("{struct_name}.{field} needs a doc comment, which the manual will show"))
}

fn table<const COLUMNS: usize>(headings: [&str; COLUMNS], rows: Vec<[String; COLUMNS]>) -> String {
    assert!(!rows.is_empty(), "the table of {headings:?} has no rows");
    let line = |cells: [String; COLUMNS]| format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    line(headings.map(str::to_owned)) + &"|---".repeat(COLUMNS) + "|\n" + &String::from_iter(rows.into_iter().map(line))
}

fn code(text: &str) -> String {
    format!("`{text}`")
}

/// Help text on one line and with a full stop. Markdown would take a bare `<name>` for a tag, so that is escaped.
fn sentence(text: &str) -> String {
    let text = Vec::from_iter(text.split_whitespace()).join(" ").replace('<', "\\<");
    if text.is_empty() { text } else { text + "." }
}
