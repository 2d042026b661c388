//! `ask_permission`, on each channel.

use mortise_tests::{Home, Stdio, assert_contains, eventually, write};
use serde_json::{Value, json};

use super::person::{Pipe, Terminal, allow, decisions, deny};

async fn home() -> Home {
    Home::with_only(&["ask_permission", "ping"]).await
}

fn input(command: &str) -> Value {
    json!({ "command": command })
}

async fn ask(host: &mut Stdio, command: &str) -> u64 {
    let arguments = json!({ "tool_name": "Bash", "input": input(command), "tool_use_id": "use-1" });
    host.send("tools/call", json!({ "name": "ask_permission", "arguments": arguments })).await
}

/// Asserts the exact result: one text block, and no `structuredContent`.
async fn assert_reply(host: &mut Stdio, id: u64, decision: Value) {
    let mut result = host.reply_to(id).await["result"].take();
    result.as_object_mut().unwrap().retain(|key, value| (key.as_str(), &*value) != ("isError", &json!(false)));
    assert_eq!(result, json!({ "content": [{ "type": "text", "text": decision.to_string() }] }));
}

#[tokio::test]
async fn with_nobody_to_ask_the_answer_is_no() {
    let home = home().await;
    let mut host = home.stdio(&[]).await;
    let tools = host.request("tools/list", json!({})).await["result"]["tools"].take();
    let tool = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "ask_permission").unwrap();
    assert_eq!(tool.get("outputSchema"), None);
    let id = ask(&mut host, "ls").await;
    let denial = host.reply_to(id).await;
    assert_contains!(denial["result"]["content"][0]["text"].as_str().unwrap(), r#"{"behavior":"deny""#, "Nobody could");
    assert_eq!(decisions(&home).await, ["deny by none"]);
}

#[tokio::test]
async fn auto_yes_goes_before_the_pipe() {
    let home = home().await;
    let pipe = Pipe::new(&home);
    home.set("PERCLST_PERMISSION_AUTO_YES", "1");
    let mut host = home.stdio(&[]).await;
    let id = ask(&mut host, "ls").await;
    assert_reply(&mut host, id, allow(&input("ls"))).await;
    assert_eq!((decisions(&home).await, pipe.files_left()), (vec!["allow by auto".to_owned()], 0));
}

#[tokio::test]
async fn at_a_terminal_only_y_and_yes_allow() {
    let home = home().await;
    let (mut terminal, mut host) = Terminal::with_host(&home).await;
    for (keys, allows) in
        [("y\r", true), (" YES \r", true), ("n\r", false), ("\r", false), ("yep\r", false), ("\x04", false)]
    {
        let id = ask(&mut host, "ls -l").await;
        assert_contains!(terminal.answer(keys).await, "Tool: Bash", r#""command": "ls -l""#);
        assert_reply(&mut host, id, if allows { allow(&input("ls -l")) } else { deny("The user denied permission.") })
            .await;
    }
    assert_eq!(decisions(&home).await[1..3], ["allow by terminal", "deny by terminal"]);
}

#[tokio::test]
async fn the_input_cannot_redraw_the_prompt() {
    let home = home().await;
    let (mut terminal, mut host) = Terminal::with_host(&home).await;
    let arguments = json!({ "tool_name": "Bash\x1b[2J\rRead", "input": input("rm\x1b[1K\u{9b}2J\u{202e}\x7f") });
    host.send("tools/call", json!({ "name": "ask_permission", "arguments": arguments })).await;
    let question = terminal.answer("n\r").await;
    assert!(!question.contains(['\x1b', '\u{9b}', '\u{202e}', '\x7f']), "{question:?}");
    assert_contains!(question, r"Tool: Bash\u{1b}[2J\rRead");
}

#[tokio::test]
async fn a_terminal_takes_two_questions_in_turn_and_one_yes_answers_one() {
    let home = home().await;
    let (mut terminal, mut host) = Terminal::with_host(&home).await;
    let mut calls = [(ask(&mut host, "one").await, "one"), (ask(&mut host, "two").await, "two")];
    if terminal.answer("y\ry\r").await.contains("two") {
        calls.reverse();
    }
    assert_reply(&mut host, calls[0].0, allow(&input(calls[0].1))).await;
    assert_contains!(terminal.answer("n\r").await, calls[1].1);
    assert_reply(&mut host, calls[1].0, deny("The user denied permission.")).await;
}

#[tokio::test]
async fn a_terminal_that_stays_silent_denies_and_a_late_yes_answers_nothing() {
    let home = home().await;
    home.set("MORTISE_APPROVAL_TIMEOUT", "200ms");
    let (mut terminal, mut host) = Terminal::with_host(&home).await;
    for _ in 0..2 {
        let id = ask(&mut host, "ls").await;
        assert_reply(&mut host, id, deny("Nobody answered in 200ms.")).await;
        terminal.read_until("no longer open.").await;
        terminal.press("yes\r").await;
        terminal.read_until("yes\r\n").await;
    }
}

#[tokio::test]
async fn the_pipe_carries_the_arguments_and_the_answer() {
    let home = home().await;
    let pipe = Pipe::new(&home);
    write(&pipe.response, allow(&input("ls")).to_string());
    let mut host = home.stdio(&[]).await;
    for answer in [deny("Not now."), allow(&input("ls")), allow(&input("ls, as edited"))] {
        let id = ask(&mut host, "ls").await;
        assert_eq!(
            pipe.take_without_id().await,
            json!({ "tool_name": "Bash", "input": input("ls"), "tool_use_id": "use-1" })
        );
        write(&pipe.response, r#"{"behavior":"allow""#);
        host.call("ping", json!({})).await;
        pipe.answer(&answer).await;
        assert_reply(&mut host, id, answer).await;
    }
    assert_eq!(decisions(&home).await, ["deny by pipe", "allow by pipe", "allow by pipe"]);
    assert_eq!(pipe.files_left(), 0);
}

#[tokio::test]
async fn a_pipe_that_stays_silent_denies_and_withdraws_the_question() {
    let home = home().await;
    let pipe = Pipe::new(&home);
    home.set("MORTISE_APPROVAL_TIMEOUT", "200ms");
    let mut host = home.stdio(&[]).await;
    let id = ask(&mut host, "ls").await;
    assert_reply(&mut host, id, deny("Nobody answered in 200ms.")).await;
    assert_eq!(pipe.files_left(), 0);
}

#[tokio::test]
async fn a_late_yes_never_answers_a_later_question() {
    let home = home().await;
    let pipe = Pipe::new(&home);
    let mut host = home.stdio(&[]).await;
    let abandoned = ask(&mut host, "first").await;
    pipe.take().await;
    host.notify("notifications/cancelled", json!({ "requestId": abandoned })).await;
    for command in ["second", "third"] {
        let id = ask(&mut host, command).await;
        assert_eq!(pipe.take().await["input"], input(command));
        pipe.answer(&allow(&input("first"))).await;
        pipe.answer(&deny(command)).await;
        assert_reply(&mut host, id, deny(command)).await;
    }
}

#[tokio::test]
async fn questions_take_turns_at_the_pipe_even_from_two_hosts() {
    let home = home().await;
    let pipe = Pipe::new(&home);
    let (mut host, mut other) = (home.stdio(&[]).await, home.stdio(&[]).await);
    let ids = [ask(&mut host, "one").await, ask(&mut host, "two").await, ask(&mut other, "three").await];
    for _ in ids {
        let question = pipe.take().await;
        pipe.answer(&deny(question["input"]["command"].as_str().unwrap())).await;
    }
    assert_reply(&mut host, ids[0], deny("one")).await;
    assert_reply(&mut host, ids[1], deny("two")).await;
    assert_reply(&mut other, ids[2], deny("three")).await;
}

#[tokio::test]
async fn the_queue_is_bounded() {
    let home = home().await;
    let pipe = Pipe::new(&home);
    let mut host = home.stdio(&[]).await;
    for _ in 0..33 {
        ask(&mut host, "ls").await;
    }
    assert_contains!(host.receive().await, "Too many questions");
    eventually("the others still wait", async || pipe.request.exists()).await;
}

#[tokio::test]
async fn a_second_yes_typed_just_after_the_first_does_not_answer_the_next_question() {
    // The host pauses before it asks again. An attempt in which a busy machine types after that pause shows nothing.
    for _ in 0..5 {
        let home = home().await;
        let (mut terminal, mut host) = Terminal::with_host(&home).await;
        let ids = [ask(&mut host, "ls").await, ask(&mut host, "ls").await];
        terminal.answer("y\r").await;
        tokio::time::sleep(std::time::Duration::from_millis(150)).await;
        terminal.press("y\r").await;
        if terminal.read_until("Allow? [y/N] ").await.matches("y\r\n").count() == 2 {
            terminal.press("n\r").await;
            for id in ids {
                host.reply_to(id).await;
            }
            return assert_eq!(decisions(&home).await, ["allow by terminal", "deny by terminal"]);
        }
    }
    panic!("the next question always came at once");
}

fn with_id(mut answer: Value, question: &Value) -> Value {
    answer["id"] = json!(question["id"].as_str().expect("a question has an id"));
    answer
}

/// Has a host of its own ask about `command`, and kills that host once the question is taken. Gives the question.
async fn abandon(home: &Home, pipe: &Pipe, command: &str) -> Value {
    let mut host = home.stdio(&[]).await;
    ask(&mut host, command).await;
    let question = pipe.take().await;
    host.kill().await;
    question
}

#[tokio::test]
async fn a_late_yes_without_an_id_never_answers_another_hosts_question() {
    let home = home().await;
    let pipe = Pipe::new(&home);
    let mut host = home.stdio(&[]).await;
    // In the last case the two questions are alike, so repeating the input does not tell them apart.
    for (late, open) in
        [(json!({ "behavior": "allow" }), "rm"), (allow(&input("ls")), "rm"), (allow(&input("ls")), "ls")]
    {
        abandon(&home, &pipe, "ls").await;
        let id = ask(&mut host, open).await;
        let question = pipe.take().await;
        pipe.answer(&late).await;
        write(&pipe.response, json!({ "behavior": "deny", "message": "No.", "id": question["id"] }).to_string());
        assert_reply(&mut host, id, deny("No.")).await;
    }
}

#[tokio::test]
async fn while_an_answer_is_owed_a_yes_that_repeats_the_input_counts_and_afterwards_a_bare_one_does() {
    let home = home().await;
    let pipe = Pipe::new(&home);
    let (mut host, bare_yes) = (home.stdio(&[]).await, json!({ "behavior": "allow" }));
    abandon(&home, &pipe, "abandoned").await;

    let id = ask(&mut host, "first").await;
    pipe.take().await;
    pipe.answer(&allow(&input("first"))).await;
    assert_reply(&mut host, id, allow(&input("first"))).await;
    assert!(home.beside("pipe/ask.owed").exists());

    let id = ask(&mut host, "second").await;
    pipe.take().await;
    pipe.answer(&deny("The late answer.")).await;
    pipe.answer(&bare_yes).await;
    assert_reply(&mut host, id, allow(&input("second"))).await;
}

#[tokio::test]
async fn an_id_settles_which_question_an_answer_is_for() {
    let home = home().await;
    let pipe = Pipe::new(&home);
    let mut host = home.stdio(&[]).await;
    let (abandoned, _still_owed) = (abandon(&home, &pipe, "ls").await, abandon(&home, &pipe, "ls").await);

    for (answer, decision) in [(json!({ "behavior": "allow" }), allow(&input("ls"))), (deny("No."), deny("No."))] {
        let id = ask(&mut host, "ls").await;
        let question = pipe.take().await;
        for other in [&abandoned, &json!({ "id": "never-asked" })] {
            pipe.answer(&with_id(allow(&input("for another")), other)).await;
        }
        pipe.answer(&with_id(answer, &question)).await;
        assert_reply(&mut host, id, decision).await;
    }
}
