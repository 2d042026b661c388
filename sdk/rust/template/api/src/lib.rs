use mortise_sdk::{Auth, Connection, Error, Field, Permissions, Result, http, plugin, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

const API: &str = "https://api.example.com";

plugin! {
    tools: [search_tickets],
    permissions: Permissions::default().http(API),
    connection: Connection::default()
        .field(Field::new("token", "An API token").secret())
        .auth(API, Auth::bearer("token"))
        .test_tool("search_tickets", json!({ "query": "test" })),
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Ticket {
    id: u32,
    title: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Found {
    #[serde(alias = "items")]
    tickets: Vec<Ticket>,
}

/// Finds support tickets.
#[tool(read_only)]
fn search_tickets(
    /// Words to look for.
    query: String,
) -> Result<Found> {
    let response = http::Request::get(format!("{API}/tickets")).query("q", query).send()?;
    match response.status {
        200 => response.json(),
        401 => Err(Error::reconnect("The API refused the token.")),
        status => Err(Error::upstream(format!("The API answered HTTP {status}."))),
    }
}

#[test]
fn gives_the_tickets_or_asks_for_a_new_token() {
    let api = |request: &http::Request| {
        let status = if request.url == "https://api.example.com/tickets?q=login" { 200 } else { 401 };
        Ok(http::Response { status, headers: vec![], body: r#"{"items": [{"id": 7, "title": "No login"}]}"#.into() })
    };
    mortise_sdk::testing::Host::default().http(api).install();

    assert_eq!(search_tickets("login".into()).unwrap().tickets[0].title, "No login");
    assert_eq!(search_tickets("other".into()).err(), Some(Error::reconnect("The API refused the token.")));
}
