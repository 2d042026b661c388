//! Keys and `stdio` sessions that search in place of a long list.

use mortise_tests::{Home, Postgres, assert_contains, eventually};
use serde_json::{Value, json};

use super::{Api, home, shop};

const OWN: [&str; 3] = ["search_tools", "call_read_tool", "call_tool"];

fn names(found: &Value) -> Vec<&str> {
    found["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_key_finds_and_calls_only_what_it_may_and_the_row_has_the_inner_name() {
    let (home, api) = (home().await, Api::start().await);
    home.write_grant("shop", "always_listed = ['list*']\nneeds_approval = ['addOrder']");
    api.add(&home, "shop", &api.document(shop()), &[]).await;
    let server = home.serve().await;
    let client = server.client(&home.run(&["key", "create", "default", "--search", "--tools", "shop_*Order*"]).await);
    assert_eq!(client.tools().await, [&OWN[..], &["shop_listOrders"]].concat());
    assert_eq!(client.tool("call_read_tool").await["annotations"]["readOnlyHint"], true);
    assert_eq!(client.tool("call_tool").await["annotations"]["readOnlyHint"], false);

    let search = async |query: &str| client.call("search_tools", json!({ "query": query, "limit": 2 })).await.value();
    let found = search("cancelling orders").await;
    assert_eq!((names(&found).len(), names(&found)[0]), (2, "shop_dropOrder"));
    assert_eq!(
        (&found["tools"][0]["callWith"], &found["tools"][0]["inputSchema"]["required"]),
        (&json!("call_tool"), &json!(["id"]))
    );
    assert_eq!(search("getorder").await["tools"][0]["callWith"], "call_read_tool");
    assert_eq!(names(&search("customers who bought").await), [""; 0]);

    let call = async |outer: &str, name: &str| {
        let arguments =
            if ["shop_getOrder", "shop_dropOrder"].contains(&name) { json!({ "id": "7" }) } else { json!({}) };
        client.call(outer, json!({ "name": name, "arguments": arguments })).await
    };
    for (outer, name, line, part) in [
        ("call_read_tool", "shop_getOrder", Some("GET /v1/orders/7"), "name"),
        ("call_tool", "shop_dropOrder", Some("DELETE /v1/orders/7"), "name"),
        ("call_read_tool", "shop_dropOrder", None, "may change something"),
        ("call_read_tool", "call_tool", None, "There is no tool"),
        ("call_tool", "shop_listCustomers", None, "There is no tool"),
        ("call_tool", "shop_addOrder", None, "approv"),
    ] {
        assert_contains!(call(outer, name).await.0, part);
        assert_eq!(api.take().map(|seen| seen.line).as_deref(), line, "{outer} {name}");
    }
    assert_contains!(client.call("call_tool", json!({ "tool": "shop_getOrder" })).await.error(), "invalid_arguments");

    let rows = Vec::from_iter(
        home.audit()
            .await
            .iter()
            .map(|row| format!("{} {} {}", row["event"], row["tool"], row["metadata"]["reason"]).replace('"', "")),
    );
    for row in [
        "mcp.tool_called search_tools null",
        "mcp.tool_called shop_getOrder null",
        "mcp.tool_started shop_dropOrder null",
        "mcp.tool_failed shop_listCustomers forbidden",
        "mcp.tool_failed call_tool invalid_arguments",
    ] {
        assert!(rows.contains(&row.to_owned()), "{row} in {rows:#?}");
    }

    // A key that does not search has none of the three, and a new plugin is found without a restart.
    let plain = server.client(&home.key("default").await);
    assert_eq!(plain.tools().await.len(), 5);
    assert_contains!(plain.call("search_tools", json!({ "query": "a" })).await.0, "There is no tool");
    api.add(&home, "shop_two", &api.document(json!({ "/a": { "get": { "operationId": "refundOrder" } } })), &[]).await;
    eventually("the new tool is found", async || names(&search("refunds").await) == ["shop_two_refundOrder"]).await;
}

#[tokio::test]
async fn stdio_searches_the_stock_tools() {
    let home = Home::new().await;
    let mut stdio = home.stdio(&["--search"]).await;
    assert_eq!(stdio.tools().await, OWN);
    for (query, tool) in
        [("wasted search terms", "get_search_term_waste"), ("where is this function referenced", "ts_get_references")]
    {
        let found = stdio.call("search_tools", json!({ "query": query })).await.value();
        assert!(names(&found).contains(&tool), "{found}");
    }
    assert_eq!(stdio.call("call_read_tool", json!({ "name": "ping" })).await.value()["ok"], true);
}

#[tokio::test]
async fn a_key_searches_on_postgres_too() {
    let (home, postgres) = (Home::absent(), Postgres::new().await);
    home.set("MORTISE_DATABASE_URL", &postgres.url());
    let server = home.serve().await;
    let client = server.client(&home.run(&["key", "create", "default", "--search"]).await);
    assert_eq!(client.tools().await, OWN);
    assert_eq!(home.json(&["key", "list", "--json"]).await[0]["search"], true);
}
