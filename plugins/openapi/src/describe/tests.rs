//! Small documents, and what each must become.

use serde_json::{Value, json};

use super::describe;

fn described(document: &Value, options: &[(&str, &str)]) -> Result<Value, String> {
    let options = options.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
    describe(document.to_string().as_bytes(), options)
        .map(|description| description.into_json())
        .map_err(|error| error.to_string())
}

/// A 3.0 document on `https://a.example/v1` with these paths, and with `more` at its top.
fn document(paths: Value, more: Value) -> Value {
    let mut document = json!({ "openapi": "3.0.3", "servers": [{ "url": "https://a.example/v1" }], "paths": paths });
    document.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    document
}

fn posting(schema: Value) -> Value {
    json!({ "/a": { "post": { "requestBody": { "required": true, "content": { "application/json": { "schema": schema } } } } } })
}

fn names(manifest: &Value, list: &str) -> Vec<String> {
    manifest[list].as_array().into_iter().flatten().map(|entry| entry["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_names_of_tools_never_change_and_do_not_depend_on_their_order() {
    let mut paths = vec![
        ("/a", json!({ "get": { "operationId": "repos/list-all" }, "put": { "operationId": "save" } })),
        ("/b/{id}.json", json!({ "get": {}, "put": { "operationId": "save" }, "post": { "operationId": "新" } })),
    ];
    for _ in 0..2 {
        let mut found = names(&described(&document(Value::from_iter(paths.clone()), json!({})), &[]).unwrap(), "tools");
        found.sort();
        assert_eq!(found, ["get_b_id_json", "post_b_id_json", "repos_list-all", "save_4fb5c015", "save_ba7469ba"]);
        paths.reverse();
    }
}

#[test]
fn one_bad_operation_is_withheld_with_its_reason() {
    let with = |parameter: Value| json!({ "get": { "parameters": [parameter] } });
    let paths = json!({
        "/good": with(json!({ "name": "a", "in": "query", "description": null, "schema": { "type": "Int", "required": true } })),
        "/far": with(json!({ "$ref": "https://b.example/common.json#/p" })),
        "/file": { "$ref": "paths/file.yaml" },
        "/gone": with(json!({ "name": "a", "in": "query", "schema": { "$ref": "#/nothing" } })),
        "/circle": with(json!({ "$ref": "#/paths/~1circle/get/parameters/0" })),
        "/odd": with(json!({ "name": "a", "in": "footer" })),
    });
    let manifest = described(&document(paths, json!({})), &[]).unwrap();
    assert_eq!(names(&manifest, "tools"), ["get_good"]);
    let reasons = ["never fetched", "never fetched", "points at nothing", "in a circle", "no place for one"];
    assert_eq!(names(&manifest, "withheld"), ["/file", "get_far", "get_gone", "get_circle", "get_odd"]);
    for (withheld, reason) in manifest["withheld"].as_array().unwrap().iter().zip(reasons) {
        assert!(withheld["reason"].as_str().unwrap().contains(reason), "{withheld}");
    }
}

#[test]
fn a_schema_becomes_json_schema_that_refuses_nothing_which_the_api_takes() {
    for (written, expected) in [
        (
            json!({ "type": "string", "enum": ["a"], "nullable": true }),
            json!({ "type": ["string", "null"], "enum": ["a", null] }),
        ),
        (
            json!({ "type": "number", "minimum": 1, "exclusiveMinimum": true, "maximum": "9" }),
            json!({ "type": "number", "exclusiveMinimum": 1 }),
        ),
        (json!({ "type": "string", "enum": [1, true], "xml": {} }), json!({ "type": "string", "enum": ["1", "true"] })),
        (json!({ "type": "integer", "enum": ["1", ""] }), json!({ "type": "integer", "enum": [1] })),
        (json!({ "type": "array", "enum": ["a"], "items": [] }), json!({ "type": "array" })),
        (json!({ "pattern": "\\p{Alpha}" }), json!({ "description": "Pattern: \\p{Alpha}" })),
        (
            json!({ "oneOf": [{ "type": "bool" }], "additionalProperties": false }),
            json!({ "anyOf": [{ "type": "boolean" }] }),
        ),
        (
            json!({ "required": ["id"], "properties": { "id": { "readOnly": true }, "key": { "writeOnly": true, "required": true } } }),
            json!({ "properties": { "key": {} }, "required": ["key"] }),
        ),
    ] {
        let manifest =
            described(&document(posting(json!({ "properties": { "x": written } })), json!({})), &[]).unwrap();
        assert_eq!(manifest["tools"][0]["inputSchema"]["properties"]["x"], expected);
    }
}

#[test]
fn what_stands_beside_a_reference_counts_only_from_3_1() {
    for (version, most) in [("3.0.3", Value::Null), ("3.1.0", json!(3))] {
        let paths = posting(json!({ "properties": { "x": { "$ref": "#/x-text", "maxLength": 3 } } }));
        let manifest =
            described(&document(paths, json!({ "openapi": version, "x-text": { "type": "string" } })), &[]).unwrap();
        assert_eq!(manifest["tools"][0]["inputSchema"]["properties"]["x"]["maxLength"], most);
    }
}

#[test]
fn a_plain_object_is_flattened_and_any_other_body_is_one_argument() {
    let plain = json!({ "properties": { "a": {} } });
    for (body, arguments) in [
        (json!({ "allOf": [plain, { "properties": { "b c": {}, "id": { "readOnly": true } } }] }), "a b_c"),
        (json!({ "properties": { "a": {} }, "required": ["undeclared"] }), "a undeclared"),
        (json!({ "type": "object", "properties": {} }), "body"),
        (json!({ "properties": { "a": {} }, "additionalProperties": { "type": "string" } }), "body"),
        (json!({ "oneOf": [plain] }), "body"),
        (json!({ "type": "array", "items": plain }), "body"),
    ] {
        let manifest = described(&document(posting(body), json!({})), &[]).unwrap();
        let properties = manifest["tools"][0]["inputSchema"]["properties"].as_object().unwrap();
        assert_eq!(Vec::from_iter(properties.keys().cloned()).join(" "), arguments);
    }
}

#[test]
fn a_tool_takes_in_only_so_much_of_a_large_web_of_schemas() {
    let schema = |number: u32| json!({ "type": "object", "description": "x".repeat(900), "properties": { "next": { "$ref": format!("#/x/s{}", (number + 1) % 500) } } });
    let web = Value::from_iter((0..500).map(|number| (format!("s{number}"), schema(number))));
    let manifest = described(&document(posting(json!({ "$ref": "#/x/s0" })), json!({ "x": web })), &[]).unwrap();
    let definitions = manifest["tools"][0]["inputSchema"]["$defs"].as_object().unwrap();
    assert!((40..60).contains(&definitions.len()), "{}", definitions.len());
    assert_eq!(definitions.values().next_back(), Some(&json!({ "type": "object" })));
}

#[test]
fn each_operation_goes_to_the_server_that_the_document_and_the_operator_say() {
    let (base, source) =
        (("base_url", "https://own.example/api/"), ("document_url", "http://127.0.0.1:9/docs/api.json"));
    let at = |url: &str| json!({ "servers": [{ "url": url, "variables": { "region": { "default": "eu" } } }] });
    let swagger = |mut top: Value| {
        top["openapi"] = 2.0.into();
        top
    };
    let cases = [
        (at("https://{region}.a.example/"), json!({}), vec![], Ok("https://eu.a.example")),
        (at("https://{region}.a.example"), json!({}), vec![("variable.region", "us")], Ok("https://us.a.example")),
        (at("https://{tenant}.a.example"), json!({}), vec![], Err("--option variable.tenant=")),
        (at("a.example/v2"), json!({}), vec![], Ok("https://a.example/v2")),
        (at("/myapp"), json!({}), vec![source], Ok("http://127.0.0.1:9/myapp")),
        (at("/myapp"), json!({}), vec![], Err("--base-url")),
        (json!({ "servers": [] }), json!({}), vec![base], Ok("https://own.example/api")),
        (json!({}), at("https://up.example"), vec![], Ok("https://up.example")),
        (json!({}), at("/v2"), vec![base], Ok("https://own.example/v2")),
        (json!({}), at("https://a.example/v2"), vec![base], Ok("https://own.example/v2")),
        (json!({}), at("https://a.example/v1/beta"), vec![base], Ok("https://own.example/api/beta")),
        (json!({}), at("https://up.example"), vec![base], Err("--option server.up.example=")),
        (
            json!({}),
            at("https://up.example"),
            vec![base, ("server.up.example", "https://own.example/up")],
            Ok("https://own.example/up"),
        ),
        (
            swagger(json!({ "host": "a.example:81", "basePath": "v1", "schemes": ["http", "https"] })),
            json!({}),
            vec![],
            Ok("https://a.example:81/v1"),
        ),
        (swagger(json!({ "basePath": "/api" })), json!({}), vec![source], Ok("http://127.0.0.1:9/api")),
        (json!({}), json!({}), vec![("baseurl", "x")], Err("no option \"baseurl\"")),
    ];
    for (top, operation, options, expected) in cases {
        let manifest = described(&document(json!({ "/a": { "get": operation } }), top.clone()), &options);
        let found = manifest.and_then(|manifest| {
            manifest["tools"][0]["plan"]["server"].as_str().map(str::to_owned).ok_or(manifest["withheld"].to_string())
        });
        match (found, expected) {
            (Err(reason), Err(part)) => assert!(reason.contains(part), "{reason}"),
            (found, expected) => assert_eq!(found.as_deref().ok(), expected.ok(), "{top} {options:?}: {found:?}"),
        }
    }
}

#[test]
fn an_authorization_code_flow_becomes_a_sign_in_where_the_api_now_is() {
    let flow = json!({ "authorizationUrl": "https://id.example/authorize", "tokenUrl": "https://id.example/token" });
    let person = json!({ "type": "oauth2", "flows": { "authorizationCode": flow } });
    let secured =
        json!({ "security": [{ "person": ["read"] }], "components": { "securitySchemes": { "person": person } } });
    let [secured, bare] = [secured, json!({})].map(|more| document(json!({ "/a": { "get": {} } }), more));
    let base = ("base_url", "https://staging.example/v1");
    let own = [("authorize_url", "https://own.example/authorize"), ("token_url", "https://own.example/token")];
    let sign_in = |host: &str, scope: &str| json!({ "authorizeUrl": format!("https://{host}/authorize"), "tokenUrl": format!("https://{host}/token"), "accessToken": "token", "scope": scope });
    for (document, options, expected) in [
        (&secured, vec![], sign_in("id.example", "read")),
        (&secured, vec![base], Value::Null),
        (&secured, vec![base, own[0], own[1]], sign_in("own.example", "read")),
        (&bare, own.to_vec(), sign_in("own.example", "")),
    ] {
        let connection = &described(document, &options).unwrap()["connection"];
        assert_eq!((&connection["signIn"], &connection["fields"][0]["name"]), (&expected, &json!("token")));
    }
}

#[test]
fn credentials_go_only_where_the_api_and_its_tokens_now_are() {
    let machine =
        json!({ "type": "oauth2", "flows": { "clientCredentials": { "tokenUrl": "https://id.example/token" } } });
    let document = document(
        json!({ "/a": { "get": {}, "put": { "security": [], "servers": [{ "url": "https://cdn.example" }] } } }),
        json!({ "security": [{ "machine": [] }], "components": { "securitySchemes": { "machine": machine } } }),
    );
    let base = ("base_url", "https://staging.example/v1");
    assert!(described(&document, &[base]).unwrap_err().contains("--option token_url="));
    for (options, token_url) in [
        (vec![], "https://id.example/token"),
        (vec![base, ("token_url", "https://id.example/token")], "https://id.example/token"),
        (vec![base, ("server.id.example", "https://own.example/files")], "https://own.example/token"),
    ] {
        let rules = described(&document, &options).unwrap()["connection"]["auth"].to_string();
        assert!(rules.contains(token_url) && !rules.contains("cdn.example"), "{rules}");
    }
}

#[test]
fn the_connection_has_the_best_scheme_and_optional_fields_for_what_that_leaves_out() {
    let schemes = json!({
        "basic": { "type": "http", "scheme": "Basic" },
        "inQuery": { "type": "apiKey", "in": "query", "name": "key" },
        "inCookie": { "type": "apiKey", "in": "cookie", "name": "sid" },
        "app": { "type": "apiKey", "in": "header", "name": "X-App" },
        "prose": { "type": "apiKey", "in": "header", "name": "Authorization", "description": "Start it with \"token\" and a space." },
        "browser": { "type": "oauth2", "flows": { "authorizationCode": {} } },
        "machine": { "type": "oauth2", "flows": { "clientCredentials": { "tokenUrl": "/token" } } },
        "digest": { "type": "http", "scheme": "digest" },
    });
    for (one, other, auth, fields, rules) in [
        (
            "basic|inQuery|prose",
            "basic|inQuery|prose",
            None,
            "token",
            r#""name":"Authorization","field":"token","prefix":"token ""#,
        ),
        ("basic|inQuery", "digest", None, "username password", r#""type":"basic""#),
        ("browser", "inQuery", None, "token inquery?", r#""prefix":"Bearer ""#),
        ("app+inCookie", "app+inCookie", None, "app incookie", r#""name":"cookie","field":"incookie","prefix":"sid=""#),
        ("browser|machine", "", None, "client_id client_secret", r#""tokenUrl":"https://a.example/token""#),
        ("basic", "basic", Some("inQuery"), "token", r#""type":"query","name":"key""#),
        ("basic", "basic", Some("header:X-Key:Key"), "token", r#""name":"X-Key","field":"token","prefix":"Key ""#),
        ("basic", "basic", Some("None"), "", "null"),
    ] {
        let needs = |written: &str| {
            let alternatives =
                written.split('|').map(|all| Value::from_iter(all.split_terminator('+').map(|name| (name, json!([])))));
            json!({ "security": Value::from_iter(alternatives) })
        };
        let document = document(
            json!({ "/a": { "get": needs(one), "put": needs(other) } }),
            json!({ "components": { "securitySchemes": schemes } }),
        );
        let manifest = described(&document, auth.map(|auth| ("auth", auth)).as_slice()).unwrap();
        let found = manifest["connection"]["fields"].as_array().into_iter().flatten();
        let found = found.map(|field| {
            format!("{}{}", field["name"].as_str().unwrap(), if field["optional"] == true { "?" } else { "" })
        });
        assert_eq!(Vec::from_iter(found).join(" "), fields, "{one}");
        assert!(manifest["connection"]["auth"].to_string().contains(rules), "{}", manifest["connection"]);
    }
}

#[test]
fn a_parameter_named_authorization_stands_for_a_scheme() {
    let parameter = json!({ "name": "authorization", "in": "header", "description": "A bearer token" });
    let manifest =
        described(&document(json!({ "/a": { "get": { "parameters": [parameter] } } }), json!({})), &[]).unwrap();
    assert_eq!(
        (&manifest["connection"]["auth"][0]["prefix"], &manifest["tools"][0]["inputSchema"]["properties"]),
        (&json!("Bearer "), &json!({}))
    );
}

#[test]
fn no_damage_to_a_document_crashes_the_driver() {
    let parameter = json!({ "name": "id", "in": "path", "style": "matrix", "schema": { "$ref": "#/x/a" } });
    let content =
        json!({ "multipart/form-data": { "schema": { "$ref": "#/x/a" }, "encoding": { "b": { "style": "form" } } } });
    let node = json!({ "type": "object", "nullable": true, "required": ["b"], "allOf": [{}], "properties": { "b": { "items": { "$ref": "#/x/a" }, "enum": [1] } } });
    let whole = document(
        json!({ "/a/{id}": { "parameters": [parameter], "patch": { "tags": ["t"], "security": [{ "s": [] }], "requestBody": { "content": content } } } }),
        json!({ "x": { "a": node }, "components": { "securitySchemes": { "s": { "type": "apiKey", "in": "header", "name": "k" } } } }),
    );
    let junk = [
        json!(null),
        json!(true),
        json!(-1.5),
        json!("é{"),
        json!([]),
        json!([[]]),
        json!({}),
        json!({ "$ref": "#" }),
        json!({ "$ref": "#/x/a" }),
    ];
    let (mut random, mut served) = (fastrand::Rng::with_seed(19), 0);
    for _ in 0..3000 {
        let mut damaged = whole.clone();
        let mut place = &mut damaged;
        while random.u8(..8) > 0
            && (place.as_object().is_some_and(|object| !object.is_empty()) || place.get(0).is_some())
        {
            place = match place {
                Value::Object(object) => random.choice(object.values_mut()).unwrap(),
                other => &mut other[0],
            };
        }
        *place = random.choice(&junk).unwrap().clone();
        served += described(&damaged, &[]).map_or(0, |manifest| names(&manifest, "tools").len());
    }
    assert!(served > 1000, "{served}");
}
