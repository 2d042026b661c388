//! The stock adapters' sign-ins, against the fakes.

use mortise_tests::Terminal;

use super::*;

async fn health(home: &Home, platform: &str, account: &str) -> Value {
    let arguments = json!({ "platform": platform, "dateRange": "last_7_days", "account": account });
    home.call("get_account_health", arguments, &[]).await
}

#[tokio::test]
async fn each_platform_signs_in_and_offers_the_logins_accounts() {
    let home = Home::with_only(&["google", "meta", "tiktok", "get_account_health"]).await;
    let (fakes, client) = (platforms_behind(&home), platforms_client().to_string());
    fakes.rotate_refresh_tokens();
    for platform in ["google", "meta", "tiktok"] {
        let command = ["connect", "default", platform, "--account", "222-222-2222,3333333333"];
        let (succeeded, said) = SigningIn::start(&home, &command, &client).await.finish(&mut Browser::of("ada")).await;
        assert!(succeeded && !said.contains("Fake-Client-Secret"), "{said}");
        assert_contains!(said, "1111111111  Account 1111111111", "Stored the connection account-2222222222");
        assert_eq!(said.contains("Account 4444444444 is left out"), platform == "google", "{said}");
        let report = health(&home, platform, "account-3333333333").await;
        assert!(report.get("error").is_none(), "{report}");
    }
    assert!(
        fakes
            .requests()
            .iter()
            .any(|request| request.query.get("appsecret_proof").is_some_and(|proof| proof.len() == 64))
    );
    let logins = mortise_tests::query_sqlite(&home.path().join("mortise.db"), "SELECT count(*) FROM logins");
    assert_eq!((logins.as_str(), home.run(&["connection", "list"]).await.lines().count()), ("3", 6));

    // The client is kept, and a connection that is signed in again keeps its account.
    let again = SigningIn::start(&home, &["connect", "default", "meta", "--name", "account-2222222222"], "").await;
    let (succeeded, said) = again.finish(&mut Browser::of("ada")).await;
    assert!(succeeded && !said.contains("This login sees"), "{said}");

    // A token that is pasted later does not go out with the proof of the old one.
    fakes.replace_login(&Account::new("1111111111").token, "A-System-Users-Token");
    let update = ["connect", "default", "meta", "--name", "account-2222222222", "--update"];
    assert_eq!(home.pipe(&update, r#"{"access_token": "A-System-Users-Token"}"#).await.code, 0);
    assert_eq!(fakes.requests().pop().unwrap().query.get("appsecret_proof"), None);

    let unsaid = SigningIn::start(&home, &["connect", "default", "tiktok", "--name", "more"], "").await;
    let (succeeded, said) = unsaid.finish(&mut Browser::of("ada")).await;
    assert!(!succeeded && said.contains("--account"), "{said}");
    assert_eq!(mortise_tests::query_sqlite(&home.path().join("mortise.db"), "SELECT count(*) FROM logins"), "3");
}

#[tokio::test]
async fn on_a_machine_with_no_browser_the_address_is_pasted() {
    let home = Home::with_only(&["tiktok"]).await;
    let (_fakes, client) = (platforms_behind(&home), platforms_client());
    home.set("BROWSER", "true");
    let command = ["connect", "default", "tiktok", "--browser", "--redirect-uri", "https://example.com/back"];
    let mut terminal = Terminal::mortise(&home, 500, &command);
    terminal.answer("api_version [optional]: ", "").await;
    terminal.answer("campaign_groups [optional]: ", "").await;
    terminal.answer("client_id: ", client["client_id"].as_str().unwrap()).await;
    terminal.answer("client_secret [if it has one] [hidden]: ", client["client_secret"].as_str().unwrap()).await;
    terminal.answer("Paste that page's address: ", "example.com/back?state=another").await;

    let url = terminal.text().lines().find(|line| line.starts_with("http://localhost")).unwrap().to_owned();
    let mut browser = Browser::of("ada");
    browser.stops_before = Some("/back");
    terminal.answer("address bar.\nPaste that page's address: ", &format!(" {} ", browser.open(&url).await.url)).await;
    terminal.answer("or `all`: ", "7").await;
    terminal.answer("none of this login's accounts", "2").await;
    let (succeeded, screen) = terminal.end().await;
    assert!(succeeded, "{screen}");
    assert_contains!(home.run(&["connection", "list"]).await, "advertiser_id=2222222222");
    home.run(&["connection", "test", "default", "tiktok"]).await;
}

#[tokio::test]
async fn a_pasted_connection_lends_its_client_only_to_its_own_token_endpoint() {
    let company = Company::new(&[]).await;
    let (home, origin, mut manifest) = (&company.home, &company.provider.origin, company.manifest());
    let rule = json!({ "origins": [origin], "type": "oauth", "tokenUrl": format!("{origin}/token"), "clientId": "client_id", "clientSecret": "client_secret", "refreshToken": "token" });
    let connection = &mut manifest["connection"];
    connection["fields"] = json!([{ "name": "client_id" }, { "name": "client_secret", "secret": true }, { "name": "token", "secret": true }]);
    connection["auth"] = json!([rule]);
    connection["signIn"]["refreshToken"] = connection["signIn"]["accessToken"].take();
    let mut moved = manifest.clone();
    moved["connection"]["signIn"]["tokenUrl"] = format!("{origin}/other").into();
    company.install(&moved, "");
    let pasted = json!({ "client_id": "app", "client_secret": "the-apps-secret", "token": "a-dead-token" });
    home.connect("default", "scripted", &pasted).await;

    let command = ["connect", "default", "scripted"];
    assert_contains!(SigningIn::start(home, &command, "").await.end().await.1, "needs an OAuth client");
    company.install(&manifest, "");
    company.sign_in(&command, "", "ada").await;
    assert_eq!(home.call("look", company.whoami(), &[]).await["results"][0], "ada");
}
