//! `mortise connect` and `mortise connection`, as a marketer or an agency uses them.

use mortise_tests::assert_contains;

use super::*;

#[tokio::test]
async fn without_a_connection_the_error_names_the_command() {
    let ads = Ads::on(&[]).await;
    for platform in PLATFORMS {
        assert_contains!(ads.health(platform).await.error()["message"], "mortise connect", platform);
    }
    assert!(ads.fakes.requests().is_empty());
}

#[tokio::test]
async fn fields_are_taken_as_people_paste_them() {
    let account = Account { manager: Some("9876543210".into()), ..account() };
    let ads = Ads::with(&[], std::slice::from_ref(&account)).await;
    let token = format!(" {}\r\n", account.token);
    for (platform, pasted, path) in [
        (
            "google",
            json!({ "customer_id": " 123-456-7890 ", "login_customer_id": "987-654-3210", "api_version": "25" }),
            "/v25/",
        ),
        (
            "meta",
            json!({ "ad_account_id": "act_1234567890\n", "access_token": token, "api_version": "V26" }),
            "/v26.0/",
        ),
        ("tiktok", json!({ "advertiser_id": "\u{a0}1234567890", "access_token": token, "api_version": "" }), "/v1.3/"),
    ] {
        let mut fields = account.connection(platform);
        fields.as_object_mut().unwrap().extend(pasted.as_object().unwrap().clone());
        ads.home.connect("default", platform, &fields).await;
        assert_eq!(cost(&ads.health(platform).await), WEEK_COST, "{platform}");
        assert_contains!(ads.fakes.requests().last().unwrap().path, path);
    }
}

#[tokio::test]
async fn an_id_that_is_none_is_named_and_never_sent() {
    let ads = Ads::on(&[]).await;
    let fields = |id| json!({ "ad_account_id": id, "access_token": account().token });
    let refused = ads.home.pipe(&["connect", "default", "meta"], &fields("My shop").to_string()).await;
    assert_contains!(refused.stderr, "ad_account_id does not look right", "act_123");
    assert_eq!(ads.health("meta").await.error()["error"], "not_connected");

    ads.home.connect("default", "meta", &fields("123/../456")).await;
    assert_contains!(ads.health("meta").await.error()["message"], "123/../456", "mortise connect default meta");
    assert!(ads.fakes.requests().is_empty());
}

#[tokio::test]
async fn optional_credentials_are_sent_only_when_given() {
    let ads = Ads::on(&["google", "meta"]).await;
    let sent = || {
        let request = ads.fakes.requests().pop().unwrap();
        request.header("developer-token").map(str::to_owned).or(request.query.get("appsecret_proof").cloned())
    };
    for (platform, field) in [("google", "developer_token"), ("meta", "appsecret_proof")] {
        ads.health(platform).await.value();
        assert_eq!(sent(), None);
        let mut fields = account().connection(platform);
        fields[field] = json!("0123456789abcdef");
        ads.reconnect(platform, &fields).await;
        ads.health(platform).await.value();
        assert_eq!(sent().unwrap(), "0123456789abcdef");
    }
}

#[tokio::test]
async fn an_agency_adds_forty_accounts_under_one_login() {
    let login = Account { manager: Some("9876543210".into()), ..account() };
    let accounts = Vec::from_iter((10..50).map(|n| Account { id: format!("55500000{n}"), ..login.clone() }));
    let names = Vec::from_iter((10..50).map(|n| format!("client-{n}")));
    let ads = Ads::with(&[], &accounts).await;
    for (index, (name, account)) in names.iter().zip(&accounts).enumerate() {
        let (flags, fields): (&[&str], _) = match index {
            0 => (&[], account.connection("google")),
            _ => (&["--login-of", "client-10"], json!({ "customer_id": account.id })),
        };
        let command = [&["connect", "default", "google", "--name", name], flags].concat();
        let output = ads.home.pipe(&command, &fields.to_string()).await;
        assert_eq!(output.code, 0, "{output:#?}");
    }
    assert_eq!(ads.client.tool(HEALTH).await["inputSchema"]["properties"]["account"]["enum"], json!(names));

    let call = async |name: &str| {
        ads.client.call(HEALTH, json!({ "platform": "google", "dateRange": "last_7_days", "account": name })).await
    };
    for (name, account) in names.iter().zip(&accounts) {
        assert_eq!(call(name).await.value()["data"]["accountName"], format!("Account {}", account.id));
    }
    assert_eq!(ads.fakes.count("/token"), 1);
    assert_contains!(ads.health("google").await.error()["message"], "account", "client-10");
    assert_contains!(call("client-99").await.error()["message"], "client-10");

    // One new token serves all forty, and the error says where to put it.
    ads.fakes.replace_login(&login.token, "A-New-Token");
    ads.clear_cache().await;
    assert_contains!(call("client-25").await.error()["message"], "mortise connect default google --name client-25");
    assert_contains!(ads.home.fail(&["connection", "test", "default", "google"]).await, "client-49 fails", "40 of 40");
    let (command, token) =
        (["connect", "default", "google", "--name", "client-25"], r#"{"refresh_token":"A-New-Token"}"#);
    assert_contains!(ads.home.pipe(&command, token).await.stderr, "needs customer_id", "--update");
    let updated = ads.home.pipe(&[&command[..], &["--update"]].concat(), token).await;
    assert_contains!(updated.stderr, "client-10, client-11, client-12 and 36 more", "Stored");
    let refreshes = ads.fakes.count("/token");
    ads.home.run(&["connection", "test", "default", "google"]).await;
    assert_eq!(ads.fakes.count("/token"), refreshes + 1);
    let listed = ads.home.json(&["connection", "list", "--json"]).await;
    assert_eq!(pick(&listed[39], &["name", "loginOf"]), json!(["client-49", "client-10"]));

    // The login outlives the connection that brought it.
    ads.home.run(&["connection", "remove", "default", "google", "--name", "client-10"]).await;
    ads.clear_cache().await;
    assert_eq!(cost(&call("client-49").await), WEEK_COST);
}

#[tokio::test]
async fn a_connection_can_leave_a_shared_login_and_clear_a_field_that_it_inherited() {
    let login = Account { manager: Some("9876543210".into()), ..account() };
    let leaver = Account::new("2222222222");
    let ads = Ads::with(&["google"], &[login, leaver.clone()]).await;
    let connect = async |flags: &[&str], fields: Value| {
        let command = [&["connect", "default", "google", "--name", "leaver"], flags].concat();
        ads.home.pipe(&command, &fields.to_string()).await.stderr
    };
    assert_contains!(connect(&["--update"], json!({})).await, "no connection leaver");
    assert_contains!(
        connect(&["--login-of", "default"], leaver.connection("google")).await,
        "belongs to the shared login"
    );
    assert_contains!(connect(&["--login-of", "default"], json!({ "customer_id": leaver.id })).await, "Stored");
    let test = ["connection", "test", "default", "google"];
    assert_contains!(ads.home.fail(&test).await, "default works", "leaver fails", "1 of 2");
    let copied = connect(&["--update", "--alone", "--no-test"], json!({ "client_secret": "another-secret-1" })).await;
    assert_contains!(copied, "needs a refresh_token of its own");
    connect(&["--update", "--alone"], json!({ "refresh_token": leaver.token, "login_customer_id": null })).await;
    ads.home.run(&test).await;
}

#[tokio::test]
async fn connections_are_listed_tested_and_removed() {
    let ads = Ads::on(&PLATFORMS).await;
    for listing in [ads.home.run(&["connection", "list"]).await, ads.home.run(&["connection", "list", "--json"]).await]
    {
        assert_contains!(listing, "google", "meta", "tiktok");
        assert!(!listing.contains("Secret"), "{listing}");
    }
    for platform in PLATFORMS {
        let before = ads.fakes.requests().len();
        ads.home.run(&["connection", "test", "default", platform]).await;
        assert!(ads.fakes.requests().len() > before);
    }

    ads.home
        .connect("default", "meta", &json!({ "ad_account_id": account().id, "access_token": "long expired" }))
        .await;
    assert_contains!(
        ads.home.fail(&["connection", "test", "default", "meta"]).await,
        "190",
        "mortise connect default meta"
    );

    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
    ads.home.run(&["connection", "remove", "default", "google"]).await;
    ads.settle().await;
    assert_eq!(ads.health("google").await.error()["error"], "not_connected");
    assert!(!ads.home.run(&["connection", "list"]).await.contains("google"));
}
