//! Turns a document into a manifest.
//!
//! The document is walked as plain JSON. Generators break the standard in many small ways, and one such slip must cost
//! at most its own operation.

mod body;
mod document;
mod names;
mod operation;
mod options;
mod parameters;
mod schemas;
mod security;
mod servers;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use mortise_sdk::driver::{self, Description};
use mortise_sdk::{Error, Permissions, Result};
use serde_json::Value;

use self::document::{Document, shortened, text};
use self::options::Options;
use self::schemas::Schemas;
use self::security::Security;
use self::servers::Servers;

/// Why a document, or one operation of it, cannot be used.
type Reason = String;

pub fn describe(file: &[u8], options: BTreeMap<String, String>) -> Result<Description> {
    let root: Value = driver::read(file)?;
    let description = describe_root(&root, options).map_err(|reason| Error::new("invalid_document", reason));
    // The sandbox is about to be dropped whole, which is quicker than freeing a large document piece by piece.
    if cfg!(target_arch = "wasm32") {
        std::mem::forget(root);
    }
    description
}

fn describe_root(root: &Value, options: BTreeMap<String, String>) -> Result<Description, Reason> {
    let document = Document::new(root)?;
    let options = Options::read(options)?;
    let version = Some(&root["info"]["version"]).filter(|version| version.is_number()).map(Value::to_string);
    let version = version.unwrap_or_else(|| text(&root["info"]["version"]).to_owned());
    let mut description = Description::new(&shortened(&version, 40), &shortened(text(&root["info"]["title"]), 200));

    let (operations, unreadable) = document.operations();
    if operations.is_empty() {
        let cause = unreadable.first().map(|(path, reason)| format!(". At {path}: {reason}")).unwrap_or_default();
        return Err(format!("it has no operation under `paths`{cause}"));
    }
    unreadable.iter().for_each(|(path, reason)| description.withhold(path, reason));
    let servers = Servers::new(document, &options)?;
    let security = Security::choose(document, &operations, &options, &servers)?;
    security.token_url().map(|url| servers.check_token_url(url)).transpose()?;
    let mut schemas = Schemas::new(document, operations.len());

    let (mut used_servers, mut servers_with_credentials) = (BTreeSet::new(), BTreeSet::new());
    for (operation, name) in operations.iter().zip(names::of_tools(&operations)) {
        match operation::to_tool(document, operation, &name, (&servers, &security), &mut schemas) {
            Ok((tool, plan)) => {
                description.tool(tool, &plan).map_err(|error| error.to_string())?;
                // A server that only public operations name, such as a CDN, is sent no credentials.
                let is_public = operation.own["security"].as_array().is_some_and(Vec::is_empty);
                if !(is_public && servers::own_server(operation).is_some()) {
                    servers_with_credentials.insert(plan.server.clone());
                }
                used_servers.insert(plan.server);
            }
            Err(reason) => description.withhold(&name, &format!("{} {}: {reason}", operation.method, operation.path)),
        }
    }
    let requests = used_servers.iter().map(|server| format!("{server}/**"));
    let requests = requests.chain(security.token_url().map(|url| format!("POST {}", &url[..url::Position::AfterPath])));
    description.permissions(requests.fold(Permissions::default(), |asked, requests| asked.http(&requests)));
    if let Some(connection) = security.connection(&servers_with_credentials) {
        description.connection(connection);
    }
    Ok(description)
}
