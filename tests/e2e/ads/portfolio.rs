//! `get_portfolio`, and the host's running of one report on many accounts.

use std::time::Duration;

use mortise_tests::assert_contains;

use super::*;

const PORTFOLIO: &str = "get_portfolio";

fn week() -> Value {
    json!({ "dateRange": "last_7_days" })
}

/// A host whose tenant has each of these accounts under a client's name. The fakes know only those with a currency.
async fn agency(clients: &[(&str, &str, &'static str)], settings: &[(&str, &str)]) -> Ads {
    let account =
        |index: usize| Account { currency: clients[index].2, ..Account::new(&(1_000_000_000 + index).to_string()) };
    let accounts = Vec::from_iter((0..clients.len()).map(account));
    let (home, fakes) =
        (Home::new().await, Platforms::start(accounts.iter().filter(|it| !it.currency.is_empty()).cloned()));
    home.rewrite(&VENDOR_ORIGINS, fakes.url());
    settings.iter().for_each(|(name, value)| home.set(name, value));
    for ((client, platform, _), account) in clients.iter().zip(&accounts) {
        home.connect_with(&["default", platform, "--name", client], &account.connection(platform)).await;
    }
    Ads::serve(home, fakes).await
}

#[tokio::test]
async fn a_key_for_one_client_reaches_no_other_on_any_platform_or_in_any_tool() {
    let ads = agency(&[("acme", "google", "EUR"), ("acme", "meta", "EUR"), ("globex", "meta", "USD")], &[]).await;
    let report = |account: &str| json!({ "platform": "meta", "dateRange": "last_7_days", "account": account });
    // What is cached for the agency must not reach the analyst either.
    ads.client.call(HEALTH, report("globex")).await.value();
    assert_eq!(ads.client.call(PORTFOLIO, week()).await.value()["data"]["rows"].as_array().unwrap().len(), 3);

    let key = ads.home.run(&["key", "create", "default", "--accounts", "acme"]).await;
    let analyst = mortise_tests::Client::new(ads.client.url.clone(), &key);
    let portfolio = analyst.call(PORTFOLIO, week()).await.value();
    assert_eq!(
        columns(&portfolio["data"]["rows"], &["client", "platform"]),
        json!([["acme", "google"], ["acme", "meta"]])
    );
    analyst.call(HEALTH, report("acme")).await.value();
    let refusal = analyst.call(HEALTH, report("globex")).await.error();
    assert_eq!(refusal, analyst.call(HEALTH, report("nobody")).await.error());
    let seen = json!([portfolio, refusal, analyst.request("tools/list", json!({})).await]);
    assert!(!seen.to_string().contains("globex"), "{seen}");
}

#[tokio::test]
async fn every_client_is_given_by_platform_and_currency_and_a_dead_account_is_named() {
    let clients =
        [("acme", "google", "EUR"), ("acme", "meta", "EUR"), ("globex", "tiktok", "USD"), ("initech", "meta", "")];
    let ads = agency(&clients, &[]).await;
    let stranger = ads.tenant("other", "google", &Account::new("1000000000").connection("google")).await;
    let reply = ads.client.call(PORTFOLIO, week()).await.value();
    let data = &reply["data"];
    assert_eq!(
        columns(&data["rows"], &["client", "platform", "cost", "previousCost"]),
        json!([
            ["acme", "google", WEEK_COST, 2818.34],
            ["acme", "meta", WEEK_COST, 2818.34],
            ["globex", "tiktok", WEEK_COST, 2818.34]
        ])
    );
    assert_eq!(
        columns(&data["totals"], &["currency", "accounts", "cost"]),
        json!([["EUR", 2, 7336.98], ["USD", 1, WEEK_COST]])
    );
    assert_eq!((&data["totals"][0]["change"]["cost"], &data["complete"]), (&json!(0.3016), &json!(false)));
    assert_eq!(columns(&data["failed"], &["client", "platform", "error"]), json!([["initech", "meta", "reconnect"]]));
    assert_contains!(data["failed"][0]["message"], "mortise connect default meta --name initech");
    assert_contains!(data["notes"][0], "initech on meta");

    // Only the account that failed is asked again, and another tenant sees none of these.
    let asked = ads.fakes.requests().len();
    assert_eq!(ads.client.call(PORTFOLIO, week()).await.value()["data"]["rows"], data["rows"]);
    assert!(ads.fakes.requests()[asked..].iter().all(|request| request.mentions("1000000003")));
    let accounts =
        json!({ "google/acme": "hit", "meta/acme": "hit", "meta/initech": "reconnect", "tiktok/globex": "hit" });
    assert_eq!(ads.home.audit().await[1]["metadata"]["accounts"], accounts);
    let own = stranger.call(PORTFOLIO, week()).await.value();
    assert_eq!((columns(&own["data"]["rows"], &["client"]), &own["cache"]), (json!([["default"]]), &json!("miss")));

    let one =
        ads.client.call(PORTFOLIO, json!({ "dateRange": "last_7_days", "client": " ACME", "limit": 1 })).await.value();
    assert_eq!((&one["cache"], pick(&one["data"], &["complete", "rowsLeftOut"])), (&json!("hit"), json!([true, 1])));
    let cursor = &one["data"]["nextCursor"];
    let next = json!({ "dateRange": "last_7_days", "client": "acme", "limit": 1, "cursor": cursor });
    assert_eq!(ads.client.call(PORTFOLIO, next).await.value()["data"]["totals"], one["data"]["totals"]);
    let month = ads.client.call(PORTFOLIO, json!({ "dateRange": "last_month", "campaign": "brand" })).await.value();
    let health = json!({ "platform": "google", "dateRange": "last_month", "campaign": "brand" });
    assert_eq!(month["data"]["rows"][0]["cost"], cost(&ads.client.call(HEALTH, health).await));
    assert_contains!(month["data"]["notes"], "Only the campaigns that match");
    for (arguments, hint) in [
        (json!({}), "dateRange"),
        (json!({ "dateRange": "last_7_days", "client": "x1" }), "globex"),
        (json!({ "dateRange": "last_7_days", "client": "acme", "campaign": "x1" }), "No account has a campaign"),
    ] {
        assert_contains!(ads.client.call(PORTFOLIO, arguments).await.error(), hint);
    }
}

#[tokio::test]
async fn it_needs_the_grants_for_accounts_and_for_datasets_and_its_own_report_is_no_tool() {
    let mut ads = agency(&[("acme", "google", "EUR")], &[]).await;
    assert!(ads.client.call("account_sums", arguments("google", 7)).await.is_error());
    assert_eq!(ads.client.call(PORTFOLIO, week()).await.value()["data"]["complete"], true);
    let asked = ads.fakes.requests().len();
    for (grant, mended_by) in [("allow.datasets = ['ads/*']", "--accounts"), ("allow.accounts = true", "--dataset")] {
        ads.home.write_grant(PORTFOLIO, grant);
        ads = ads.restart().await;
        let reply = ads.client.call(PORTFOLIO, week()).await;
        assert_contains!(reply.text(), "denied", format!("mortise plugin grant get_portfolio {mended_by}"));
        assert!(!reply.text().contains("3668"));
    }
    assert_eq!(ads.fakes.requests().len(), asked);
}

#[tokio::test]
async fn accounts_are_fetched_side_by_side_up_to_the_bound_for_their_origin() {
    let clients = ["a", "b", "c", "d", "e"].map(|client| (client, "meta", "EUR"));
    let ads = agency(&clients, &[("MORTISE_TENANT_ACCOUNTS_PER_ORIGIN", "3")]).await;
    ads.fakes.hold_replies(true);
    let (reply, ()) = tokio::join!(ads.client.call(PORTFOLIO, week()), async {
        eventually("three accounts are asked", async || ads.fakes.requests().len() >= 3).await;
        ads.fakes.hold_replies(false);
    });
    assert_eq!((&reply.value()["data"]["totals"][0]["accounts"], ads.fakes.most_at_once()), (&json!(5), 3));
}

#[tokio::test]
async fn calls_that_hold_all_of_a_tenants_sandboxes_still_end() {
    let ads = agency(&[("a", "meta", "EUR"), ("b", "meta", "EUR")], &[("MORTISE_TENANT_CONCURRENCY", "2")]).await;
    ads.fakes.delay_replies_by(Duration::from_millis(20));
    let calls = [7, 30, 90].map(|days| ads.client.call(PORTFOLIO, json!({ "dateRange": format!("last_{days}_days") })));
    for reply in futures::future::join_all(calls).await {
        assert_eq!(reply.value()["data"]["complete"], true);
    }
}

#[tokio::test]
async fn an_account_that_never_answers_is_named_before_the_calls_time_is_up() {
    let ads = agency(&[("slow", "meta", "EUR")], &[]).await;
    ads.home.write_grant(PORTFOLIO, "allow = { accounts = true, datasets = ['ads/*'] }\nlimits.timeout = '15s'");
    let ads = ads.restart().await;
    ads.fakes.hold_replies(true);
    let data = ads.client.call(PORTFOLIO, week()).await.value()["data"].take();
    assert_eq!(columns(&data["failed"], &["client", "error"]), json!([["slow", "timeout"]]));
}
