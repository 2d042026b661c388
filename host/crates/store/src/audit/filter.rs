//! Which audit rows are wanted, read as people type it.

use jiff::Timestamp;
use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, AssertSqlSafe};

/// Stands for the tool of each call that named one which does not exist. No tool can have this name.
pub const UNKNOWN_TOOL: &str = "(unknown)";
/// The condition for such a call's row.
pub(super) const IS_UNKNOWN_TOOL: &str =
    r#"plugin_digest IS NULL AND event = 'mcp.tool_failed' AND metadata LIKE '%"reason":"unknown_tool"%'"#;

#[derive(Debug, Clone, Default)]
pub struct AuditFilter {
    /// A tenant's id. Here and in the next three fields, empty text lets every row through.
    pub tenant: String,
    /// A name in any letter case, in which `*` stands for any text. Or [`UNKNOWN_TOOL`].
    pub tool: String,
    /// An event, or the part before or after its dot, in any letter case. `*` stands for any text.
    pub event: String,
    /// A user's id, or their name in any letter case.
    pub user: String,
    pub since: Option<Timestamp>,
    /// Rows from this time on are left out.
    pub until: Option<Timestamp>,
}

impl AuditFilter {
    /// A statement around this filter's condition, which takes the parameters `$1` to `$7`. The caller binds any more.
    pub(super) fn query(&self, statement: impl FnOnce(&str) -> String) -> Query<'static, Any, AnyArguments> {
        let condition = format!(
            r"time >= $1 AND time < $2 AND ($3 = '' OR tenant = $3)
            AND ($4 = '' OR lower(tool) LIKE lower($4) ESCAPE '\' OR ($4 = '{UNKNOWN_TOOL}' AND {IS_UNKNOWN_TOOL}))
            AND ($5 = '' OR event LIKE $5 ESCAPE '\' OR event LIKE $5 || '.%' ESCAPE '\'
                OR event LIKE '%.' || $5 ESCAPE '\')
            AND ($6 = '' OR user_id = $6 OR user_id = $7 OR lower(user_name) = lower($6))"
        );
        let query = sqlx::query(AssertSqlSafe(statement(&condition)))
            .bind(self.since.map_or(i64::MIN, Timestamp::as_millisecond))
            .bind(self.until.map_or(i64::MAX, Timestamp::as_millisecond));
        let (user, event) = (self.user.trim(), self.event.trim().trim_end_matches('.').to_lowercase());
        let texts = [self.tenant.clone(), like(self.tool.trim()), like(&event), user.to_owned(), user.to_lowercase()];
        // PostgreSQL refuses a NUL, and the log holds none.
        texts.into_iter().fold(query, |query, text| query.bind(text.replace('\0', "\u{fffd}")))
    }

    /// As the condition in [`Self::query`], for a tool that a summary names.
    pub(super) fn takes_tool(&self, tool: &str) -> bool {
        let pattern = self.tool.trim();
        pattern.is_empty() || matches(&pattern.to_ascii_lowercase(), &tool.to_ascii_lowercase())
    }

    /// As the condition in [`Self::query`], for a user's id.
    pub(super) fn takes_user_id(&self, id: &str) -> bool {
        let user = self.user.trim();
        user.is_empty() || id == user || id == user.to_lowercase()
    }

    /// As the condition in [`Self::query`], for a user's name.
    pub(super) fn takes_user_name(&self, name: &str) -> bool {
        name.eq_ignore_ascii_case(self.user.trim())
    }
}

/// A pattern with `*` as one for `LIKE`.
fn like(pattern: &str) -> String {
    pattern.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_").replace('*', "%")
}

/// Whether all of the text fits a pattern in which `*` stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every pattern of up to four characters, against every text of up to three.
    #[test]
    fn a_pattern_means_the_same_here_and_in_sql() {
        let words = |alphabet: &str, length| {
            let longer = |words: Vec<String>| {
                let extended = words.iter().flat_map(|word| alphabet.chars().map(move |next| format!("{word}{next}")));
                Vec::from_iter(extended.chain([String::new()]))
            };
            (0..length).fold(vec![String::new()], |words, _| longer(words))
        };
        let sqlite = rusqlite::Connection::open_in_memory().unwrap();
        let (mut select, texts) = (sqlite.prepare(r"SELECT ?1 LIKE ?2 ESCAPE '\'").unwrap(), words(r"a_\", 3));
        for pattern in words(r"a_%\*", 4) {
            for text in &texts {
                let in_sql: bool = select.query_row([text, &like(&pattern)], |row| row.get(0)).unwrap();
                assert_eq!(matches(&pattern, text), in_sql, "{pattern} on {text}");
            }
        }
    }
}
