//! SQL on the tenant's database. The host holds the URL and the password.
//!
//! Ask for it with [`Permissions::read_sql`](crate::Permissions::read_sql) or
//! [`write_sql`](crate::Permissions::write_sql).
//!
//! ```
//! use mortise_sdk::serde_json::json;
//! use mortise_sdk::sql::{Rows, Statement};
//! use mortise_sdk::testing::Host;
//!
//! let answer = Rows { columns: vec!["name".into()], rows: vec![vec![json!("Ada")]], ..Rows::default() };
//! Host::default().sql("postgresql", move |_, _| Ok(answer.clone())).install();
//!
//! let found = Statement::new("select name from customers where id = $1").bind(7).run().unwrap();
//! assert_eq!(found.decode::<(String,)>().unwrap(), [("Ada".to_owned(),)]);
//! ```

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Error, Result, sys};

/// One statement, which runs as a transaction of its own.
#[derive(Debug, Clone)]
pub struct Statement {
    text: String,
    parameters: Vec<Value>,
    options: Map<String, Value>,
}

/// A statement's result. Decimals, times, bytes as base64, and integers past 2^53 are strings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rows {
    /// The columns' names, which may repeat.
    pub columns: Vec<String>,
    /// Each row's values, in the order of the columns.
    pub rows: Vec<Vec<Value>>,
    /// Whether rows were left out.
    pub truncated: bool,
    /// How many rows a write matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows_affected: Option<u64>,
    /// The id that MySQL gave a new row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_insert_id: Option<Value>,
}

/// The dialect of the tenant's database: `postgresql`, `mysql` or `sqlite`. MariaDB counts as `mysql`.
pub fn dialect() -> Result<String> {
    sys::sql::dialect().map_err(Error::from_host)
}

/// Bytes as a parameter.
pub fn bytes(bytes: impl AsRef<[u8]>) -> Value {
    json!({ "base64": BASE64_STANDARD.encode(bytes) })
}

/// A decimal as a parameter, such as `-12.50`. As a string, MySQL would compute with it as a float.
pub fn decimal(digits: &str) -> Value {
    json!({ "decimal": digits })
}

impl Statement {
    /// A query. Write `$1`, `$2` and so on for its parameters, and never put a caller's text into it.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), parameters: Vec::new(), options: Map::new() }
    }

    /// Adds the next parameter. Give a time or JSON as a string, a decimal by [`decimal`], and bytes by [`bytes`].
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.parameters.push(value.into());
        self
    }

    /// Lets it change data. The tool must not be read-only.
    pub fn write(self) -> Self {
        self.with("write", true)
    }

    /// Cuts the result after this many rows. The default is 1,000.
    pub fn max_rows(self, rows: u32) -> Self {
        self.with("maxRows", rows)
    }

    /// Cuts the result so that its JSON has no more bytes than this.
    pub fn max_bytes(self, bytes: u64) -> Self {
        self.with("maxBytes", bytes)
    }

    /// Runs it, and waits for the result.
    pub fn run(&self) -> Result<Rows> {
        Ok(serde_json::from_str(&self.run_to_json()?)?)
    }

    /// Runs it, and gives the result as the host wrote it.
    pub fn run_to_json(&self) -> Result<String> {
        let (parameters, options) = (serde_json::to_string(&self.parameters)?, serde_json::to_string(&self.options)?);
        sys::sql::run(&self.text, &parameters, &options).map_err(Error::from_host)
    }

    /// Has the database check it, without running it.
    pub fn prepare(self) -> Result<()> {
        self.with("prepareOnly", true).run_to_json().map(drop)
    }

    fn with(mut self, option: &str, value: impl Into<Value>) -> Self {
        self.options.insert(option.to_owned(), value.into());
        self
    }
}

impl Rows {
    /// Each row as a tuple, or as a struct whose fields are in the order of the columns.
    pub fn decode<Row: DeserializeOwned>(self) -> Result<Vec<Row>> {
        self.rows.into_iter().map(|row| Ok(serde_json::from_value(row.into())?)).collect()
    }
}
