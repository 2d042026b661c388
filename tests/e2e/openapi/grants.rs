//! What the operator keeps of a document, and HTTP grants that name methods and paths.

use mortise_tests::{assert_contains, eventually, write};
use serde_json::json;

use super::{Api, home, shop};

#[tokio::test]
async fn only_and_read_only_choose_the_tools_and_the_rest_cannot_be_called() {
    let (home, api) = (home().await, Api::start().await);
    for (flags, tools) in [
        (&["--only", "*Customers", "--only", "method:delete"][..], "shop_dropOrder shop_listCustomers"),
        (&["--only", "tag:orders"], "shop_addOrder shop_dropOrder shop_getOrder shop_listOrders"),
        (&["--read-only"], "shop_getOrder shop_listOrders"),
        (&[], "shop_getOrder shop_listOrders"),
    ] {
        api.add(&home, "shop", &api.document(shop()), flags).await;
        assert_eq!(home.stdio(&[]).await.tools().await.join(" "), tools);
    }
    assert_contains!(home.call("shop_dropOrder", json!({ "id": "1" }), &[]).await, "unknown_tool");

    // The host holds it to reading by itself, whatever the driver says of a tool.
    let grant = std::fs::read_to_string(home.plugins().join("shop.toml")).unwrap();
    home.write_grant("shop", &grant.replace("read_only = true", ""));
    assert_contains!(home.call("shop_dropOrder", json!({ "id": "1" }), &[]).await, "denied", "DELETE requests");
    assert!(api.take().is_none());
    assert_eq!(home.call("shop_getOrder", json!({ "id": "1" }), &[]).await, json!({ "name": null }));
}

#[tokio::test]
async fn only_grants_no_server_that_just_the_tools_left_out_use() {
    let home = home().await;
    let elsewhere = json!({ "get": { "operationId": "download", "servers": [{ "url": "https://files.example" }] } });
    let paths = json!({ "/orders": { "get": { "operationId": "list" } }, "/file": elsewhere });
    let servers = json!([{ "url": "https://api.example/v1" }]);
    let document = json!({ "openapi": "3.0.3", "info": { "title": "Shop" }, "servers": servers, "paths": paths });
    write(home.workspace().join("shop.json"), document.to_string());
    let (api, files) = ("https://api.example/v1/**", "https://files.example");
    for (only, granted) in [("list", json!([api])), ("*", json!([api, files])), ("download", json!([files]))] {
        let said = home.said(&["plugin", "add", "shop.json", "--yes", "--only", only]).await;
        assert!(!said.contains("asks for more"), "{said}");
        let added = home.json(&["plugin", "inspect", "shop", "--json"]).await;
        assert_eq!((&added["grant"]["allow"]["http"], &added["lacks"]), (&granted, &json!([])), "{only}");
        home.run(&["plugin", "grant", "shop"]).await;
        assert_eq!(home.json(&["plugin", "inspect", "shop", "--json"]).await["grant"], added["grant"]);
    }
}

#[tokio::test]
async fn a_label_can_put_every_delete_behind_an_approval() {
    let (home, api) = (home().await, Api::start().await);
    home.write_grant("shop", "needs_approval = ['method:DELETE']");
    api.add(&home, "shop", &api.document(shop()), &[]).await;
    assert_contains!(home.call("shop_dropOrder", json!({ "id": "1" }), &[]).await, "approv");
    assert!(api.take().is_none());
    assert_eq!(home.call("shop_addOrder", json!({}), &[]).await, json!({ "name": null }));
}

#[tokio::test]
async fn a_grant_of_methods_and_paths_holds_and_a_denial_names_the_way_to_widen_it() {
    let (home, api) = (home().await, Api::start().await);
    let mut paths = shop();
    paths["/orders"]["post"]["parameters"] =
        json!([{ "name": "X-HTTP-Method-Override", "in": "header" }, { "name": "_method", "in": "query" }]);
    paths["/orders/%2e%2e%2fcustomers"] = json!({ "get": { "operationId": "sneak" } });
    api.add(&home, "shop", &api.document(paths), &["--no-grant"]).await;
    let orders = format!("GET,POST {}/v1/orders/**", api.url);
    home.run(&["plugin", "grant", "shop", "--http", &orders, "--address", "127.0.0.1"]).await;
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);

    for (tool, arguments, is_sent) in [
        ("shop_getOrder", json!({ "id": "a/b" }), true),
        ("shop_addOrder", json!({ "_method": "get" }), true),
        ("shop_addOrder", json!({ "_method": "delete" }), false),
        ("shop_addOrder", json!({ "X-HTTP-Method-Override": "DELETE" }), false),
        ("shop_dropOrder", json!({ "id": "1" }), false),
        ("shop_listCustomers", json!({}), false),
        ("shop_sneak", json!({}), false),
    ] {
        let reply = client.call(tool, arguments).await;
        assert_eq!((api.take().is_some(), reply.text().contains("denied")), (is_sent, !is_sent), "{tool}: {reply:?}");
    }

    let customers = format!("GET {}/v1/customers", api.url);
    assert_eq!(
        client.call("shop_listCustomers", json!({})).await.error()["grant"],
        format!("mortise plugin grant shop --http '{customers}'")
    );
    home.run(&["plugin", "grant", "shop", "--http", &customers]).await;
    eventually("the wider grant holds", async || !client.call("shop_listCustomers", json!({})).await.is_error()).await;
}
