//! Sessions and streams belong to the caller that opened them, and are bounded.

use mortise_tests::{Client, Server, eventually, http};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Events, current, home, message, reply};
use crate::production::Site;

const WATCHED: &str = "test://watched-resource";

#[derive(Clone)]
pub struct Session {
    client: Client,
    id: String,
}

impl Session {
    async fn open(client: Client) -> Self {
        Self::of_revision(client, "2025-11-25").await
    }

    pub async fn of_revision(client: Client, revision: &str) -> Self {
        let hello = json!({ "protocolVersion": revision, "capabilities": { "elicitation": {} }, "clientInfo": { "name": "tests", "version": "1" } });
        let response = client.post().body(message("initialize", hello)).send().await.unwrap();
        let session = Self { id: response.headers()["mcp-session-id"].to_str().unwrap().to_owned(), client };
        assert_eq!(session.tell(json!({ "method": "notifications/initialized" })).await, 202);
        session
    }

    /// The same session, through another process.
    fn at(&self, server: &Server) -> Self {
        Self { client: server.client(&self.client.key), id: self.id.clone() }
    }

    fn with_key(&self, key: &str) -> Self {
        let mut thief = self.clone();
        thief.client.key = key.to_owned();
        thief
    }

    pub fn http(&self, method: Method) -> RequestBuilder {
        let request =
            http().request(method, &self.client.url).bearer_auth(&self.client.key).header("mcp-session-id", &self.id);
        request.header("content-type", "application/json").header("accept", "application/json, text/event-stream")
    }

    pub fn request(&self, method: &str, params: Value) -> RequestBuilder {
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
    let session = Session::open(server.client(&home.key("default").await)).await;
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
    assert_eq!(status(session.http(Method::DELETE)).await, 204);
    assert_eq!(status(session.request("ping", json!({}))).await, 404);
}

#[tokio::test]
async fn a_session_from_before_a_restart_carries_on() {
    let home = home().await;
    let (before, key) = (home.serve().await, home.key("default").await);
    let old = Session::open(before.client(&key)).await;
    let mut events = Events::open(old.http(Method::GET)).await;
    assert!(before.stop().await.success() && events.next().await.is_none());
    let after = home.serve().await;
    let session = old.at(&after);
    assert_eq!(
        reply(session.request("tools/call", json!({ "name": "ping" }))).await["result"]["structuredContent"]["ok"],
        true
    );
    assert_eq!(status(session.http(Method::GET)).await, 200);
    // An id that this home did not make is no session, and its requests are served without one.
    let foreign = Session { id: "4f9c2a6e-0b1d-4c57-9a3e-7d8f5b2c1e60".to_owned(), ..session };
    assert_eq!((status(foreign.request("ping", json!({}))).await, status(foreign.http(Method::GET)).await), (200, 405));
}

#[tokio::test]
async fn each_request_of_a_session_may_reach_another_replica() {
    let site = Site::on_postgres().await;
    site.home.install("conformance");
    site.home.install("probe");
    site.home.write_grant("probe", "limits.timeout = '1h'");
    let ((_first, client), replica) = (site.serve().await, site.replica());
    let second = replica.serve().await;
    let here = Session::open(client.clone()).await;
    let there = here.at(&second);
    let call = |session: &Session, name: &str| {
        Events::open(session.request("tools/call", json!({ "name": name, "_meta": { "progressToken": 1 } })))
    };

    assert_eq!(call(&there, "test_tool_with_progress").await.next().await.unwrap()["method"], "notifications/progress");
    let mut asking = call(&there, "test_input_required_result_elicitation").await;
    let answer = json!({ "id": asking.next().await.unwrap()["id"], "result": { "action": "accept", "content": { "name": "Ada" } } });
    assert_eq!(here.tell(answer).await, 202);
    assert_eq!(asking.next().await.unwrap()["result"]["content"][0]["text"], "Hello, Ada!");

    let mut spinning = call(&there, "spin").await;
    assert_eq!(spinning.next().await.unwrap()["params"]["data"], "spinning");
    here.tell(json!({ "method": "notifications/cancelled", "params": { "requestId": 1 } })).await;
    assert_eq!(spinning.next().await, None);

    reply(here.request("logging/setLevel", json!({ "level": "emergency" }))).await;
    eventually("the level holds there", async || {
        let logging = there.request("tools/call", json!({ "name": "test_logging_tool" }));
        logging.send().await.unwrap().headers()["content-type"] == "application/json"
    })
    .await;

    let mut notices = Events::open(there.http(Method::GET)).await;
    assert_eq!(status(here.http(Method::DELETE)).await, 204);
    assert_eq!(notices.next().await, None);
    assert_eq!(status(there.request("ping", json!({}))).await, 404);
    assert!(second.stop().await.success());
    assert_eq!(status(here.at(&replica.serve().await).request("ping", json!({}))).await, 404);
}

#[tokio::test]
async fn cancelling_stops_the_guest() {
    let home = home().await;
    let server = home.serve().await;
    let session = Session::open(server.client(&home.key("default").await)).await;
    let mut events = Events::open(session.request("tools/call", json!({ "name": "spin" }))).await;
    assert_eq!(events.next().await.unwrap()["params"]["data"], "spinning");
    // In a session, a connection that closes cancels nothing.
    drop(events);
    session.client.call("ping", json!({})).await.value();
    assert_eq!(home.audit().await.len(), 1);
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
    let session = Session::open(client.clone()).await;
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
async fn a_change_waits_for_the_first_stream_and_a_newer_stream_takes_over() {
    let home = home().await;
    let server = home.serve().await;
    let session = Session::open(server.client(&home.key("default").await)).await;
    let mut older = None::<Events>;
    session.client.call("test_trigger_prompt_change", json!({})).await.value();
    for _ in 0..2 {
        let mut events = Events::open(session.http(Method::GET)).await;
        if let Some(mut older) = older.take() {
            assert_eq!(older.next().await, None);
            session.client.call("test_trigger_prompt_change", json!({})).await.value();
        }
        assert_eq!(events.next().await.unwrap()["method"], "notifications/prompts/list_changed");
        older = Some(events);
    }
}

#[tokio::test]
async fn revoking_a_key_ends_its_streams() {
    let home = home().await;
    let (server, key) = (home.serve().await, home.key("default").await);
    let session = Session::open(server.client(&key)).await;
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
    let session = Session::open(client.clone()).await;
    let deleted = Session::open(client.clone()).await;
    assert_eq!(status(deleted.http(Method::DELETE)).await, 204);
    // Each pushes the other out of memory, and is as it was when it comes back.
    assert_eq!(
        (status(session.request("ping", json!({}))).await, status(deleted.request("ping", json!({}))).await),
        (200, 404)
    );

    let stream = listen(&client, json!({ "toolsListChanged": true })).await;
    assert_eq!(status(session.http(Method::GET)).await, 429);
    listen(&other, json!({ "toolsListChanged": true })).await;
    drop(stream);
    eventually("the stream's place is free", async || status(session.http(Method::GET)).await == 200).await;
}
