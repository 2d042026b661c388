//! Each import, answered from this thread's [`crate::testing::Host`].

pub mod files;

use super::{bindings::mortise::plugin as real, types::Failure};
use crate::{Error, testing::with_host};

/// The failure of an import that the test did not set up.
fn not_set_up(method: &str) -> Failure {
    Error::new("denied", format!("This test's host has no `{method}`. Set it on `testing::Host`.")).into_failure()
}

pub mod context {
    pub use super::real::context::{Change, Day, Level};
    use super::*;

    pub fn tenant_id() -> String {
        "test-tenant".to_owned()
    }

    pub fn request_id() -> String {
        "test-request".to_owned()
    }

    pub fn client_capabilities() -> String {
        r#"{"elicitation":{},"sampling":{},"roots":{}}"#.to_owned()
    }

    pub fn result_budget() -> Option<u64> {
        with_host(|host| host.result_budget)
    }

    pub fn user() -> Result<String, Failure> {
        Ok(with_host(|host| serde_json::json!(host.user).to_string()))
    }

    pub fn settings() -> Result<String, Failure> {
        with_host(|host| host.settings.clone())
            .ok_or_else(|| Failure { code: "not_connected".into(), ..not_set_up("settings") })
    }

    pub fn workspace() -> Result<String, Failure> {
        with_host(|host| host.workspace.clone()).ok_or_else(|| not_set_up("workspace"))
    }

    pub fn today(_zone: &str) -> Result<Day, Failure> {
        with_host(|host| host.today.clone()).ok_or_else(|| not_set_up("today"))
    }

    pub fn log(level: Level, message: &str) {
        eprintln!("{level:?}: {message}");
    }

    pub fn progress(_done: f64, _total: Option<f64>, _message: Option<&str>) {}

    pub fn answer(id: &str) -> Option<String> {
        with_host(|host| host.answers.get(id).cloned())
    }

    pub use answer as approval;

    pub fn state() -> Option<String> {
        None
    }

    pub fn changed(_what: &Change) {}
}

pub mod kv {
    use super::*;

    pub fn get(key: &str) -> Result<Option<Vec<u8>>, Failure> {
        Ok(with_host(|host| host.values.get(key).cloned()))
    }

    pub fn set(key: &str, value: &[u8]) -> Result<(), Failure> {
        with_host(|host| host.values.insert(key.to_owned(), value.to_vec()));
        Ok(())
    }

    pub fn delete(key: &str) -> Result<(), Failure> {
        with_host(|host| host.values.remove(key));
        Ok(())
    }

    pub fn keys(prefix: &str) -> Result<Vec<String>, Failure> {
        Ok(with_host(|host| host.values.keys().filter(|key| key.starts_with(prefix)).cloned().collect()))
    }
}

pub mod storage {
    use super::*;

    pub fn get(key: &str) -> Result<Option<Vec<u8>>, Failure> {
        Ok(with_host(|host| host.stored.get(key).cloned()))
    }

    pub fn set(key: &str, value: &[u8]) -> Result<(), Failure> {
        stage(value)?;
        with_host(|host| host.stored.insert(key.to_owned(), std::mem::take(&mut host.staged)));
        Ok(())
    }

    pub fn stage(part: &[u8]) -> Result<(), Failure> {
        with_host(|host| host.staged.extend(part));
        Ok(())
    }
}

pub mod http {
    pub use super::real::http::{Request, Response};
    use super::*;

    pub fn send(request: &Request) -> Result<Response, Failure> {
        let server = with_host(|host| host.server.clone()).ok_or_else(|| not_set_up("http"))?;
        server(request).map_err(Error::into_failure)
    }
}

pub mod sql {
    use super::*;

    pub fn run(statement: &str, parameters: &str, _options: &str) -> Result<String, Failure> {
        let (_, answer) = with_host(|host| host.database.clone()).ok_or_else(|| not_set_up("sql"))?;
        let parameters: Vec<_> = serde_json::from_str(parameters).unwrap_or_default();
        answer(statement, &parameters).map(|rows| serde_json::json!(rows).to_string()).map_err(Error::into_failure)
    }

    pub fn dialect() -> Result<String, Failure> {
        let (dialect, _) = with_host(|host| host.database.clone()).ok_or_else(|| not_set_up("sql"))?;
        Ok(dialect)
    }
}

pub mod platform {
    use super::*;

    pub fn name() -> Option<String> {
        Some("test".to_owned())
    }

    pub fn supplies(dataset: &str) -> bool {
        with_host(|host| host.pages.contains_key(dataset))
    }

    pub fn fetch(dataset: &str, _query: &str, _cursor: Option<&str>) -> Result<String, Failure> {
        with_host(|host| host.pages.get(dataset).cloned()).ok_or_else(|| Error::unsupported(dataset).into_failure())
    }

    pub fn accounts(_report: &str) -> Result<String, Failure> {
        let accounts = with_host(|host| Vec::from_iter(host.accounts.iter().map(|(account, _)| account.clone())));
        Ok(serde_json::Value::from(accounts).to_string())
    }

    pub fn run_report(_report: &str, _arguments: &str, accounts: &str, _patience: u32) -> Result<String, Failure> {
        let wanted: Vec<serde_json::Value> = serde_json::from_str(accounts).unwrap_or_default();
        let result_of = |wanted| with_host(|host| Some(host.accounts.iter().find(|(it, _)| it == wanted)?.1.clone()));
        let results = wanted.iter().map(result_of).collect::<Option<serde_json::Value>>();
        results.map(|results| results.to_string()).ok_or_else(|| not_set_up("account"))
    }
}

pub mod process {
    pub use super::real::process::Output;
    use super::*;

    #[derive(Debug)]
    pub struct Child(Output);

    impl Child {
        pub fn wait(self) -> Result<Output, Failure> {
            Ok(self.0)
        }
    }

    pub fn start(command: &[String], _directory: Option<&str>) -> Result<Child, Failure> {
        let run = with_host(|host| host.commands.clone()).ok_or_else(|| not_set_up("commands"))?;
        Ok(Child(run(command)))
    }
}

pub mod os {
    use std::time::{Duration, UNIX_EPOCH};

    pub fn now() -> Duration {
        UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    pub fn sleep(_duration: Duration) {}

    pub fn env(name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    pub fn report_panics() {}
}
