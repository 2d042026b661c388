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
    ads.home
        .connect("default", "meta", &json!({ "ad_account_id": "me/accounts", "access_token": account().token }))
        .await;
    assert_contains!(ads.health("meta").await.error()["message"], "ad_account_id", "me/accounts", "mortise connect");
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

    // The login outlives the connection that brought it.
    ads.home.run(&["connection", "remove", "default", "google", "--name", "client-10"]).await;
    ads.clear_cache().await;
    assert_eq!(cost(&call("client-49").await), WEEK_COST);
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
    assert_contains!(ads.home.fail(&["connection", "test", "default", "meta"]).await, "190", "mortise connect");

    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
    ads.home.run(&["connection", "remove", "default", "google"]).await;
    ads.settle().await;
    assert_eq!(ads.health("google").await.error()["error"], "not_connected");
    assert!(!ads.home.run(&["connection", "list"]).await.contains("google"));
}
