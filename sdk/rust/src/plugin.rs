//! The list of what a plugin offers, and the exports that dispatch to it.

use std::collections::BTreeMap;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    Connection, Dataset, Error, Limits, Page, Permissions, Prompt, Reply, Resource, Result, Tool, ask,
    driver::Driver,
    manifest::push,
    sys::{self, bindings::exports::mortise::plugin as exports, types::Failure},
};

/// Lists what the plugin offers and asks for. Use it once; every key is optional.
///
/// | key | value |
/// |---|---|
/// | `tools`, `prompts`, `resources` | `[names]` of functions with the matching attribute |
/// | `account_reports` | `[names]` of reports that only [`platform::run_report`](crate::platform::run_report) runs |
/// | `datasets` | `[names]` of functions `fn(query: Q, cursor: Option<String>) -> Result<Page<Row>>` |
/// | `completions` | a function `fn(Completion) -> Result<Vec<String>>` |
/// | `driver` | a [`Driver`](crate::driver::Driver) |
/// | `permissions`, `limits`, `connection` | a [`Permissions`], [`Limits`] or [`Connection`] |
/// | `optional_permissions` | more [`Permissions`], which the operator grants only by name |
///
/// The plugin's name, version and description are the crate's.
#[macro_export]
macro_rules! plugin {
    (@add $plugin:expr;) => { $plugin };
    (@add $plugin:expr; datasets: [$($fetch:expr),* $(,)?] $(, $($rest:tt)*)?) => {
        $crate::plugin!(@add $plugin $(.dataset($fetch))*; $($($rest)*)?)
    };
    (@add $plugin:expr; $key:ident: [$($offer:ty),* $(,)?] $(, $($rest:tt)*)?) => {
        $crate::plugin!(@add $plugin $(.$key::<$offer>())*; $($($rest)*)?)
    };
    (@add $plugin:expr; $key:ident: $value:expr $(, $($rest:tt)*)?) => {
        $crate::plugin!(@add $plugin.$key(|| $value); $($($rest)*)?)
    };
    ($($entries:tt)*) => {
        #[doc(hidden)]
        pub struct MortisePlugin;

        impl From<MortisePlugin> for $crate::Plugin {
            fn from(_: MortisePlugin) -> Self {
                $crate::plugin!(
                    @add Self::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"));
                    $($entries)*
                )
            }
        }

        impl Default for MortisePlugin {
            fn default() -> Self {
                Self
            }
        }

        #[cfg(target_arch = "wasm32")]
        $crate::sys::bindings::export_plugin!(MortisePlugin);
    };
}

/// A client's request for suggestions.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Completion {
    /// The prompt's name, or the resource's URI template.
    pub of: String,
    /// The argument or variable being typed.
    pub argument: String,
    /// What has been typed so far.
    pub typed: String,
    /// The arguments already filled in.
    pub others: BTreeMap<String, String>,
}

/// A tool, a prompt or a resource. The attributes implement this for the type that they add beside a function.
#[doc(hidden)]
pub trait Offer<Kind> {
    const NAME: &'static str;
    fn describe() -> Kind;
    fn run(arguments: &str) -> Result<Reply>;
}

type Fetch = Box<dyn Fn(&str, Option<String>) -> Result<String>>;
type Complete = fn(Completion) -> Result<Vec<String>>;

/// All that `plugin!` lists. It is built for every call, so it holds only function pointers, and schemas are generated
/// only when `describe` runs.
#[derive(Default)]
#[doc(hidden)]
pub struct Plugin {
    /// The crate's name, version and description.
    about: [&'static str; 3],
    tools: Vec<Handler>,
    account_reports: Vec<Handler>,
    prompts: Vec<Handler>,
    resources: Vec<Handler>,
    datasets: Vec<(&'static str, Fetch)>,
    complete: Option<Complete>,
    driver: Option<fn() -> Driver>,
    permissions: Option<fn() -> Permissions>,
    optional_permissions: Option<fn() -> Permissions>,
    limits: Option<fn() -> Limits>,
    connection: Option<fn() -> Connection>,
}

/// One tool, prompt or resource.
struct Handler {
    name: &'static str,
    describe: fn() -> Value,
    run: fn(&str) -> Result<Reply>,
}

#[doc(hidden)]
impl Plugin {
    pub fn new(name: &'static str, version: &'static str, description: &'static str) -> Self {
        sys::os::report_panics();
        Self { about: [name, version, description], ..Self::default() }
    }

    pub fn tools<T: Offer<Tool>>(mut self) -> Self {
        self.tools.push(Handler { name: T::NAME, describe: || T::describe().0, run: T::run });
        self
    }

    pub fn account_reports<T: Offer<Tool>>(mut self) -> Self {
        self.account_reports.push(Handler { name: T::NAME, describe: || T::describe().0, run: T::run });
        self
    }

    pub fn prompts<T: Offer<Prompt>>(mut self) -> Self {
        self.prompts.push(Handler { name: T::NAME, describe: || T::describe().0, run: T::run });
        self
    }

    pub fn resources<T: Offer<Resource>>(mut self) -> Self {
        self.resources.push(Handler { name: T::NAME, describe: || T::describe().0, run: T::run });
        self
    }

    pub fn dataset<Query: DeserializeOwned, Row: Dataset + Serialize>(
        mut self,
        fetch: impl Fn(Query, Option<String>) -> Result<Page<Row>> + 'static,
    ) -> Self {
        let fetch = move |query: &str, cursor| {
            let query = serde_json::from_str(query)
                .map_err(|error| Error::invalid_arguments(format!("bad query for {}: {error}", Row::ID)))?;
            Ok(serde_json::to_string(&fetch(query, cursor)?)?)
        };
        self.datasets.push((Row::ID, Box::new(fetch)));
        self
    }

    pub fn completions(self, complete: fn() -> Complete) -> Self {
        Self { complete: Some(complete()), ..self }
    }

    pub fn driver(self, driver: fn() -> Driver) -> Self {
        Self { driver: Some(driver), ..self }
    }

    pub fn permissions(self, permissions: fn() -> Permissions) -> Self {
        Self { permissions: Some(permissions), ..self }
    }

    pub fn optional_permissions(self, permissions: fn() -> Permissions) -> Self {
        Self { optional_permissions: Some(permissions), ..self }
    }

    pub fn limits(self, limits: fn() -> Limits) -> Self {
        Self { limits: Some(limits), ..self }
    }

    pub fn connection(self, connection: fn() -> Connection) -> Self {
        Self { connection: Some(connection), ..self }
    }

    pub fn manifest(&self) -> Value {
        let [name, version, description] = self.about;
        let mut manifest = json!({ "name": name, "version": version, "description": description });
        self.tools.iter().for_each(|tool| push(&mut manifest, "tools", (tool.describe)()));
        self.account_reports.iter().for_each(|report| push(&mut manifest, "accountReports", (report.describe)()));
        self.prompts.iter().for_each(|prompt| push(&mut manifest, "prompts", (prompt.describe)()));
        for resource in self.resources.iter().map(|resource| (resource.describe)()) {
            let list = if resource.get("uriTemplate").is_some() { "resourceTemplates" } else { "resources" };
            push(&mut manifest, list, resource);
        }
        self.datasets.iter().for_each(|(id, _)| push(&mut manifest, "datasets", json!({ "id": id })));
        let sections = [
            ("driver", self.driver.map(|_| true.into())),
            ("permissions", self.permissions.map(|permissions| permissions().0)),
            ("optionalPermissions", self.optional_permissions.map(|permissions| permissions().0)),
            ("limits", self.limits.map(|limits| limits().0)),
            ("connection", self.connection.map(|connection| connection().0)),
        ];
        for (key, section) in sections {
            if let Some(section) = section {
                manifest[key] = section;
            }
        }
        manifest
    }
}

fn dispatch(handlers: &[Handler], name: &str, arguments: &str) -> Result<Reply, Failure> {
    let handler = handlers.iter().find(|handler| handler.name == name);
    let handler = handler.ok_or_else(|| Error::not_found(format!("This plugin has no `{name}`.")).into_failure())?;
    (handler.run)(arguments).or_else(question_or_failure)
}

fn question_or_failure(error: Error) -> Result<Reply, Failure> {
    ask::take_request(&error).map(Reply::NeedsInput).ok_or_else(|| error.into_failure())
}

fn driver_of(plugin: Plugin) -> Result<Driver, Failure> {
    plugin.driver.map(|driver| driver()).ok_or_else(|| Error::unsupported("This plugin is no driver.").into_failure())
}

impl<P: Default + Into<Plugin>> exports::driver::Guest for P {
    fn describe(document: Vec<u8>, options: String) -> Result<String, Failure> {
        let description = (driver_of(P::default().into())?.describe)(&document, &options);
        description.map(|description| description.into_json().to_string()).map_err(Error::into_failure)
    }

    fn call(plan: String, arguments: String) -> Result<Reply, Failure> {
        (driver_of(P::default().into())?.call)(&plan, &arguments).or_else(question_or_failure)
    }
}

impl<P: Default + Into<Plugin>> exports::manifest::Guest for P {
    fn describe() -> String {
        P::default().into().manifest().to_string()
    }
}

impl<P: Default + Into<Plugin>> exports::tools::Guest for P {
    fn call(name: String, arguments: String) -> Result<Reply, Failure> {
        let Plugin { mut tools, account_reports, .. } = P::default().into();
        tools.extend(account_reports);
        dispatch(&tools, &name, &arguments)
    }
}

impl<P: Default + Into<Plugin>> exports::prompts::Guest for P {
    fn get(name: String, arguments: String) -> Result<Reply, Failure> {
        dispatch(&P::default().into().prompts, &name, &arguments)
    }
}

impl<P: Default + Into<Plugin>> exports::resources::Guest for P {
    fn read(name: String, _uri: String, variables: String) -> Result<Reply, Failure> {
        dispatch(&P::default().into().resources, &name, &variables)
    }
}

impl<P: Default + Into<Plugin>> exports::completions::Guest for P {
    fn complete(request: String) -> Result<Vec<String>, Failure> {
        let Some(complete) = P::default().into().complete else { return Ok(Vec::new()) };
        let mut request: Value = serde_json::from_str(&request).unwrap_or_default();
        let text = |pointer| request.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let completion = Completion {
            of: text("/ref/name").or(text("/ref/uri")).unwrap_or_default(),
            argument: text("/argument/name").unwrap_or_default(),
            typed: text("/argument/value").unwrap_or_default(),
            others: serde_json::from_value(request["context"]["arguments"].take()).unwrap_or_default(),
        };
        complete(completion).map_err(Error::into_failure)
    }
}

impl<P: Default + Into<Plugin>> exports::adapter::Guest for P {
    fn fetch(dataset: String, query: String, cursor: Option<String>) -> Result<String, Failure> {
        let page = match P::default().into().datasets.iter().find(|(id, _)| *id == dataset) {
            Some((_, fetch)) => fetch(&query, cursor),
            None => Err(Error::unsupported(format!("This adapter has no `{dataset}`."))),
        };
        page.map_err(Error::into_failure)
    }
}
