//! Changes a grant file, and keeps the operator's comments and layout.

use std::path::Path;

use anyhow::{Context, Result};
use home::{StagedFile, read_text};
use model::GrantFile;
use toml_edit::{DocumentMut, Item, Table, TableLike};

/// An absent file grants nothing.
pub fn read_grant(file: &Path) -> Result<GrantFile> {
    GrantFile::parse(&read_text(file)?.unwrap_or_default()).with_context(|| format!("{} is not valid", file.display()))
}

/// Readies the text that makes a grant file say `grant`. The caller holds the plugins directory's lock.
pub fn stage_grant(file: &Path, grant: &GrantFile) -> Result<StagedFile> {
    let text = rewritten(&read_text(file)?.unwrap_or_default(), &read_grant(file)?, grant)?;
    // Writing to what a link leads to keeps the link.
    StagedFile::new(&file.canonicalize().unwrap_or_else(|_| file.to_owned()), text.as_bytes(), 0o644)
}

pub(super) fn rewritten(text: &str, before: &GrantFile, after: &GrantFile) -> Result<String> {
    let as_document = |grant| anyhow::Ok(toml::to_string(grant)?.parse::<DocumentMut>()?);
    let mut document: DocumentMut = text.parse()?;
    apply_difference(document.as_table_mut(), as_document(before)?.as_table(), as_document(after)?.as_table());
    Ok(document.to_string())
}

fn apply_difference(written: &mut dyn TableLike, before: &Table, after: &Table) {
    before.iter().filter(|(key, _)| !after.contains_key(key)).for_each(|(key, _)| _ = written.remove(key));
    for (key, new) in after {
        let (old, slot) = (before.get(key), written.entry(key).or_insert(Item::None));
        match (new, slot.as_table_like_mut()) {
            (Item::Table(new), Some(table)) => {
                apply_difference(table, old.and_then(Item::as_table).unwrap_or(&Table::new()), new)
            }
            _ if old.is_some_and(|old| old.to_string() == new.to_string()) => {}
            (Item::Table(new), None) => {
                let mut table = Table::new();
                table.set_implicit(true);
                apply_difference(&mut table, &Table::new(), new);
                *slot = Item::Table(table);
            }
            _ => {
                let comments = slot.as_value().map(|value| value.decor().clone());
                *slot = new.clone();
                slot.as_value_mut()
                    .zip(comments)
                    .into_iter()
                    .for_each(|(value, comments)| *value.decor_mut() = comments);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRANTS: [&str; 6] = [
        "",
        "needs_approval = ['a']\n[ttl]\na = '60s'",
        "allow = { env = ['A'], http = ['a.example'] }",
        "allow.workspace = 'read'\nallow.folders.a = { path = '/a', access = 'read' }",
        "[allow.folders.b]\npath = '/b'\naccess = 'write'\n[limits]\nmemory = '1048576 B'",
        "\u{feff}[allow]\r\nenv = ['B'] # why\r\n",
    ];

    #[test]
    fn any_grant_becomes_any_other() {
        for (from, to) in GRANTS.into_iter().flat_map(|from| GRANTS.map(|to| (from, to))) {
            let (before, after) = (GrantFile::parse(from).unwrap(), GrantFile::parse(to).unwrap());
            let text = rewritten(from, &before, &after).unwrap();
            assert_eq!(GrantFile::parse(&text).unwrap(), after, "{text}");
        }
    }

    #[test]
    fn comments_and_untouched_values_stay_as_written() {
        let text = "# Reviewed.\n[allow]\n# For billing.\nenv = ['A'] # only A\nhttp = [ 'a.example' ]\n";
        let before = GrantFile::parse(text).unwrap();
        let mut after = before.clone();
        after.allow.insert(model::Permission::Env("B".to_owned()));
        assert_eq!(rewritten(text, &before, &after).unwrap(), text.replace("['A']", r#"["A", "B"]"#));
    }
}
