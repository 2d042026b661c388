//! `connect` breaks no connection that works, and moves none to another account without a yes.

use mortise_tests::{Terminal, assert_contains};

use super::*;

/// `default` is the account `a`, and `b` shares its login.
async fn two_accounts_under_one_login() -> (Home, Service) {
    let (home, service) = home_with_token().await;
    store(&home, &[], &fields("a", "a+b")).await;
    store(&home, &["--name", "b", "--login-of", "default"], &json!({ "account": "b" })).await;
    (home, service)
}

#[tokio::test]
async fn a_second_account_piped_without_a_name_replaces_nothing() {
    let (home, _service) = two_accounts_under_one_login().await;
    let before = listed(&home).await;
    for second in [fields("c", "nothing"), fields("c", "a+b+c"), fields("a", "a+b+c")] {
        for flags in [&[][..], &["--no-test"]] {
            assert_contains!(refusal(&home, flags, &second).await, "--yes", "--name");
        }
    }
    assert_eq!(listed(&home).await, before);

    store(&home, &["--yes"], &fields("c", "b+c")).await;
    assert_eq!([account_read(&home, None).await, account_read(&home, Some("b")).await], ["c", "b"]);
}

#[tokio::test]
async fn a_replacement_is_tried_for_each_connection_that_it_changes() {
    let (home, _service) = two_accounts_under_one_login().await;
    let before = listed(&home).await;
    for opens in ["nothing", "a", "b"] {
        let token = json!({ "token": format!("token-for-{opens}") });
        assert_contains!(refusal(&home, &["--update"], &token).await, "The service refused the token");
        assert_contains!(refusal(&home, &["--yes"], &fields("a", opens)).await, "The service refused the token");
    }
    assert_eq!(listed(&home).await, before);
    assert_eq!([account_read(&home, None).await, account_read(&home, Some("b")).await], ["a", "b"]);

    // With `--alone` it changes only one.
    store(&home, &["--update", "--alone"], &json!({ "token": "token-for-a" })).await;
    assert_eq!([account_read(&home, None).await, account_read(&home, Some("b")).await], ["a", "b"]);
}

#[tokio::test]
async fn neither_a_new_piped_connection_nor_a_replacement_with_no_test_is_tried() {
    let (home, service) = home_with_token().await;
    store(&home, &[], &fields("a", "nothing")).await;
    store(&home, &["--yes", "--no-test"], &fields("b", "nothing")).await;
    assert!(service.requests("account").is_empty());
    assert_eq!(listed(&home).await[0]["settings"]["account"], "b");
}

#[tokio::test]
async fn an_update_needs_a_yes_only_if_it_changes_the_account() {
    let (home, _service) = two_accounts_under_one_login().await;
    store(&home, &["--update"], &json!({ "account": " a ", "note": "optional", "token": "token-for-a+b+c" })).await;
    assert_contains!(refusal(&home, &["--update"], &json!({ "account": "c" })).await, "--yes");
    assert_eq!(account_read(&home, None).await, "a");
    store(&home, &["--update", "--yes"], &json!({ "account": "c" })).await;
    assert_eq!(account_read(&home, None).await, "c");
}

#[tokio::test]
async fn at_a_terminal_only_a_yes_replaces() {
    let (home, _service) = two_accounts_under_one_login().await;
    for (answer, account) in [("", "a"), ("no", "a"), ("y", "b")] {
        let mut terminal = Terminal::mortise(&home, 100, &["connect", "default", "scripted"]);
        for (prompt, line) in
            [("account [a]: ", "b"), ("note [optional]: ", ""), ("[hidden]: ", ""), ("[y/N] ", answer)]
        {
            terminal.answer(prompt, line).await;
        }
        assert_eq!((terminal.end().await.0, account_read(&home, None).await), (answer == "y", json!(account)));
    }
}

#[tokio::test]
async fn adding_default_beside_a_lone_connection_needs_a_yes_since_calls_would_move() {
    let (home, _service) = home_with_token().await;
    store(&home, &["--name", "a"], &fields("a", "a")).await;
    assert_contains!(refusal(&home, &[], &fields("b", "b")).await, "--yes", "--name");
    assert_eq!(account_read(&home, None).await, "a");
    store(&home, &["--yes"], &fields("b", "b")).await;
    assert_eq!(account_read(&home, None).await, "b");
}

#[tokio::test]
async fn connections_that_move_to_a_new_login_show_its_client_id() {
    let (home, service) = home_with_oauth().await;
    store(&home, &["--name", "a"], &service.oauth_login("a", "old-app")).await;
    store(&home, &["--name", "b", "--login-of", "a"], &json!({ "account": "b", "note": "its own" })).await;
    store(&home, &["--name", "a", "--yes"], &service.oauth_login("a", "new-app")).await;

    let settings = json!({ "account": "b", "note": "its own", "client_id": "new-app" });
    assert_eq!(listed(&home).await[1]["settings"], settings);
    let seen = home.call("look", json!({ "account": "b", "steps": [["settings"]] }), &[]).await;
    assert_eq!((&seen["results"][0], account_read(&home, Some("b")).await), (&settings, json!("b")));
}

#[tokio::test]
async fn reusing_a_removed_connections_name_changes_no_other_connection() {
    let (home, _service) = home_with_token().await;
    store(&home, &["--name", "a"], &fields("a", "a+b+c+d")).await;
    for name in ["b", "c"] {
        store(&home, &["--name", name, "--login-of", "a"], &json!({ "account": name })).await;
    }
    remove(&home, "a").await;
    let others = listed(&home).await;
    for (flags, fields) in [(&[][..], fields("d", "d")), (&["--login-of", "c"], json!({ "account": "d" }))] {
        store(&home, &[&["--name", "a"], flags].concat(), &fields).await;
        assert_eq!(listed(&home).await[1..], others, "{flags:?}");
        remove(&home, "a").await;
    }
    assert_eq!([account_read(&home, Some("b")).await, account_read(&home, Some("c")).await], ["b", "c"]);
}
