//! Adding, dropping in, upgrading and removing a document.

use mortise_tests::{Home, assert_contains, eventually, write};
use serde_json::{Value, json};

use super::{Api, home, shop};

const YAML: &str = "openapi: 3.1\ninfo: {title: Shop, version: 1.0}\nservers: [{url: 'URL'}]\nx-answer: &answer\n  in: query\n  \
    schema: {type: string, enum: [yes, no]}\npaths:\n  /ask:\n    get:\n      operationId: ask\n      parameters:\n        \
    - {<<: *answer, name: on}\n      responses:\n        200: {description: Fine}\n";

async fn problem_of(home: &Home, name: &str) -> String {
    let list = home.json(&["plugin", "list", "--json"]).await;
    list.as_array().unwrap().iter().find(|plugin| plugin["name"] == name).unwrap()["problem"].to_string()
}

#[tokio::test]
async fn a_file_that_is_dropped_in_is_listed_and_works_once_it_is_granted() {
    let (home, api) = (home().await, Api::start().await);
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    // As an editor on Windows saves it.
    write(
        home.plugins().join("Shop.OpenAPI.YML"),
        format!("\u{feff}{}", YAML.replace("URL", &api.url).replace('\n', "\r\n")),
    );
    eventually("it is listed", async || client.tools().await == ["shop_ask"]).await;
    let ask = async || client.call("shop_ask", json!({ "on": "no" })).await;
    assert_contains!(ask().await.error(), "denied", "mortise plugin grant shop");

    // Nobody typed this address, so it is not granted with the rest.
    home.run(&["plugin", "grant", "shop"]).await;
    eventually("the grant holds", async || ask().await.text().contains("--address 127.0.0.1")).await;
    home.run(&["plugin", "grant", "shop", "--address", "127.0.0.1"]).await;
    eventually("the address is granted", async || !ask().await.is_error()).await;
    assert_eq!(api.take().unwrap().line, "GET /ask?on=no");

    // The grant pins the document, so other words in its place reach no model.
    write(home.plugins().join("Shop.OpenAPI.YML"), YAML.replace("URL", &api.url).replace("Id: ask", "Id: other"));
    server.wait_for_log("pinned to another file").await;
    assert_eq!(client.tools().await, ["shop_ask"]);

    home.run(&["plugin", "remove", "shop"]).await;
    eventually("it is gone", async || client.tools().await.is_empty()).await;
    assert_eq!(home.plugins().read_dir().unwrap().count(), 2);
}

#[tokio::test]
async fn an_option_in_the_grant_file_moves_a_served_document() {
    let (home, api) = (home().await, Api::start().await);
    let mut document = api.document(shop());
    document["servers"] = json!([]);
    write(home.plugins().join("shop.openapi.json"), document.to_string());
    assert_contains!(problem_of(&home, "shop").await, "base_url", "[options]");

    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    for version in ["v1", "v2"] {
        home.write_grant(
            "shop",
            &format!(
                "options.base_url = '{0}/{version}'\nallow = {{ http = ['{0}'], addresses = ['127.0.0.1'] }}",
                api.url
            ),
        );
        eventually(version, async || {
            client.call("shop_listOrders", json!({})).await;
            api.take().is_some_and(|seen| seen.line == format!("GET /{version}/orders"))
        })
        .await;
    }
}

#[tokio::test]
async fn a_newer_document_shows_what_changed_and_keeps_its_options_and_connections() {
    let (home, api) = (home().await, Api::start().await);
    let numbered = |numbers: std::ops::Range<u32>, hint: &str| {
        let operation = |number| json!({ "get": { "operationId": format!("get{number}"), "tags": ["Things"], "parameters": [{ "name": "page", "in": "query", "description": hint }] } });
        let mut document =
            api.document(Value::from_iter(numbers.map(|number| (format!("/{number}"), operation(number)))));
        document["servers"] = json!([]);
        document
    };
    let said = api.add(&home, "shop", &numbered(0..150, "old"), &["--auth", "bearer", "--alias", "get7=seven"]).await;
    assert_contains!(
        said,
        "150 added",
        "+ tag:Things: get0, get1",
        "and 146 more",
        "credentials sent to http://127.0.0.1"
    );
    home.connect("default", "shop", &json!({ "token": "token-of-default" })).await;

    // JSON is YAML too.
    write(home.workspace().join("v2.yaml"), format!("# Version 2\n{}", numbered(1..152, "new")));
    let add = ["plugin", "add", "v2.yaml", "--name", "shop"];
    let asked = home.fail(&add).await;
    assert_contains!(
        asked,
        "2 added, 1 removed, 149 changed",
        "- tag:Things: get0",
        "~ inputSchema/properties/page/description"
    );
    assert!(asked.lines().count() < 30, "{asked}");
    assert_contains!(
        home.said(&[&add[..], &["--yes", "--show-all"]].concat()).await,
        r#"+ tool get9/inputSchema/properties/page/description: "new""#
    );

    assert!(home.plugins().join("shop.openapi.yaml").exists() && !home.plugins().join("shop.openapi.json").exists());
    assert_eq!(home.call("seven", json!({}), &[]).await, json!({ "name": null }));
    assert_eq!(api.take().unwrap().header("authorization"), "Bearer token-of-default");

    // A backup has the document, and another host gets no credentials without a new `connect`.
    let backup = home.beside("backup.db");
    home.run(&["db", "backup", backup.to_str().unwrap()]).await;
    let other = Api::start().await;
    other.add(&home, "shop", &numbered(1..152, "new"), &[]).await;
    assert_contains!(home.call("seven", json!({}), &[]).await, "reconnect");
    assert!(other.take().is_none());
    home.run(&["db", "restore", backup.to_str().unwrap()]).await;
    assert_eq!(home.call("seven", json!({}), &[]).await, json!({ "name": null }));
}

#[tokio::test]
async fn a_bad_operation_is_withheld_and_its_reference_is_never_fetched() {
    let (home, api) = (home().await, Api::start().await);
    let far = json!({ "get": { "operationId": "far", "parameters": [{ "$ref": format!("{}/common.json#/page", api.url) }] } });
    let said = api.add(&home, "shop", &api.document(json!({ "/far": far, "/near": { "get": {} } })), &[]).await;
    assert_contains!(said, "Withheld", "far: GET /far", "never fetched");
    assert!(api.take().is_none());
    assert_eq!(home.stdio(&[]).await.tools().await, ["shop_get_near"]);
    assert_contains!(problem_of(&home, "shop").await, "far is withheld");
}

#[tokio::test]
async fn a_document_that_cannot_be_used_is_refused_with_the_place() {
    let home = home().await;
    let levels = String::from_iter(
        (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(","))),
    );
    let cases: [(&str, Vec<u8>, &[&str]); 9] = [
        ("a.json", "{\n\"openapi\": \"3.0.0\",\n}".into(), &["not valid", "line 3"]),
        ("a.yaml", "openapi: 3.0.0\npaths:\n  /a: [\n".into(), &["not valid", "line"]),
        ("a.json", format!("{{\"a\":{}", "[".repeat(100_000)).into(), &["recursion limit", "line 1"]),
        ("a.yaml", format!("a: {}", "[".repeat(100_000)).into(), &["not valid", "line 1"]),
        ("a.yaml", format!("a0: &a0 [x]\n{levels}").into(), &["not valid", "line"]),
        ("a.yaml", b"\xff\xfeo\0p\0".into(), &["not UTF-8"]),
        ("a.json", r#"{"openapi":"4.0.0"}"#.into(), &["version is 4.0.0"]),
        ("a.json", r#"{"swagger":"2.0","paths":{}}"#.into(), &["no operation"]),
        ("page", "<html>Sign in</html>".into(), &["no driver takes it", "openapi: it is no OpenAPI document"]),
    ];
    for (file, contents, parts) in cases {
        write(home.workspace().join(file), contents);
        let said = home.fail(&["plugin", "add", file, "--yes"]).await;
        parts.iter().for_each(|part| assert_contains!(said, part));
    }

    write(home.workspace().join("openapi.yaml"), YAML.replace("URL", "https://a.example"));
    assert_contains!(home.fail(&["plugin", "add", "openapi.yaml", "--yes"]).await, "taken by another kind", "--name");
    let add = ["plugin", "add", "openapi.yaml", "--name", "a", "--yes"];
    for (flags, cause) in [
        (["--base-url", "https://ada:secret@a.example"], "mortise connect"),
        (["--auth", "magic"], "header:NAME"),
        (["--only", "tag:x"], "matches none"),
    ] {
        assert_contains!(home.fail(&[&add[..], &flags].concat()).await, cause);
    }
    assert_eq!(home.plugins().read_dir().unwrap().count(), 2);
}
