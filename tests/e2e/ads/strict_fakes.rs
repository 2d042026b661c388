//! The other tests prove little unless the fakes refuse what the platforms refuse.

use mortise_tests::{assert_contains, http};

use super::*;

async fn body(request: reqwest::RequestBuilder) -> Value {
    request.send().await.unwrap().json().await.unwrap()
}

/// The parameters, with one replaced or added.
fn changed(parameters: &Value, name: &str, value: &str) -> Value {
    let mut parameters = parameters.clone();
    parameters[name] = value.into();
    parameters
}

#[tokio::test]
async fn google() {
    let fakes = Platforms::start([Account { generated_terms: 10_000, ..account() }]);
    let token = |form: Value| body(http().post(format!("{}/token", fakes.url())).form(&form));
    let form = changed(&account().connection("google"), "grant_type", "refresh_token");
    assert_eq!(token(changed(&form, "client_secret", "wrong")).await["error"], "invalid_client");
    assert_eq!(token(changed(&form, "refresh_token", "wrong")).await["error"], "invalid_grant");
    let token = token(form).await["access_token"].as_str().unwrap().to_owned();

    let url = format!("{}/v26/customers/1234567890/googleAds:search", fakes.url());
    let search = |token: &str, request: Value| body(http().post(&url).bearer_auth(token).json(&request));
    let query = "SELECT metrics.clicks FROM search_term_view WHERE segments.date DURING LAST_30_DAYS";
    let good = json!({ "query": query });
    let first = search(&token, good.clone()).await;
    let last = search(&token, changed(&good, "pageToken", first["nextPageToken"].as_str().unwrap())).await;
    assert_eq!([&first, &last].map(|page| page["results"].as_array().unwrap().len()), [10_000, 4]);
    for (name, value, refusal) in [
        ("query", &*query.replace("clicks", "video_views"), "UNRECOGNIZED_FIELD"),
        ("query", &query.replace("30", "90"), "INVALID_VALUE_WITH_DURING_OPERATOR"),
        ("pageSize", "100", "PAGE_SIZE_NOT_SUPPORTED"),
        ("pageToken", "made up", "INVALID_PAGE_TOKEN"),
    ] {
        assert_contains!(search(&token, changed(&good, name, value)).await, refusal);
    }
    assert_contains!(search("wrong", good).await, "OAUTH_TOKEN_INVALID");
}

#[tokio::test]
async fn meta() {
    let (fakes, account) = (Platforms::start([account()]), account());
    let url = format!("{}/v27.0/act_1234567890/insights", fakes.url());
    let get = |token: &str, query: Value| body(http().get(&url).bearer_auth(token).query(&query));
    let range = json!({ "since": account.days_ago(30), "until": account.days_ago(1) }).to_string();
    let good = json!({ "level": "campaign", "fields": "spend", "time_increment": "1", "time_range": range });
    let page = get(&account.token, good.clone()).await;
    assert_eq!((page["data"].as_array().unwrap().len(), page["paging"]["next"].is_string()), (25, true));
    assert_eq!(get(&account.token, changed(&good, "fields", "spend,cost")).await["error"]["code"], 100);
    assert_eq!(get("wrong", good).await["error"]["code"], 190);
}

#[tokio::test]
async fn tiktok() {
    let (fakes, account) = (Platforms::start([account()]), account());
    let url = format!("{}/open_api/v1.3/report/integrated/get/", fakes.url());
    let get = |token: &str, query: Value| body(http().get(&url).header("access-token", token).query(&query));
    let good = json!({
        "advertiser_id": account.id, "report_type": "BASIC", "data_level": "AUCTION_CAMPAIGN",
        "dimensions": r#"["campaign_id","stat_time_day"]"#, "metrics": r#"["spend"]"#,
        "start_date": account.days_ago(30), "end_date": account.days_ago(1),
    });
    // Four campaigns for 30 days, ten rows to a page. The deleted one is left out.
    assert_eq!(get(&account.token, good.clone()).await["data"]["page_info"]["total_page"], 12);
    for (name, value) in
        [("start_date", &*account.days_ago(31).to_string()), ("metrics", r#"["total_complete_payment_value"]"#)]
    {
        assert_eq!(get(&account.token, changed(&good, name, value)).await["code"], 40002);
    }
    assert_eq!(get("wrong", good).await["code"], 40105);
}
