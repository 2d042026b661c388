//! The ad accounts that a new login can see, by itself or through manager accounts.

use std::collections::BTreeMap;

use mortise_ads::adapter::{every_page, json, send, settings};
use mortise_sdk::http::Request;
use mortise_sdk::{LoginAccount, LoginAccountQuery, Page, Result};
use serde::Deserialize;

use crate::api::{Api, DEFAULT_VERSION, ORIGIN};
use crate::errors::fault;

/// An account that is no manager has only itself as a client.
const CLIENTS: &str = "SELECT customer_client.id, customer_client.descriptive_name FROM customer_client \
                       WHERE customer_client.manager = FALSE AND customer_client.status = 'ENABLED'";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Accessible {
    #[serde(default)]
    resource_names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    customer_client: Client,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Client {
    id: String,
    #[serde(default)]
    descriptive_name: String,
}

pub fn accounts(_: LoginAccountQuery, _: Option<String>) -> Result<Page<LoginAccount>> {
    let version = settings::connected_version(DEFAULT_VERSION)?;
    let login = Api { customer: "any account".to_owned(), manager: None, version: version.clone() };
    let request = Request::get(format!("{ORIGIN}/{version}/customers:listAccessibleCustomers"));
    let accessible: Accessible =
        send(&request, |response| if response.status == 200 { json(response) } else { Err(fault(&login, response)) })?;

    let (mut found, mut page) = (BTreeMap::new(), Page::new(Vec::new()));
    for name in &accessible.resource_names {
        let top = settings::id("customer_id", name.trim_start_matches("customers/"))?;
        let api = Api { customer: top.clone(), manager: Some(top.clone()), version: version.clone() };
        // Google lists closed accounts too, and then refuses to say anything about them.
        let clients = every_page(|token| api.search_for::<Row>(CLIENTS, token));
        let clients =
            clients.inspect_err(|error| page.notes.push(format!("Account {top} is left out. {}", error.message())));
        for Row { customer_client: Client { id, descriptive_name } } in clients.into_iter().flat_map(|page| page.rows) {
            let account = LoginAccount::new(descriptive_name).field("customer_id", &id);
            // A login's own way to an account is better than one through a manager.
            if id == top {
                found.insert(id, account);
            } else {
                found.entry(id).or_insert(account.field("login_customer_id", &top));
            }
        }
    }
    page.rows.extend(found.into_values());
    Ok(page)
}
