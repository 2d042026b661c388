//! A Meta account whose reports are too much to be answered at once.

use mortise_tests::assert_contains;
use mortise_tests::fakes::{Campaign, meta_failure};

use super::*;

/// Each Meta report over a week, less the time that it was made.
async fn reports(ads: &Ads, tools: &[&str]) -> Vec<Value> {
    ads.clear_cache().await;
    let mut reports = Vec::new();
    for tool in tools {
        let mut data = ads.data(tool, "meta", 7).await;
        data["fetchedAt"].take();
        reports.push(data);
    }
    reports
}

fn jobs(ads: &Ads) -> usize {
    ads.fakes.requests().iter().filter(|request| request.method == "POST").count()
}

#[tokio::test]
async fn the_dates_are_split_before_a_job_is_used_and_no_result_changes() {
    let ads = Ads::on(&["meta"]).await;
    let summed = [HEALTH, "get_budget_optimizer"];
    let (sums, rankings) = (reports(&ads, &summed).await, reports(&ads, &["get_quality_score"]).await);

    ads.fakes.limit_insights_to(3, 7);
    assert_eq!((reports(&ads, &summed).await, jobs(&ads)), (sums.clone(), 0));
    // Rankings cannot be added up over days.
    assert_eq!((reports(&ads, &["get_quality_score"]).await, jobs(&ads)), (rankings, 1));

    // The health report's fourteen days fail as one job, and pass as two. The budgets take one job at each level.
    ads.fakes.limit_insights_to(0, 7);
    assert_eq!((reports(&ads, &summed).await, jobs(&ads)), (sums, 1 + 3 + 2));
}

#[tokio::test]
async fn a_window_that_fails_on_a_later_page_counts_no_row_twice() {
    let ads = Ads::on(&["meta"]).await;
    ads.fakes.limit_pages_to(20);
    let whole = json!({ "since": account().days_ago(14), "until": account().days_ago(1) }).to_string();
    ads.fakes.intercept(move |request, reply| match request.mentions(&whole) && request.query.contains_key("after") {
        true => fakes::Reply { status: 500, ..meta_failure(1, "Please reduce the amount of data you're asking for") },
        false => reply,
    });
    let data = ads.data(HEALTH, "meta", 7).await;
    assert_eq!([&data["totals"]["cost"], &data["previousTotals"]["cost"]], [WEEK_COST, 2818.34]);
    assert_eq!(
        ads.fakes.requests().iter().rfind(|request| request.mentions("/insights")).unwrap().query["limit"],
        "125"
    );
}

#[tokio::test]
async fn what_is_too_much_even_for_a_job_is_an_error_with_the_fix() {
    let ads = Ads::on(&["meta"]).await;
    ads.fakes.limit_insights_to(0, 0);
    let error = ads.client.call("get_quality_score", arguments("meta", 7)).await.error();
    assert_contains!(error, "upstream", "background job", "shorter period");
}

#[tokio::test]
async fn more_rows_than_one_page_of_the_adapter_all_arrive() {
    let campaigns = (100..500).map(|id| Campaign { id, ..account().campaigns[4].clone() }).collect();
    let ads = Ads::with(&["meta"], &[Account { campaigns, ..account() }]).await;
    // 400 campaigns at 60.00 a day are 5,600 rows for two weeks.
    let data = ads.data(HEALTH, "meta", 7).await;
    assert_eq!([&data["totals"]["cost"], &data["previousTotals"]["cost"]], [168_000.0; 2]);
}
