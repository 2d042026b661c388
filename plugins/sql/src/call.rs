//! Runs a tool from its plan.

use mortise_sdk::context::{self, Level};
use mortise_sdk::driver::Arguments;
use mortise_sdk::sql::Statement;
use mortise_sdk::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::parameter::Binding;
use crate::{account, schema};

/// The size of a result for a caller that has no budget.
const DEFAULT_BUDGET: u64 = 1 << 20;
/// The most that a budget counts for. The host takes no result of over a million values, and each is two bytes at least.
const LARGEST_BUDGET: u64 = 2_000_000;
/// Room for the note on a result that was cut.
const NOTE_BYTES: u64 = 200;
/// The errors by which MySQL and MariaDB say that an account lacks a privilege.
const LACKS_PRIVILEGE: [u64; 4] = [1044, 1142, 1143, 1370];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Plan {
    Named(NamedQuery),
    Schema,
    Query {
        max_rows: u32,
    },
    /// The connection's test, which is no tool.
    Test {
        trials: Vec<Trial>,
        has_query: bool,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NamedQuery {
    pub statement: String,
    pub parameters: Vec<Binding>,
    pub writes: bool,
    pub max_rows: u32,
}

/// What it takes to prepare a named query.
#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub name: String,
    pub statement: String,
    pub parameters: usize,
    pub writes: bool,
}

pub fn call(plan: Plan, arguments: Arguments) -> Result<Value> {
    let text = |name: &str| arguments.get(name).and_then(Value::as_str).unwrap_or_default();
    let budget = context::result_budget().unwrap_or(DEFAULT_BUDGET).min(LARGEST_BUDGET);
    match plan {
        Plan::Named(NamedQuery { statement, parameters, writes, max_rows }) => {
            let mut statement = new_statement(statement, writes);
            for parameter in &parameters {
                statement = statement.bind(parameter.value(arguments.get(&parameter.name))?);
            }
            let advice = if writes { "All of the write took effect." } else { "Narrow the arguments to see the rest." };
            run(statement, max_rows, budget, advice)
        }
        Plan::Schema => schema::page(text("name"), text("cursor"), budget as usize),
        Plan::Query { max_rows } => {
            account::require_read_only()?;
            let advice = "Select less, or use ORDER BY with LIMIT and OFFSET to see the rest.";
            run(Statement::new(text("sql")), max_rows, budget, advice)
        }
        Plan::Test { trials, has_query } => test(trials, has_query).map(|()| Value::Null),
    }
}

fn new_statement(text: String, writes: bool) -> Statement {
    if writes { Statement::new(text).write() } else { Statement::new(text) }
}

fn run(statement: Statement, max_rows: u32, budget: u64, advice: &str) -> Result<Value> {
    let json = statement.max_rows(max_rows).max_bytes(budget.saturating_sub(NOTE_BYTES)).run_to_json()?;
    let mut result: Value = serde_json::from_str(&json)?;
    if result["truncated"] == true {
        let cut = match result["rows"].as_array().map_or(0, Vec::len) {
            0 => "The first row alone is too large for a result.".to_owned(),
            rows if rows == max_rows as usize => format!("The result was cut at its limit of {rows} rows."),
            rows => format!("The result was cut for its size, after {rows} rows."),
        };
        result["note"] = json!(format!("{cut} {advice}"));
    }
    Ok(result)
}

/// Has the database prepare every query, and names each that it refuses.
///
/// An account that cannot write passes with a warning, and so does one that `query` refuses. A file that has both kinds
/// of tool needs both kinds of account, as two connections.
fn test(trials: Vec<Trial>, has_query: bool) -> Result<()> {
    Statement::new("select 1").run()?;
    let mut faults = Vec::new();
    for Trial { name, statement, parameters, writes } in trials {
        let statement =
            (0..parameters).fold(new_statement(statement, writes), |statement, _| statement.bind(Value::Null));
        match statement.prepare() {
            Ok(()) => {}
            Err(error) if writes && lacks_privilege(&error) => {
                context::log(Level::Warning, format!("This account cannot run {name}. {error}"));
            }
            Err(error) if error.code() == "sql" => faults.push(format!("The query {name} is wrong. {error}")),
            Err(error) => return Err(error),
        }
    }
    if !faults.is_empty() {
        return Err(Error::new("sql", faults.join(" ")));
    }
    if has_query && let Err(refusal) = account::require_read_only() {
        context::log(Level::Warning, refusal.message());
    }
    Ok(())
}

fn lacks_privilege(error: &Error) -> bool {
    error.detail("errorNumber").and_then(Value::as_u64).is_some_and(|number| LACKS_PRIVILEGE.contains(&number))
}
