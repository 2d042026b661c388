//! Reads `mortise.toml`, and lays the `MORTISE_*` variables over it.

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use crate::Settings;

/// Names that perclst's users already set.
const SECOND_NAMES: [(&str, &str); 2] = [
    ("MORTISE_APPROVAL_AUTO_YES", "PERCLST_PERMISSION_AUTO_YES"),
    ("MORTISE_APPROVAL_PIPE", "PERCLST_PERMISSION_PIPE"),
];

impl Settings {
    /// Parses the text of the settings file, which errors call `file`. `variable` gives a variable's value, if it is set.
    pub fn parse(text: &str, file: &str, variable: impl Fn(&str) -> Result<Option<String>>) -> Result<Self> {
        let invalid = || format!("{file} is not valid");
        let mut settings: Self = toml::from_str(text).with_context(invalid)?;
        let mut tree: Value = toml::from_str(text).with_context(invalid)?;
        for (pointer, default) in Self::keys() {
            let name = variable_name(&pointer);
            let second_name = SECOND_NAMES.iter().find(|(first, _)| *first == name).map(|(_, second)| *second);
            for name in second_name.into_iter().chain([name.as_str()]) {
                let Some(text) = variable(name)? else { continue };
                let invalid = || format!("{name} is not valid");
                let slot = pointer.split('/').skip(1).fold(&mut tree, |table, key| &mut table[key]);
                *slot = parse_like(&default, text.trim()).with_context(invalid)?;
                settings = Self::deserialize(&tree).with_context(invalid)?;
            }
        }
        Ok(settings)
    }

    /// The variable of each key.
    pub fn variables() -> impl Iterator<Item = String> {
        Self::keys().into_iter().map(|(pointer, _)| variable_name(&pointer))
    }

    /// Each key as a JSON pointer, with its default.
    pub fn keys() -> Vec<(String, Value)> {
        fn collect(pointer: String, value: Value, keys: &mut Vec<(String, Value)>) {
            match value {
                Value::Object(table) if !table.is_empty() => {
                    table.into_iter().for_each(|(key, value)| collect(format!("{pointer}/{key}"), value, keys));
                }
                default => keys.push((pointer, default)),
            }
        }
        let mut keys = Vec::new();
        collect(String::new(), serde_json::json!(Self::default()), &mut keys);
        keys
    }
}

fn variable_name(pointer: &str) -> String {
    format!("MORTISE{}", pointer.replace('/', "_").to_uppercase())
}

fn parse_like(default: &Value, text: &str) -> Result<Value> {
    Ok(match default {
        Value::Bool(_) => match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => true.into(),
            "0" | "false" | "no" | "off" => false.into(),
            _ => bail!("write true or false"),
        },
        Value::Number(_) => text.parse::<u64>().context("write a whole number")?.into(),
        Value::Array(_) => text.split(',').map(str::trim).collect(),
        Value::Object(_) => Value::deserialize(toml::de::ValueDeserializer::parse(text)?)?,
        Value::Null | Value::String(_) => text.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
        let variable =
            |name: &str| Ok(variables.iter().find(|(key, _)| *key == name).map(|(_, text)| text.to_string()));
        Settings::parse(text, "mortise.toml", variable).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_fixed_word_may_be_in_any_letter_case() {
        let typed =
            load("audit.durability = 'Process'\nsandbox.allocator = 'ON-DEMAND '", &[("MORTISE_LOG_FORMAT", "JSON")]);
        let clean = "audit.durability = 'process'\nsandbox.allocator = 'on-demand'\nlog.format = 'json'";
        assert_eq!(typed.unwrap(), load(clean, &[]).unwrap());
    }

    #[test]
    fn a_variable_of_each_kind_overrides_the_file() {
        let variables = [
            ("MORTISE_LIMITS_TIMEOUT", " 2m "),
            ("MORTISE_TENANT_QUEUE", "7"),
            ("MORTISE_SERVER_ALLOWED_HOSTS", "a.example, b.example"),
            ("MORTISE_NETWORK_REWRITE", r#"{ "https://a.example" = "http://127.0.0.1:9" }"#),
            ("PERCLST_PERMISSION_AUTO_YES", "1"),
        ];
        let settings = load("[limits]\ntimeout = '1s'\nmemory = '1000001 B'", &variables).unwrap();
        assert_eq!((settings.limits.timeout.as_secs(), settings.limits.memory.0), (120, 1_000_001));
        assert_eq!(settings.server.allowed_hosts, ["a.example", "b.example"]);
        assert_eq!((settings.tenant.queue, settings.network.rewrite.len(), settings.approval.auto_yes), (7, 1, true));
    }

    #[test]
    fn the_manual_lists_every_setting_with_its_default_and_variable() {
        let rows = include_str!("../../../../../docs/settings.md").lines().filter(|line| line.starts_with("| `"));
        let mut listed = Vec::new();
        for row in rows {
            let cells = Vec::from_iter(row.split('|').map(|cell| cell.trim().trim_matches('`')));
            let (pointer, default, variable) = (format!("/{}", cells[1].replace('.', "/")), cells[2], cells[3]);
            assert_eq!(variable, variable_name(&pointer));
            if default == "none" {
                let held = serde_json::json!(Settings::default()).pointer(&pointer).map(Value::to_string);
                assert!(held.is_some_and(|held| ["null", "[]", "{}"].contains(&&*held)), "{pointer} has a default");
            } else {
                assert_eq!(load("", &[(variable, default)]), Ok(Settings::default()), "{pointer}");
            }
            listed.push(pointer);
        }
        let mut keys = Vec::from_iter(Settings::keys().into_iter().map(|(pointer, _)| pointer));
        keys.sort();
        listed.sort();
        assert_eq!(listed, keys);
    }

    /// Load balancers commonly keep an idle connection for one to ten minutes, and some for an hour.
    #[test]
    fn an_idle_connection_outlasts_a_load_balancers_by_default() {
        assert!(Settings::default().server.idle_timeout.as_secs() > 60 * 60);
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        assert_eq!(load("\u{feff}[tenant]\r\nqueue = 7 \r\n", &[]), load("[tenant]\nqueue = 7", &[]));
    }

    #[test]
    fn a_retention_that_may_be_a_slip_is_refused() {
        let kept = load("audit.retention = '6months'", &[]).unwrap().audit.retention;
        assert_eq!(kept.unwrap().as_secs() / 86_400, 182);
        assert!(load("audit.retention = '6m'", &[]).unwrap_err().contains("6months"));
        assert!(load("", &[("MORTISE_AUDIT_RETENTION", "6m")]).unwrap_err().contains("6months"));
        assert!(load("audit.retention = '0'", &[]).unwrap_err().contains("leave it unset"));
    }

    #[test]
    fn errors_name_the_key_or_the_variable() {
        assert!(load("[server]\nlisen = 'x'", &[]).unwrap_err().contains("unknown field `lisen`"));
        assert!(load("", &[("MORTISE_TENANT_CONCURRENCY", "0")]).unwrap_err().contains("MORTISE_TENANT_CONCURRENCY"));
        let bare = load("", &[("MORTISE_LIMITS_MEMORY", "512")]).unwrap_err();
        assert!(bare.contains("MORTISE_LIMITS_MEMORY") && bare.contains("512 MiB"), "{bare}");
    }
}
