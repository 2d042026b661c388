//! Adding and replacing a connection.

use super::forms::{Form, replace_link};
use super::*;
use crate::connections::{account_read, fields, home_with_token, listed};
use crate::scripted::Service;

const CONNECT: &str = "/tenants/default/connect/scripted";

/// A console whose connection `default` is to the account `a`.
async fn connected() -> (Console, Service) {
    let (home, service) = home_with_token().await;
    home.connect("default", "scripted", &fields("a", "a")).await;
    (Console::over(home).await, service)
}

async fn replace_form(console: &Console) -> Form {
    Form::open(console, &replace_link(console).await).await
}

fn last_token(service: &Service) -> String {
    service.requests("account").pop().unwrap()["x-token"].to_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_blank_secret_is_kept_and_an_optional_one_can_be_dropped() {
    let home = Home::with_only(&["meta"]).await;
    let fields = json!({
        "ad_account_id": "act_1", "api_version": "v1", "access_token": "hunter2-token",
        "appsecret_proof": "hunter3-proof",
    });
    home.connect("default", "meta", &fields).await;
    let login = listed(&home).await[0]["loginId"].clone();
    let console = Console::over(home).await;

    let form = replace_form(&console).await;
    assert_contains!(
        form.page,
        r#"value="act_1""#,
        r#"value="v1""#,
        "As before",
        r#"name="keep.appsecret_proof" checked"#
    );
    let for_a_new_one = console.page("/tenants/default/connect/meta").await;
    assert!(!form.page.contains("hunter") && !for_a_new_one.contains("As before"), "{}", form.page);

    let changes = [("untried", ""), ("field.ad_account_id", "act_2"), ("field.api_version", ""), ("replace", "on")];
    form.saved(&console, &changes).await;
    let kept = listed(&console.home).await.remove(0);
    assert_eq!((&kept["settings"], &kept["loginId"]), (&json!({ "ad_account_id": "act_2" }), &login));

    replace_form(&console).await.saved(&console, &[("untried", ""), ("keep.appsecret_proof", "")]).await;
    assert_ne!(listed(&console.home).await[0]["loginId"], login);
    let page = replace_form(&console).await.page;
    assert!(page.contains("As before") && !page.contains("keep.appsecret_proof"), "{page}");
}

#[tokio::test]
async fn a_secret_that_was_typed_into_a_refused_form_is_asked_for_again() {
    let (console, service) = connected().await;
    let changes = [("field.token", "token-for-a+new"), ("field.account", "1")];
    let refused = replace_form(&console).await.refused(&console, &changes).await;
    assert_contains!(refused.page, "account does not look right");
    assert!(!refused.page.contains("a+new"));

    let again = refused.refused(&console, &[("field.account", "a")]).await;
    for form in [&refused, &again] {
        assert!(form.input("retype.token").is_some() && form.input("field.token").unwrap().contains(" required "));
    }
    again.saved(&console, &[("field.token", "token-for-a+new")]).await;
    assert_eq!((account_read(&console.home, None).await, &*last_token(&service)), (json!("a"), "token-for-a+new"));
}

#[tokio::test]
async fn one_that_was_left_blank_is_still_kept_after_a_refusal() {
    let (console, service) = connected().await;
    let refused = replace_form(&console).await.refused(&console, &[("field.account", "1")]).await;
    refused.saved(&console, &[("field.account", "a"), ("field.note", "changed")]).await;
    assert_eq!(
        (&listed(&console.home).await[0]["settings"]["note"], &*last_token(&service)),
        (&json!("changed"), "token-for-a")
    );
}

#[tokio::test]
async fn a_name_that_exists_or_another_account_needs_the_box_ticked() {
    let (console, _service) = connected().await;
    let as_b = [("name", "default"), ("field.account", "b"), ("field.token", "token-for-b")];
    let refused = Form::open(&console, CONNECT).await.refused(&console, &as_b).await;
    assert_eq!(account_read(&console.home, None).await, "a");
    refused.saved(&console, &[("field.token", "token-for-b"), ("replace", "on")]).await;
    assert_eq!(account_read(&console.home, None).await, "b");

    let (form, as_c) = (replace_form(&console).await, [("field.account", "c"), ("field.token", "token-for-c")]);
    form.refused(&console, &as_c).await;
    assert_eq!(account_read(&console.home, None).await, "b");
    form.saved(&console, &[as_c[0], as_c[1], ("replace", "on")]).await;
    assert_eq!(account_read(&console.home, None).await, "c");
}

#[tokio::test]
async fn a_new_login_is_tried_for_the_connections_that_share_it() {
    let (console, _service) = connected().await;
    console
        .home
        .connect_with(&["default", "scripted", "--name", "other", "--login-of", "default"], &json!({ "account": "b" }))
        .await;
    let refused = replace_form(&console).await.refused(&console, &[("field.token", "token-for-a+c")]).await;
    assert_contains!(refused.page, "The service refused the token");
    refused.saved(&console, &[("field.token", "token-for-a+b")]).await;
    assert_eq!(account_read(&console.home, Some("other")).await, "b");
}

#[tokio::test]
async fn a_short_secret_is_stored_only_once_it_is_left_unblanked() {
    let (home, _service) = home_with_token().await;
    let console = Console::over(home).await;
    let (form, short) =
        (Form::open(&console, CONNECT).await, [("untried", ""), ("field.account", "a"), ("field.token", "admin")]);
    assert!(form.input("unblanked.token").is_none());
    let refused = form.refused(&console, &short).await;
    assert_contains!(refused.page, "too short");
    refused.refused(&console, &short).await.saved(&console, &[short[0], short[2], ("unblanked.token", "on")]).await;
    let steps = json!({ "steps": [["send", "GET", crate::scripted::url("administrator")]] });
    assert_eq!(console.home.call("look", steps, &[]).await["results"][0], "administrator");
}

#[tokio::test]
async fn a_databases_url_is_tried_and_never_shown() {
    let home = Home::with_only(&["sql"]).await;
    mortise_tests::write(home.plugins().join("db.sql.yaml"), "query: true");
    home.write_grant("db", "allow.sql = 'read'");
    let file = home.workspace().join("people.db");
    mortise_tests::run_sqlite_script(&file, "create table people (name)");
    let console = Console::over(home).await;
    let form = Form::open(&console, "/tenants/default/connect/db").await;
    let refused = form.refused(&console, &[("field.url", "postgres://a:hunter2@127.0.0.1/b?passfile=c")]).await;
    assert!(refused.page.contains("Take passfile out") && !refused.page.contains("hunter2"), "{}", refused.page);
    refused.saved(&console, &[("field.url", &format!("sqlite://{}", file.display()))]).await;
    let found = console.home.call("db_query", json!({ "sql": "select count(*) from people" }), &[]).await;
    assert_eq!(found["rows"], json!([[0]]));
}

#[tokio::test]
async fn an_upstreams_token_is_tried_and_its_tool_is_called() {
    let home = Home::with_only(&[]).await;
    let mut command = tokio::process::Command::new(mortise_tests::node());
    command.arg(mortise_tests::root().join("tests/servers/scripted.mjs")).arg("http").arg(home.workspace());
    command.args(["--token", "good-secret"]).stderr(std::process::Stdio::piped()).kill_on_drop(true);
    let upstream = Server::start(command).await;
    let added =
        home.pipe(&["upstream", "add", "up", &format!("{}/mcp", upstream.origin), "--yes"], "good-secret-1").await;
    assert_eq!(added.code, 0, "{added:#?}");
    home.run(&["tenant", "add", "acme"]).await;
    let console = Console::over(home).await;
    let form = Form::open(&console, "/tenants/acme/connect/up").await;
    let refused = form.refused(&console, &[("field.token", "wrong-secret-1")]).await;
    assert_contains!(refused.page, "does not work");
    refused.saved(&console, &[("field.token", "good-secret-2")]).await;
    let result = console.submit("/try?tenant=acme&tool=up_whoami", &[]).await.text().await.unwrap();
    assert_contains!(words(&result), "Result ok up_whoami as acme", "Bearer REDACTED");
}
