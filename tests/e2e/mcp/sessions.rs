//! Sessions and streams belong to the caller that opened them, and are bounded.

use mortise_tests::{Client, eventually, http};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Events, current, home, message, reply};

const WATCHED: &str = "test://watched-resource";

#[derive(Clone)]
struct Session {
    client: Client,
    id: String,
}

impl Session {
    /// None if the host answers without one.
    async fn open(client: Client) -> Option<Self> {
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": { "elicitation": {} }, "clientInfo": { "name": "tests", "version": "1" } });
        let response =
            client.post().body(message("initialize", hello)).send().await.unwrap().error_for_status().unwrap();
        let session = Self { id: response.headers().get("mcp-session-id")?.to_str().unwrap().to_owned(), client };
        assert_eq!(session.tell(json!({ "method": "notifications/initialized" })).await, 202);
        Some(session)
    }

    fn with_key(&self, key: &str) -> Self {
        let mut thief = self.clone();
        thief.client.key = key.to_owned();
        thief
    }

    fn http(&self, method: Method) -> RequestBuilder {
        let request =
            http().request(method, &self.client.url).bearer_auth(&self.client.key).header("mcp-session-id", &self.id);
        request.header("content-type", "application/json").header("accept", "application/json, text/event-stream")
    }

    fn request(&self, method: &str, params: Value) -> RequestBuilder {
        self.http(Method::POST).body(message(method, params))
    }

    /// Posts a notification or an answer, and gives the status.
    async fn tell(&self, mut message: Value) -> u16 {
        message["jsonrpc"] = json!("2.0");
        status(self.http(Method::POST).body(message.to_string())).await
    }
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

async fn listen(client: &Client, notifications: Value) -> Events {
    let mut events =
        Events::open(current(client, "subscriptions/listen", json!({ "notifications": notifications }))).await;
    assert_eq!(events.next().await.unwrap()["method"], "notifications/subscriptions/acknowledged");
    events
}

#[tokio::test]
async fn nobody_else_reads_answers_cancels_or_ends_a_session() {
    let home = home().await;
    let server = home.serve().await;
    let session = Session::open(server.client(&home.key("default").await)).await.unwrap();
    let mut call =
        Events::open(session.request("tools/call", json!({ "name": "test_input_required_result_elicitation" }))).await;
    let question = call.next().await.unwrap();
    let answer = |name| json!({ "id": question["id"], "result": { "action": "accept", "content": { "name": name } } });

    for key in [home.key("default").await, home.tenant("other").await] {
        let thief = session.with_key(&key);
        assert_eq!(thief.tell(answer("thief")).await, 404);
        assert_eq!(thief.tell(json!({ "method": "notifications/cancelled", "params": { "requestId": 1 } })).await, 404);
        assert_eq!((status(thief.http(Method::GET)).await, status(thief.http(Method::DELETE)).await), (404, 404));
    }
    assert_eq!(session.tell(answer("owner")).await, 202);
    assert_eq!(call.next().await.unwrap()["result"]["content"][0]["text"], "Hello, owner!");
    assert_eq!(home.audit().await.len(), 1);
    assert!(status(session.http(Method::DELETE)).await < 300);
    assert_eq!(status(session.request("ping", json!({}))).await, 404);
}

#[tokio::test]
async fn a_session_from_before_a_restart_carries_on() {
    let home = home().await;
    let (before, key) = (home.serve().await, home.key("default").await);
    let old = Session::open(before.client(&key)).await.unwrap();
    let mut events = Events::open(old.http(Method::GET)).await;
    assert!(before.stop().await.success() && events.next().await.is_none());
    let after = home.serve().await;
    let session = Session { client: after.client(&key), ..old };
    assert_eq!(
        reply(session.request("tools/call", json!({ "name": "ping" }))).await["result"]["structuredContent"]["ok"],
        true
    );
    assert_eq!(status(session.http(Method::GET)).await, 405);
}

#[tokio::test]
async fn cancelling_stops_the_guest() {
    let home = home().await;
    let server = home.serve().await;
    let session = Session::open(server.client(&home.key("default").await)).await.unwrap();
    let mut events = Events::open(session.http(Method::GET)).await;
    let _call = Events::open(session.request("tools/call", json!({ "name": "spin" }))).await;
    assert_eq!(events.next().await.unwrap()["params"]["data"], "spinning");
    session.tell(json!({ "method": "notifications/cancelled", "params": { "requestId": 1 } })).await;
    eventually("the call ends", async || home.audit().await.iter().any(|row| row["metadata"]["reason"] == "cancelled"))
        .await;
    // Stopping waits for every guest.
    assert!(server.stop().await.success());
}

#[tokio::test]
async fn changes_reach_only_the_tenants_subscribers_in_both_eras() {
    let home = home().await;
    let server = home.serve().await;
    let (client, other) = (server.client(&home.key("default").await), server.client(&home.tenant("other").await));
    let session = Session::open(client.clone()).await.unwrap();
    assert_eq!(reply(session.request("resources/subscribe", json!({ "uri": WATCHED }))).await["result"], json!({}));
    let wanted = json!({ "resourceSubscriptions": [WATCHED], "promptsListChanged": true });
    let (mut older, mut newer) = (Events::open(session.http(Method::GET)).await, listen(&client, wanted.clone()).await);
    let mut others = listen(&other, wanted).await;

    for uri in ["test://static-text", WATCHED] {
        client.call("touch", json!({ "uri": uri })).await.value();
    }
    for events in [&mut older, &mut newer] {
        assert_eq!(events.next().await.unwrap()["params"]["uri"], WATCHED);
    }
    reply(session.request("resources/unsubscribe", json!({ "uri": WATCHED }))).await;
    client.call("touch", json!({ "uri": WATCHED })).await.value();
    for (client, events) in [(&client, &mut older), (&other, &mut others)] {
        client.call("test_trigger_prompt_change", json!({})).await.value();
        assert_eq!(events.next().await.unwrap()["method"], "notifications/prompts/list_changed");
    }
}

#[tokio::test]
async fn revoking_a_key_ends_its_streams() {
    let home = home().await;
    let (server, key) = (home.serve().await, home.key("default").await);
    let session = Session::open(server.client(&key)).await.unwrap();
    let streams = [
        Events::open(session.http(Method::GET)).await,
        listen(&session.client, json!({ "toolsListChanged": true })).await,
    ];
    home.run(&["key", "revoke", &key]).await;
    for mut events in streams {
        assert_eq!(events.next().await, None);
    }
}

#[tokio::test]
async fn a_tenant_has_only_so_many_sessions_and_streams() {
    let home = home().await;
    home.set("MORTISE_TENANT_SESSIONS", "1");
    home.set("MORTISE_TENANT_STREAMS", "1");
    let server = home.serve().await;
    let (client, other) = (server.client(&home.key("default").await), server.client(&home.tenant("other").await));
    let session = Session::open(client.clone()).await.unwrap();
    assert!(Session::open(client.clone()).await.is_none() && Session::open(other.clone()).await.is_some());

    let stream = listen(&client, json!({ "toolsListChanged": true })).await;
    assert_eq!(status(session.http(Method::GET)).await, 429);
    listen(&other, json!({ "toolsListChanged": true })).await;
    drop(stream);
    eventually("the stream's place is free", async || status(session.http(Method::GET)).await == 200).await;
    status(session.http(Method::DELETE)).await;
    assert!(Session::open(client).await.is_some());
}
