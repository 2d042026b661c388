//! A stand-in host for native unit tests. Files are the real ones, `kv` and `storage` are in memory, and
//! `sleep` returns at once.
//!
//! ```
//! use mortise_sdk::{http, testing::Host};
//!
//! Host::default().http(|_| Ok(http::Response { status: 200, headers: vec![], body: "sunny".into() })).install();
//! assert_eq!(http::Request::get("https://example.com").send().unwrap().text(), "sunny");
//! ```

use std::{cell::RefCell, collections::BTreeMap, path::Path, rc::Rc};

use serde::Serialize;
use serde_json::{Value, json};

use crate::{Dataset, Page, Result, context::Day, http, process, sql};

type Server = Rc<dyn Fn(&http::Request) -> Result<http::Response>>;
type Database = Rc<dyn Fn(&str, &[Value]) -> Result<sql::Rows>>;
type Commands = Rc<dyn Fn(&[String]) -> process::Output>;

thread_local! {
    static HOST: RefCell<Host> = RefCell::default();
}

/// What this thread's imports answer. Whatever is not set is denied.
#[derive(Default)]
pub struct Host {
    pub(crate) user: Option<crate::context::User>,
    pub(crate) settings: Option<String>,
    pub(crate) workspace: Option<String>,
    pub(crate) today: Option<Day>,
    pub(crate) answers: BTreeMap<String, String>,
    pub(crate) values: BTreeMap<String, Vec<u8>>,
    pub(crate) stored: BTreeMap<String, Vec<u8>>,
    pub(crate) staged: Vec<u8>,
    pub(crate) result_budget: Option<u64>,
    pub(crate) pages: BTreeMap<&'static str, String>,
    pub(crate) accounts: Vec<(Value, Value)>,
    pub(crate) server: Option<Server>,
    pub(crate) database: Option<(String, Database)>,
    pub(crate) commands: Option<Commands>,
}

impl Host {
    /// The connection's fields. Without them the tenant is not connected.
    ///
    /// ```
    /// use mortise_sdk::{context, serde_json::Value};
    ///
    /// assert_eq!(context::settings::<Value>().unwrap_err().code(), "not_connected");
    /// ```
    pub fn settings(self, settings: Value) -> Self {
        Self { settings: Some(settings.to_string()), ..self }
    }

    /// The folder that [`crate::context::workspace`] returns.
    pub fn workspace(self, path: impl AsRef<Path>) -> Self {
        Self { workspace: Some(path.as_ref().display().to_string()), ..self }
    }

    /// The size that [`crate::context::result_budget`] returns.
    pub fn result_budget(self, bytes: u64) -> Self {
        Self { result_budget: Some(bytes), ..self }
    }

    /// The person that [`crate::context::user`] returns.
    pub fn user(self, user: crate::context::User) -> Self {
        Self { user: Some(user), ..self }
    }

    /// The day that [`crate::context::today`] returns, for every time zone.
    pub fn today(self, day: Day) -> Self {
        Self { today: Some(day), ..self }
    }

    /// The answer to the question with this id, in MCP's JSON form.
    pub fn answer(mut self, id: &str, answer: Value) -> Self {
        self.answers.insert(id.to_owned(), answer.to_string());
        self
    }

    /// A dataset's rows, served as its only page.
    pub fn page<Row: Dataset + Serialize>(mut self, page: Page<Row>) -> Self {
        self.pages.insert(Row::ID, json!(Page { next: None, ..page }).to_string());
        self
    }

    /// One of the caller's accounts, with what [`crate::platform::run_report`] gives for it.
    pub fn account(mut self, platform: &str, account: &str, result: Result<Value>) -> Self {
        let result = match result {
            Ok(data) => json!({ "data": data, "cache": "miss" }),
            Err(error) => json!({ "error": error.code(), "message": error.message() }),
        };
        self.accounts.push((json!({ "platform": platform, "account": account }), result));
        self
    }

    /// Answers every HTTP request.
    pub fn http(self, server: impl Fn(&http::Request) -> Result<http::Response> + 'static) -> Self {
        Self { server: Some(Rc::new(server)), ..self }
    }

    /// Answers every statement, given its text and its parameters, as a database of this dialect.
    pub fn sql(self, dialect: &str, run: impl Fn(&str, &[Value]) -> Result<sql::Rows> + 'static) -> Self {
        Self { database: Some((dialect.to_owned(), Rc::new(run))), ..self }
    }

    /// Answers every command.
    pub fn commands(self, run: impl Fn(&[String]) -> process::Output + 'static) -> Self {
        Self { commands: Some(Rc::new(run)), ..self }
    }

    /// Makes this the thread's host.
    pub fn install(self) {
        HOST.set(self);
    }
}

pub(crate) fn with_host<T>(read: impl FnOnce(&mut Host) -> T) -> T {
    HOST.with_borrow_mut(read)
}
