//! What a call sends and gives back. Most rows are faults that users of other converters have met.

use mortise_tests::assert_contains;
use serde_json::{Value, json};

use super::{Api, home};

fn parameter(name: &str, place: &str, more: Value) -> Value {
    let mut parameter = json!({ "name": name, "in": place, "schema": {} });
    parameter.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    parameter
}

fn body(media_type: &str, schema: Value) -> Value {
    json!({ "required": true, "content": { media_type: { "schema": schema } } })
}

#[tokio::test]
async fn each_argument_goes_where_and_how_the_document_says() {
    let (home, api, none) = (home().await, Api::start().await, json!({}));
    let fields = json!({ "properties": { "id": { "type": "integer" }, "a": { "type": "string", "nullable": true } } });
    let query = [
        parameter("a", "query", json!({ "explode": false })),
        parameter("f", "query", json!({ "style": "deepObject" })),
        parameter("StartTime<", "query", none.clone()),
        parameter("unset", "query", json!({ "schema": { "type": "string", "default": "x" } })),
    ];
    let mut document = api.document(json!({
        "/items/{id}": {
            "parameters": [parameter("id", "path", none.clone())],
            "get": { "operationId": "get", "parameters": query },
            "patch": { "operationId": "patch", "requestBody": body("application/json", fields.clone()) },
        },
        "/form": { "post": { "operationId": "form", "parameters": [parameter("sid", "cookie", none.clone()), parameter("X-Trace", "header", none)],
            "requestBody": body("application/x-www-form-urlencoded", fields) } },
        "/json-patch": { "patch": { "operationId": "steps", "requestBody": body("application/json-patch+json", json!({ "type": "array" })) } },
        "/map": { "put": { "operationId": "map", "requestBody": body("application/json", json!({ "type": "object", "properties": {} })) } },
        "/own": { "get": { "operationId": "own", "servers": [{ "url": "/v2" }] } },
        "/tree": { "post": { "operationId": "tree", "requestBody": body("application/json", json!({ "$ref": "#/components/schemas/Tree" })) } },
        "/pet": { "post": { "operationId": "pet", "requestBody": body("application/json", json!({ "$ref": "#/components/schemas/Pet" })) } },
        "/raw": { "put": { "operationId": "raw", "requestBody": body("image/png", json!({ "type": "string", "format": "binary" })) } },
    }));
    let to = |name: &str| json!({ "$ref": format!("#/components/schemas/{name}") });
    document["components"]["schemas"] = json!({
        "Tree": { "properties": { "size": { "type": "integer" }, "branches": { "type": "array", "items": to("Tree") } } },
        "Pet": { "oneOf": [to("Cat")], "properties": { "kind": { "type": "string" } }, "discriminator": { "propertyName": "kind" } },
        "Cat": { "allOf": [to("Pet"), { "properties": { "lives": { "type": "integer" } } }] },
    });
    api.add(&home, "api", &document, &[]).await;
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);

    let (json, form) = ("application/json", "application/x-www-form-urlencoded");
    let tree = json!({ "branches": [{ "branches": [{ "size": 1 }] }] });
    for (tool, arguments, line, media_type, sent) in [
        ("get", json!({ "id": "a?x=1#/b" }), "GET /v1/items/a%3Fx%3D1%23%2Fb", "", ""),
        (
            "get",
            json!({ "id": 1, "a": [1, 2], "f": { "eq": 1 }, "unset": null }),
            "GET /v1/items/1?a=1,2&f%5Beq%5D=1",
            "",
            "",
        ),
        ("get", json!({ "id": 1, "StartTime": "x&y" }), "GET /v1/items/1?StartTime%3C=x%26y", "", ""),
        ("patch", json!({ "id__path": 1, "id": 2, "a": null }), "PATCH /v1/items/1", json, r#"{"id":2,"a":null}"#),
        ("form", json!({ "id": 2, "a": "b c&d" }), "POST /v1/form", form, "id=2&a=b%20c%26d"),
        (
            "steps",
            json!({ "body": [{ "op": "add" }] }),
            "PATCH /v1/json-patch",
            "application/json-patch+json",
            r#"[{"op":"add"}]"#,
        ),
        ("map", json!({ "body": { "any": 1 } }), "PUT /v1/map", json, r#"{"any":1}"#),
        ("own", json!({}), "GET /v2/own", "", ""),
        ("tree", tree.clone(), "POST /v1/tree", json, &tree.to_string()),
        ("pet", json!({ "body": { "kind": "Cat", "lives": 9 } }), "POST /v1/pet", json, r#"{"kind":"Cat","lives":9}"#),
        ("raw", json!({ "body": "aGk=" }), "PUT /v1/raw", "image/png", "hi"),
    ] {
        assert_eq!(client.call(&format!("api_{tool}"), arguments).await.value(), json!({ "name": null }), "{tool}");
        let seen = api.take().unwrap();
        assert_eq!((&*seen.line, seen.header("content-type"), &*seen.body), (line, media_type, sent));
    }
    let uncleared = client.call("api_patch", json!({ "id__path": 1, "id": null, "a": "b" })).await;
    assert_contains!(uncleared.0.to_string(), "takes no null for them: id");
    assert_eq!(api.take().unwrap().body, r#"{"a":"b"}"#);

    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "api_form", "arguments": { "sid": "a; b", "X-Trace": "t" } } });
    client
        .post()
        .bearer_auth(&client.key)
        .header("x-other", "1")
        .body(call.to_string())
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    let seen = api.take().unwrap();
    assert_eq!(
        ["cookie", "x-trace", "authorization", "x-api-key", "x-other"].map(|name| seen.header(name)),
        ["sid=a%3B%20b", "t", "", "", ""]
    );

    for (tool, arguments, cause) in [
        ("get", json!({ "id": ".." }), "`..`"),
        ("get", json!({ "id": "" }), "cannot be empty"),
        ("get", json!({ "id": 1, "misspelt": 1 }), "misspelt"),
        ("form", json!({ "X-Trace": "t\r\nX-Admin: 1" }), "line break"),
        ("tree", json!({ "branches": [{ "branches": [{ "size": "big" }] }] }), "branches.0.branches.0.size"),
    ] {
        assert_contains!(client.call(&format!("api_{tool}"), arguments).await.error(), "invalid_arguments", cause);
        assert!(api.take().is_none(), "{tool}");
    }
}

#[tokio::test]
async fn a_reply_is_data_an_image_or_an_error_and_a_write_has_its_started_row() {
    let (home, api) = (home().await, Api::start().await);
    let operations =
        json!({ "get": { "operationId": "get" }, "put": { "operationId": "put" }, "post": { "operationId": "post" } });
    api.add(&home, "api", &api.document(json!({ "/{reply}": operations })), &[]).await;
    let server = home.serve().await;
    let client = server.client(&home.run(&["key", "create", "default", "--result-budget", "4kB"]).await);
    let get = async |reply: &str| client.call("api_get", json!({ "reply": reply })).await;

    assert_contains!(get("empty").await.value(), "204");
    assert_eq!(
        get("picture").await.result()["content"],
        json!([{ "type": "image", "data": "iVBORw==", "mimeType": "image/png" }])
    );
    assert_contains!(get("missing").await.error(), "http_error", "no such order", r#""status":404"#);
    assert_contains!(get("moved").await.error(), "/v1/elsewhere");
    let long = get("long").await;
    assert!((3500..4000).contains(&long.text().len()), "{}", long.text().len());
    assert_contains!(long.result()["content"][1]["text"], "was cut", "of its 30001 bytes");
    assert!(api.take_all().iter().all(|seen| !seen.line.contains("elsewhere")));

    assert_eq!(home.call("api_get", json!({ "reply": "long" }), &[]).await.as_array().unwrap().len(), 5000);
    let paged = home.pipe(&["call", "api_get", r#"{"reply":"paged"}"#], "").await;
    assert_eq!((paged.stdout.trim(), paged.stderr.trim()), ("[1]", "x-total-count: 70"));

    for (tool, hints) in [
        ("api_get", json!({ "readOnlyHint": true })),
        ("api_put", json!({ "idempotentHint": true })),
        ("api_post", Value::Null),
    ] {
        assert_eq!(client.tool(tool).await["annotations"], hints);
        client.call(tool, json!({ "reply": "empty" })).await.value();
    }
    let started = home.audit().await.into_iter().filter(|row| row["event"] == "mcp.tool_started");
    assert_eq!(Vec::from_iter(started.map(|row| row["tool"].clone())), ["api_put", "api_post"]);
}

#[tokio::test]
async fn the_host_attaches_each_kind_of_scheme_and_no_model_is_asked_for_one() {
    let (home, api, secret) = (home().await, Api::start().await, "s3cret-of-the-tenant");
    let key = |place: &str, name: &str| json!({ "type": "apiKey", "in": place, "name": name });
    let machine = json!({ "type": "oauth2", "flows": { "clientCredentials": { "tokenUrl": "/token" } } });
    let (token, basic) = (json!({ "token": secret }), json!({ "username": "ada", "password": secret }));
    let cases = [
        ("header", key("header", "X-Key"), vec![], token.clone(), format!(r#""x-key": "{secret}""#)),
        ("query", key("query", "key"), vec![], token.clone(), format!("?key={secret}")),
        ("cookie", key("cookie", "key"), vec![], token.clone(), format!(r#""cookie": "key={secret}; theme=dark""#)),
        (
            "basic",
            json!({ "type": "http", "scheme": "basic" }),
            vec![],
            basic,
            "Basic YWRhOnMzY3JldC1vZi10aGUtdGVuYW50".to_owned(),
        ),
        (
            "oauth",
            machine,
            vec!["--read-only"],
            json!({ "client_id": "app", "client_secret": secret }),
            "Bearer made-by-the-api".to_owned(),
        ),
        ("typed", Value::Null, vec!["--auth", "bearer"], token, format!("Bearer {secret}")),
    ];
    for (name, scheme, flags, fields, attached) in cases {
        let parameters = [
            parameter("theme", "cookie", json!({})),
            parameter(
                scheme["name"].as_str().unwrap_or("Authorization"),
                scheme["in"].as_str().unwrap_or("header"),
                json!({}),
            ),
        ];
        let mut document =
            api.document(json!({ "/echo": { "get": { "operationId": "echo", "parameters": parameters } } }));
        (document["components"], document["security"]) =
            (json!({ "securitySchemes": { "s": scheme } }), json!([{ "s": [] }]));
        api.add(&home, name, &document, &flags).await;
        let tool = format!("{name}_echo");
        assert_contains!(home.call(&tool, json!({}), &[]).await, "not_connected");

        home.connect("default", name, &fields).await;
        let echoed = home.call(&tool, json!({ "theme": "dark" }), &[]).await.to_string();
        assert!(echoed.contains("theme=dark") && !echoed.contains(secret), "{echoed}");
        assert_contains!(format!("{:?}", api.take_all().pop().unwrap()), attached);
        let manifest = &home.json(&["plugin", "inspect", name, "--json"]).await["manifest"];
        assert_eq!(manifest["tools"][0]["inputSchema"]["properties"], json!({ "theme": {} }), "{name}");
    }
}
