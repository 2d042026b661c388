//! Plans and arguments, and the requests and results that they must give.

use mortise_sdk::http::{Request, Response};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::Url;

use super::{reply, request};
use crate::plan::Plan;

fn plan(path: &str, parameters: Value, body: Value) -> Plan {
    serde_json::from_value(json!({ "method": "POST", "server": "https://a.example/v1", "path": path, "parameters": parameters, "body": body })).unwrap()
}

/// The request for one parameter `c`, with these fields of its plan.
fn sent(mut parameter: Value, value: &Value) -> Option<Request> {
    parameter["name"] = "c".into();
    let path = if parameter["place"] == "path" { "/a/{c}/b" } else { "/a" };
    request(&plan(path, json!([parameter]), Value::Null), json!({ "c": value }).as_object().unwrap()).ok()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap().into_owned()
}

#[test]
fn each_style_writes_a_value_a_list_and_an_object() {
    let values = [json!("x y"), json!([1, 2.0]), json!({ "r": 1, "g": true, "unset": null })];
    for (place, style, explode, expected) in [
        ("path", "simple", false, ["/x%20y/b", "/1,2/b", "/r,1,g,true/b"]),
        ("path", "simple", true, ["/x%20y/b", "/1,2/b", "/r=1,g=true/b"]),
        ("path", "label", false, ["/.x%20y/b", "/.1,2/b", "/.r,1,g,true/b"]),
        ("path", "label", true, ["/.x%20y/b", "/.1.2/b", "/.r=1.g=true/b"]),
        ("path", "matrix", false, ["/;c=x%20y/b", "/;c=1,2/b", "/;c=r,1,g,true/b"]),
        ("path", "matrix", true, ["/;c=x%20y/b", "/;c=1;c=2/b", "/;r=1;g=true/b"]),
        ("query", "form", false, ["?c=x%20y", "?c=1,2", "?c=r,1,g,true"]),
        ("query", "form", true, ["?c=x%20y", "?c=1&c=2", "?r=1&g=true"]),
        ("query", "spaceDelimited", false, ["?c=x%20y", "?c=1%202", "?c=r%201%20g%20true"]),
        ("query", "pipeDelimited", false, ["?c=x%20y", "?c=1%7C2", "?c=r%7C1%7Cg%7Ctrue"]),
        ("query", "tabDelimited", false, ["?c=x%20y", "?c=1%092", "?c=r%091%09g%09true"]),
        ("query", "deepObject", true, ["?c=x%20y", "?c%5B0%5D=1&c%5B1%5D=2", "?c%5Br%5D=1&c%5Bg%5D=true"]),
        ("querystring", "form", true, ["?x%20y", "?1,2", "?r=1&g=true"]),
        ("header", "simple", false, ["x y", "1,2", "r,1,g,true"]),
        ("header", "json", false, [r#""x y""#, "[1,2.0]", r#"{"r":1,"g":true,"unset":null}"#]),
        ("cookie", "form", true, ["c=x%20y", "c=1; c=2", "r=1; g=true"]),
        ("cookie", "cookie", false, ["c=x y", "c=1,2", "c=r,1,g,true"]),
    ] {
        let found = values.each_ref().map(|value| {
            let request = sent(json!({ "place": place, "style": style, "explode": explode }), value).unwrap();
            request
                .headers
                .get(1)
                .map_or(request.url["https://a.example/v1/a".len()..].to_owned(), |(_, value)| value.clone())
        });
        assert_eq!(found, expected, "{place} {style} {explode}");
    }
}

#[test]
fn a_value_that_would_leave_its_segment_or_its_header_is_refused() {
    let (segment, segments) =
        (json!({ "place": "path", "style": "simple" }), json!({ "place": "path", "keeps_reserved": true }));
    for (parameter, value, is_sent) in [
        (&segment, json!("a..b"), true),
        (&segment, json!("docs/a.md"), true),
        (&segment, json!(""), false),
        (&segment, json!("."), false),
        (&segment, json!(".."), false),
        (&segment, json!("a/../b"), false),
        (&segment, json!("..\\b"), false),
        (&segment, json!("..;"), false),
        (&segment, json!([]), false),
        (&json!({ "place": "path", "style": "label" }), json!("."), false),
        (&segments, json!("heads/main"), true),
        (&segments, json!("heads/../.."), false),
        (&segments, json!("/heads"), false),
        (&json!({ "place": "header" }), json!("a: b"), true),
        (&json!({ "place": "header" }), json!("a\r\nX-Admin: 1"), false),
    ] {
        assert_eq!(sent(parameter.clone(), &value).is_some(), is_sent, "{parameter} {value}");
    }
}

#[test]
fn any_text_arrives_whole_where_it_belongs_and_changes_nothing_else() {
    let mut random = fastrand::Rng::with_seed(19);
    let pieces = [
        "a", ".", "..", "/", "\\", "?", "#", "&", "=", ",", ";", "%", "%2F", "+", " ", "@", ":", "é", "\r\n", "{c}",
        "\0", "\"",
    ];
    let mut sent_in_path = 0;
    for _ in 0..3000 {
        let mut text = || String::from_iter((0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()));
        let items = vec![text(), text()];
        let (list, one) = (json!(items), json!(items[0]));
        let parsed = |request: Request| {
            Url::parse(&request.url)
                .inspect(|url| assert_eq!((url.host_str(), url.fragment()), (Some("a.example"), None)))
                .unwrap()
        };

        if let Some(url) = sent(json!({ "place": "path", "style": "simple" }), &one).map(parsed) {
            assert_eq!(Vec::from_iter(url.path_segments().unwrap().map(decoded)), ["v1", "a", &items[0], "b"]);
            assert_eq!(url.query(), None);
            sent_in_path += 1;
        }
        for keeps_reserved in [false, true] {
            let url = parsed(
                sent(json!({ "place": "query", "explode": true, "keeps_reserved": keeps_reserved }), &list).unwrap(),
            );
            assert_eq!(
                Vec::from_iter(url.query_pairs().into_owned()),
                items.iter().map(|item| ("c".to_owned(), item.clone())).collect::<Vec<_>>()
            );
        }
        let url = parsed(sent(json!({ "place": "query" }), &list).unwrap());
        assert_eq!(Vec::from_iter(url.query().unwrap()["c=".len()..].split(',').map(decoded)), items);
        let url =
            parsed(sent(json!({ "place": "query", "style": "deepObject" }), &json!({ &items[0]: items[1] })).unwrap());
        assert_eq!(Vec::from_iter(url.query_pairs().into_owned()), [(format!("c[{}]", items[0]), items[1].clone())]);
        for style in ["form", "cookie"] {
            let cookies = &sent(json!({ "place": "cookie", "style": style }), &one).unwrap().headers[1].1;
            assert!(
                !cookies.contains([';', '\r', '\0'])
                    && (style == "cookie" || decoded(cookies) == format!("c={}", items[0])),
                "{cookies}"
            );
        }
    }
    assert!(sent_in_path > 1500);
}

#[test]
fn a_file_cannot_add_a_part_or_a_header_to_a_multipart_body() {
    let plan = plan(
        "/a",
        json!([{ "name": "f", "style": "file" }, { "name": "t" }]),
        json!({ "media_type": "multipart/form-data", "format": "multipart" }),
    );
    let first = "--mortise-0000000000000000-boundary";
    let arguments = json!({ "f": "data:text/x\r\nA: b;name=a%22%0D%0AB: c;base64,aG\nk", "t": first });
    let body = String::from_utf8(request(&plan, arguments.as_object().unwrap()).unwrap().body).unwrap();
    let expected = format!(
        "B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a%22%0D%0AB: c\"\r\nContent-Type: application/octet-stream\r\n\r\nhi\r\n\
         B\r\nContent-Disposition: form-data; name=\"t\"\r\n\r\n{first}\r\nB--\r\n"
    );
    assert_eq!(body.replace("--mortise-0000000000000001-boundary", "B"), expected);
    assert!(request(&plan, json!({ "f": "not base64!" }).as_object().unwrap()).is_err());
}

#[test]
fn a_reply_goes_by_its_real_type_and_keeps_to_the_budget() {
    let long = "é".repeat(5000);
    let cases: [(u16, &str, &[u8], &str); 11] = [
        (204, "application/json", b"", "answered 204, with no content"),
        (200, "application/json", b"[12345678901234567890123]", "[12345678901234567890123]"),
        (200, "text/plain; charset=ISO-8859-1", b"caf\xe9", "café"),
        (200, "application/octet-stream", b"plain", r#""text":"plain""#),
        (200, "Image/PNG", b"\x89PNG", r#""type":"image""#),
        (200, "application/pdf", b"%PDF\xff", r#""blob":"JVBERv8=""#),
        (200, "application/pdf", &[0xff; 3000], "3000 bytes of application/pdf, too many"),
        (200, "text/plain", long.as_bytes(), "of its 10000 bytes"),
        (404, "text/plain", long.as_bytes(), "http_error The API answered 404: éé"),
        (401, "text/plain", b"", "reconnect The API answered 401."),
        (302, "text/plain", b"", "not followed, to /next"),
    ];
    for (status, media_type, body, part) in cases {
        let headers = [("content-type", media_type), ("location", "/next"), ("set-cookie", "sid=1")];
        let response = Response {
            status,
            headers: headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            body: body.to_vec(),
        };
        let text = match reply::to_result(
            &plan("/a", json!([]), Value::Null),
            "https://a.example/a",
            &response,
            Some(2048),
            None,
        ) {
            Ok(content) => content.into_json().to_string(),
            Err(error) => format!("{} {error}", error.code()),
        };
        assert!(text.contains(part) && text.len() < 2048 + 200 && !text.contains("sid=1"), "{text}");
    }
}
