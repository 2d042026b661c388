//! Runs a statement on a SQLite file. The file is opened for that one statement, so nothing is left for the next.
//!
//! SQLite runs within the host. So here the host also does what a server's privileges and limits would do.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use home::Home;
use model::{Code, Failure};
use rusqlite::config::DbConfig;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use rusqlite::{Batch, Connection, ErrorCode, OpenFlags};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result, database_said, mixed_placeholders, not_a_query, wrong_parameter_count};
use crate::exact_json::is_exact_number;
use crate::rows::{Changes, Rows};
use crate::sql_text::placeholder_number;
use crate::statement::{Bounds, Parameter, Statement};

const IS_HOSTS_OWN: &str = "is one of Mortise's own files, or is in its home, so no plugin may use it";
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// The steps of a statement between two looks at whether its caller has gone.
const STEPS_BETWEEN_CHECKS: i32 = 100;
/// One match cannot be interrupted, and takes longer with the square of its pattern's length.
const MAX_LIKE_PATTERN: i32 = 1000;
/// The pragmas that describe tables, and those that SQLite's search indexes read. Others reach the whole process.
const DESCRIBING_PRAGMAS: [&str; 7] =
    ["table_list", "table_info", "table_xinfo", "index_list", "index_info", "index_xinfo", "foreign_key_list"];
const READABLE_PRAGMAS: [&str; 2] = ["data_version", "page_size"];
/// The instructions that can leave a long value in a register.
const VALUE_MAKERS: [&str; 9] =
    ["Column", "VColumn", "Function", "PureFunc", "Concat", "Copy", "AggStep", "MakeRecord", "Variable"];

/// Dropping the future interrupts the statement. `turn` is held until that has ended.
pub async fn run(
    home: Arc<Home>,
    file: PathBuf,
    statement: Statement,
    bounds: Bounds,
    turn: OwnedSemaphorePermit,
) -> Result<String> {
    let cancel = CancellationToken::new();
    let _cancel_if_dropped = cancel.clone().drop_guard();
    let work = move || {
        let (_turn, database) = (turn, open(&home, &file, &statement, &bounds, cancel.clone())?);
        if statement.changes_data() {
            database.execute_batch("BEGIN IMMEDIATE")?;
        }
        let result = execute(&database, &statement, &bounds)?;
        // Closing the file rolls back what was not committed.
        if statement.changes_data() && !cancel.is_cancelled() {
            database.execute_batch("COMMIT")?;
        }
        Ok(result)
    };
    let ended = tokio::task::spawn_blocking(work).await;
    ended.map_err(|cause| Failure::internal(Code::Internal, "The statement could not be run", cause))?
}

/// The file's path without links. The error is a phrase that follows the file's name.
///
/// It opens nothing, since closing any descriptor of the host's own database would drop the host's locks on it.
pub fn real_path(home: &Home, file: &Path) -> Result<PathBuf, &'static str> {
    let found = file.canonicalize().and_then(|real| Ok((real.metadata()?, real)));
    let (found, real) = found.ok().filter(|(found, _)| found.is_file()).ok_or("is not a file that can be read")?;
    let is_linked_to = |suffix: &&str| {
        let own = Path::new(&format!("{}{suffix}", home.database_file().display())).metadata();
        own.is_ok_and(|own| (own.dev(), own.ino()) == (found.dev(), found.ino()))
    };
    let is_in_home = home.root.canonicalize().is_ok_and(|root| real.starts_with(root));
    if is_in_home || ["", "-wal", "-shm"].iter().any(is_linked_to) { Err(IS_HOSTS_OWN) } else { Ok(real) }
}

fn open(
    home: &Home,
    file: &Path,
    statement: &Statement,
    bounds: &Bounds,
    cancel: CancellationToken,
) -> Result<Connection> {
    let unusable = |fault: &str| Failure::new(Code::Reconnect, format!("The connection's SQLite file {fault}."));
    let access =
        if statement.changes_data() { OpenFlags::SQLITE_OPEN_READ_WRITE } else { OpenFlags::SQLITE_OPEN_READ_ONLY };
    let flags = access | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    // The library's error is dropped, since it names the file.
    let database = Connection::open_with_flags(real_path(home, file).map_err(unusable)?, flags);
    let mut database = database.map_err(|_| unusable("cannot be opened"))?;
    database.busy_timeout(LOCK_WAIT.min(bounds.time_left()))?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    // Otherwise a misspelt column in double quotes is taken for a string.
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    database.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    database.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_LIKE_PATTERN)?;
    database.authorizer(Some(authorize))?;
    database.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || cancel.is_cancelled()))?;
    // A backup holds the same as the host's database, wherever it is kept.
    if database.column_exists(None, "logins", "sealed")? && database.column_exists(None, "connections", "login_id")? {
        return Err(unusable(IS_HOSTS_OWN).into());
    }
    Ok(database)
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    let is_allowed = match context.action {
        AuthAction::Attach { .. } | AuthAction::Detach { .. } => false,
        AuthAction::Pragma { pragma_name, pragma_value } => {
            DESCRIBING_PRAGMAS.contains(&pragma_name)
                || READABLE_PRAGMAS.contains(&pragma_name) && pragma_value.is_none()
        }
        _ => true,
    };
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}

fn execute(database: &Connection, statement: &Statement, bounds: &Bounds) -> Result<String> {
    let mut batch = Batch::new(database, &statement.text);
    let mut prepared = batch.next()?.ok_or_else(not_a_query)?;
    if !matches!(batch.next(), Ok(None)) {
        return Err(Failure::new(Code::Sql, "The text holds more than one statement.").into());
    }
    if !statement.writes && !prepared.readonly() {
        return Err(not_a_query().into());
    }
    bind(&mut prepared, &statement.parameters)?;
    let width = prepared.column_count();
    let mut rows = Rows::new(&Vec::from_iter(prepared.column_names()), bounds);
    if statement.is_prepare_only {
        return Ok(rows.finish(None));
    }
    limit_values(database, &statement.text, bounds)?;
    let (mut found, mut has_rows) = (prepared.raw_query(), false);
    // A write runs to its end, however few of its rows are kept.
    while statement.writes || !rows.is_cut() {
        let row = match found.next() {
            Ok(Some(row)) => row,
            Ok(None) => break,
            // As on a server, a row that is too large ends a query's result, and the rows before it stand.
            Err(error) if has_rows && !statement.writes && error.sqlite_error_code() == Some(ErrorCode::TooBig) => {
                rows.cut();
                break;
            }
            Err(error) => return Err(error.into()),
        };
        has_rows = true;
        rows.push(width, |index, output| {
            match row.get_ref_unwrap(index) {
                ValueRef::Null => output.null(),
                ValueRef::Integer(integer) => output.integer(integer.into()),
                ValueRef::Real(float) => output.float(float),
                ValueRef::Text(text) => output.text(text),
                ValueRef::Blob(bytes) => output.bytes(bytes),
            }
            Ok(())
        })?;
    }
    Ok(rows.finish(statement.writes.then(|| Changes { rows: database.changes(), last_insert_id: None })))
}

/// SQLite takes `$2` for a name, and numbers names as it meets them. Here it means the second parameter.
fn bind(prepared: &mut rusqlite::Statement<'_>, parameters: &[Parameter]) -> Result<()> {
    let indexes = 1..=prepared.parameter_count();
    let written = indexes.clone().filter_map(|index| prepared.parameter_name(index).and_then(placeholder_number));
    let numbers = match Vec::from_iter(written) {
        written if written.is_empty() => Vec::from_iter(indexes),
        written if written.len() == prepared.parameter_count() => written,
        _ => return Err(mixed_placeholders().into()),
    };
    let needed = numbers.iter().max().copied().unwrap_or(0);
    if needed != parameters.len() {
        return Err(wrong_parameter_count(needed, parameters.len()).into());
    }
    for (index, number) in (1_usize..).zip(numbers) {
        let value = match &parameters[number - 1] {
            Parameter::Null => ToSqlOutput::Owned(Value::Null),
            Parameter::Boolean(value) => (*value).into(),
            // SQLite has no decimals. One that its numbers cannot hold stays text, so that it keeps its digits.
            Parameter::Number(text) | Parameter::Decimal(text) => match (text.parse::<i64>(), text.parse::<f64>()) {
                (Ok(integer), _) => integer.into(),
                (_, Ok(float)) if is_exact_number(text) => float.into(),
                _ => text.as_str().into(),
            },
            Parameter::Text(text) | Parameter::Array { json: text, .. } => text.as_str().into(),
            Parameter::Bytes(bytes) => bytes.as_slice().into(),
        };
        prepared.raw_bind_parameter(index, value)?;
    }
    Ok(())
}

/// Shares the call's memory among the values that the statement can hold at once. SQLite has only a limit on the length
/// of each, and one on the whole process, which the host's own database would feel.
fn limit_values(database: &Connection, text: &str, bounds: &Bounds) -> Result<()> {
    let mut program = database.prepare(&format!("EXPLAIN {text}"))?;
    let (mut instructions, mut values) = (program.raw_query(), 1);
    while let Some(instruction) = instructions.next()? {
        let name: String = instruction.get("opcode")?;
        let further_copies = if name == "Copy" { instruction.get::<_, u32>("p3")? as usize } else { 0 };
        values += usize::from(VALUE_MAKERS.contains(&name.as_str())) + further_copies;
    }
    let longest = bounds.longest_value.min(bounds.memory / values);
    database.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest.try_into().unwrap_or(i32::MAX))?;
    Ok(())
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let said = match &error {
            rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
            _ => error.to_string(),
        };
        Self::Refused(match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => database_said(Code::Reconnect, &said),
            Some(ErrorCode::TooBig) => Failure::new(
                Code::ResponseLimit,
                "A value is too long for SQLite to work with here. Its operator can raise `limits.response` and `limits.memory`.",
            ),
            _ => database_said(Code::Sql, &said),
        })
    }
}
