//! What becomes of `null` among a tool's arguments.

use serde_json::json;

use crate::scripted;

#[tokio::test]
async fn null_arrives_where_the_declared_schema_allows_it_and_elsewhere_counts_as_unset() {
    let (number, nothing) = (json!({ "type": "integer" }), json!({ "type": "null" }));
    let properties = json!({
        // As the Python SDK declares `days: int | None = 30`.
        "days": { "anyOf": [number, nothing], "default": 30 },
        "listed": { "type": ["integer", "null"] },
        "referred": { "$ref": "#/$defs/Maybe" },
        "chosen": { "enum": ["a", null] },
        "anything": {},
        "number": number,
        "inner": { "type": "object", "properties": { "maybe": { "$ref": "#/$defs/Maybe" }, "number": number } },
    });
    let schema =
        json!({ "type": "object", "properties": properties, "$defs": { "Maybe": { "oneOf": [number, nothing] } } });
    let (home, _service) = scripted::home_with(&json!({ "tools": [{ "name": "act", "inputSchema": schema }] })).await;
    let mut host = home.stdio(&[]).await;

    let kept = json!({
        "days": null, "listed": null, "referred": null, "chosen": null, "anything": null, "inner": { "maybe": null },
        "steps": [["arguments"]],
    });
    let mut sent = kept.clone();
    (sent["number"], sent["inner"]["number"]) = (json!(null), json!(null));
    assert_eq!(host.call("act", sent).await.value()["results"][0], kept);

    let unset = json!({ "steps": [["arguments"]] });
    assert_eq!(host.call("act", unset.clone()).await.value()["results"][0], unset);
}
