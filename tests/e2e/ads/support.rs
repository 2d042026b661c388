//! Which reports there are, what they take, and which platforms serve them.

use mortise_tests::assert_contains;

use super::*;

/// The pairs of report and platform that the support table allows, or those that it rules out.
pub fn pairs(supported: bool) -> impl Iterator<Item = (&'static str, &'static str)> {
    let serves = |pair: &_| {
        matches!(
            *pair,
            (_, "google")
                | (HEALTH | "get_budget_optimizer" | "get_weekly_anomaly", _)
                | ("get_quality_score", "meta")
                | ("get_search_term_waste", "tiktok")
        )
    };
    let all = REPORTS.into_iter().flat_map(|tool| PLATFORMS.map(|platform| (tool, platform)));
    all.filter(move |pair| serves(pair) == supported)
}

#[tokio::test]
async fn an_http_tenant_lists_the_reports_and_the_tools_that_need_no_workspace() {
    let ads = Ads::on(&["google"]).await;
    let mut tools = ads.client.tools().await;
    tools.sort();
    let mut expected = [&["ask_choice", "get_portfolio", "ping"], &REPORTS[..]].concat();
    expected.sort_unstable();
    assert_eq!(tools, expected);
    for name in REPORTS {
        let able = Vec::from_iter(pairs(true).filter(|(tool, _)| *tool == name).map(|(_, platform)| platform));
        let input = ads.client.tool(name).await["inputSchema"].take();
        assert_eq!(input["properties"]["platform"]["enum"], json!(able));
        assert_eq!(
            input["properties"]["dateRange"]["enum"],
            json!(["last_7_days", "last_30_days", "last_90_days", "last_month", "this_month"])
        );
        let own = usize::from(["get_budget_optimizer", WASTE, "get_weekly_anomaly"].contains(&name));
        assert_eq!(
            (input["properties"].as_object().unwrap().len(), &input["additionalProperties"]),
            (7 + own, &json!(false))
        );
    }
}

#[tokio::test]
async fn a_pair_that_is_ruled_out_makes_no_request_and_one_audit_row() {
    let ads = Ads::on(&PLATFORMS).await;
    for (tool, platform) in pairs(false) {
        for days in [7, 30, 90] {
            let error = ads.client.call(tool, arguments(platform, days)).await.error();
            assert_eq!(pick(&error, &["error", "platform"]), json!(["unsupported_platform", platform]), "{tool}");
            assert_contains!(error["message"], "google");
            assert!(error["platforms"].as_array().unwrap().contains(&json!("google")), "{error}");
        }
    }
    assert_eq!(ads.outcomes().await, ["unsupported_platform"; 18]);
    assert!(ads.home.audit().await.iter().all(|row| row["event"] == "mcp.tool_failed"));
    assert!(ads.fakes.requests().is_empty());
}

#[tokio::test]
async fn other_input_is_refused_with_what_is_allowed() {
    let ads = Ads::on(&["google"]).await;
    for (input, hint) in [
        (arguments("google", 14), "last_30_days"),
        (arguments("bing", 7), "tiktok"),
        (json!({ "platform": "google" }), "dateRange"),
        (json!({ "platform": "google", "dateRange": "last_7_days", "tenantId": "other" }), "tenantId"),
    ] {
        assert_contains!(ads.client.call(HEALTH, input).await.error()["message"], hint);
    }
    assert!(ads.fakes.requests().is_empty());
}

#[tokio::test]
async fn a_tool_without_the_dataset_grant_gets_no_rows() {
    let ads = Ads::on(&["google"]).await;
    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
    let requests = ads.fakes.requests().len();
    ads.home.run(&["plugin", "revoke", HEALTH]).await;
    let ads = ads.restart().await;
    assert_contains!(ads.health("google").await.error(), "denied", "mortise plugin grant");
    assert_eq!(ads.fakes.requests().len(), requests);
}

#[tokio::test]
async fn a_new_adapter_with_only_campaign_days_gets_the_reports_that_need_no_more() {
    let ads = Ads::on(&[]).await;
    ads.home.install("ad-days");
    let ads = ads.restart().await;
    for tool in REPORTS {
        let reply = ads.client.call(tool, arguments("ad-days", 7)).await;
        match tool {
            HEALTH | "get_weekly_anomaly" => assert_eq!(cost(&reply), 12.5),
            _ => assert_eq!(reply.error()["error"], "unsupported_platform"),
        }
    }
    // Its pages are valid for a second, and the report's TTL is 15 minutes.
    eventually("the cached report ends", async || ads.health("ad-days").await.value()["cache"] == "miss").await;
}
