//! `ask_choice`: through the client, the pipe's files and the terminal.

use std::path::PathBuf;

use mortise_tests::{Home, Reply, Stdio, assert_contains, eventually, write};
use serde_json::{Value, json};

use super::person::{Pipe, Terminal};

fn question() -> Value {
    json!({ "question": "Which?", "choices": ["Red", "Blue"] })
}

async fn ask(host: &mut Stdio) -> u64 {
    host.send("tools/call", json!({ "name": "ask_choice", "arguments": question() })).await
}

/// The answer in a reply, or the error's code.
async fn outcome(host: &mut Stdio, id: u64) -> Value {
    let reply = Reply(host.reply_to(id).await);
    if reply.is_error() { reply.error()["error"].take() } else { serde_json::from_str(reply.text()).unwrap() }
}

fn blue() -> Value {
    json!({ "type": "choice", "selected": "Blue", "index": 1 })
}

fn choice_pipe(home: &Home) -> Pipe {
    let Pipe { request, response } = Pipe::new(home);
    Pipe { request: request.with_extension("qreq"), response: response.with_extension("qres") }
}

#[tokio::test]
async fn a_client_that_shows_forms_is_asked() {
    let home = Home::with_only(&["ask_choice"]).await;
    home.set("PERCLST_SESSION_ID", "s1");
    choice_pipe(&home);
    home.set("MORTISE_APPROVAL_TIMEOUT", "50ms");
    let mut host = Stdio::start(home.command(&["stdio"]));
    host.initialize(json!({ "elicitation": {} })).await;
    for (answer, expected) in [
        (json!({ "action": "accept", "content": { "choice": "Blue" } }), blue()),
        (
            json!({ "action": "accept", "content": { "other": "Green" } }),
            json!({ "type": "other", "message": "Green" }),
        ),
        (json!({ "action": "decline" }), json!({ "type": "chat_needed", "session_id": "s1" })),
        (json!({ "action": "accept", "content": { "choice": "Green" } }), json!("no_answer")),
        (json!({ "action": "cancel" }), json!("no_answer")),
    ] {
        let id = ask(&mut host).await;
        let form = host.wait_for(|message| message["method"] == "elicitation/create").await;
        assert_eq!(form["params"]["requestedSchema"]["properties"]["choice"]["enum"], question()["choices"]);
        host.write_line(&json!({ "jsonrpc": "2.0", "id": form["id"], "result": answer }).to_string()).await;
        assert_eq!(outcome(&mut host, id).await, expected);
    }
}

#[tokio::test]
async fn the_pipe_is_asked_otherwise_and_its_answer_is_checked() {
    let home = Home::with_only(&["ask_choice"]).await;
    home.set("PERCLST_PERMISSION_AUTO_YES", "1");
    let pipe = choice_pipe(&home);
    write(&pipe.response, blue().to_string());
    let mut host = home.stdio(&[]).await;
    let other = json!({ "type": "other", "message": "Green" });
    for (answer, expected) in [
        (other.clone(), other),
        (blue(), blue()),
        (json!({ "type": "chat_needed" }), json!({ "type": "chat_needed", "session_id": "" })),
        (json!({ "type": "choice", "selected": "Blue", "index": 0 }), json!("no_answer")),
        (json!({ "type": "maybe" }), json!("no_answer")),
    ] {
        let id = ask(&mut host).await;
        assert_eq!(pipe.take_without_id().await, question());
        pipe.answer(&answer).await;
        assert_eq!(outcome(&mut host, id).await, expected);
    }
    assert_eq!(pipe.files_left(), 0);
}

#[tokio::test]
async fn a_late_answer_never_answers_the_next_question() {
    let home = Home::with_only(&["ask_choice"]).await;
    let pipe = choice_pipe(&home);
    let mut host = home.stdio(&[]).await;
    let first = ask(&mut host).await;
    pipe.take().await;
    host.notify("notifications/cancelled", json!({ "requestId": first })).await;

    let second = ask(&mut host).await;
    pipe.take().await;
    pipe.answer(&json!({ "type": "choice", "selected": "Red", "index": 0 })).await;
    pipe.answer(&blue()).await;
    assert_eq!(outcome(&mut host, second).await, blue());
}

#[tokio::test]
async fn the_terminal_asks_again_after_a_typo_and_its_last_entry_asks_for_a_chat() {
    let home = Home::with_only(&["ask_choice"]).await;
    let temporary: PathBuf = home.workspace();
    home.set("TMPDIR", temporary.to_str().unwrap());
    home.set("PERCLST_SESSION_ID", "s1");
    let (mut terminal, mut host) = Terminal::with_host(&home).await;
    let id = ask(&mut host).await;
    assert_contains!(terminal.read_until("Choose 1 to 3: ").await, "Which?", "2. Blue", "3. None of these");
    terminal.press("22\n").await;
    terminal.read_until("Choose 1 to 3: ").await;
    terminal.press("2\n").await;
    assert_eq!(outcome(&mut host, id).await, blue());

    let id = ask(&mut host).await;
    terminal.read_until("Choose 1 to 3: ").await;
    terminal.press("3\n").await;
    assert_eq!(outcome(&mut host, id).await, json!({ "type": "chat_needed", "session_id": "s1" }));
    eventually("the chat is signalled", async || temporary.join("perclst-chat-s1").exists()).await;
}

#[tokio::test]
async fn a_bad_question_and_a_remote_caller_get_an_error() {
    let home = Home::with_only(&["ask_choice"]).await;
    let pipe = choice_pipe(&home);
    let (key, server) = (home.key("default").await, home.serve().await);
    for (choices, fault) in [
        (json!(["a"]), "from 2 to"),
        (json!(["a", " "]), "is empty"),
        (json!(["a", "a"]), "given twice"),
        (json!(["a", "b"]), "not at the host's machine"),
    ] {
        let reply = server.client(&key).call("ask_choice", json!({ "question": "Which?", "choices": choices })).await;
        assert_contains!(reply.error()["message"], fault);
    }
    assert_eq!(pipe.files_left(), 0);
}
