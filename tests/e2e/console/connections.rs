//! Replacing a connection.

use super::*;

const FORM: &str = "/tenants/default/connect/meta";

/// Sends the form with only the account filled in, and these controls. Gives the connection as it is then stored.
async fn replace(console: &Console, controls: &[(&str, &str)]) -> Value {
    let form = [("name", "default"), ("untried", ""), ("field.ad_account_id", "act_2"), ("field.access_token", "")];
    let response = console.submit(FORM, &[&form[..], controls].concat()).await;
    let (status, page) = (response.status(), response.text().await.unwrap());
    assert_eq!(status, 303, "{page}");
    console.home.json(&["connection", "list", "--json"]).await[0].take()
}

#[tokio::test]
async fn a_blank_secret_is_kept_and_an_optional_one_can_be_dropped() {
    let home = Home::with_only(&["meta"]).await;
    let fields = json!({ "ad_account_id": "act_1", "api_version": "v1", "access_token": "hunter2", "appsecret_proof": "hunter3" });
    home.connect("default", "meta", &fields).await;
    let login = home.json(&["connection", "list", "--json"]).await[0]["loginId"].take();
    let (console, filled_in) = (Console::over(home).await, format!("{FORM}?name=default"));
    let page = console.page(&filled_in).await;
    assert_contains!(page, r#"value="act_1""#, r#"value="v1""#, "As before", r#"name="keep.appsecret_proof" checked"#);
    assert!(!page.contains("hunter") && !console.page(FORM).await.contains("As before"), "{page}");

    let kept = replace(&console, &[("keep.appsecret_proof", "on")]).await;
    assert_eq!((&kept["settings"], &kept["loginId"]), (&json!({ "ad_account_id": "act_2" }), &login));

    assert_ne!(replace(&console, &[]).await["loginId"], login);
    let page = console.page(&filled_in).await;
    assert!(page.contains("As before") && !page.contains("keep.appsecret_proof"), "{page}");
}
