//! Every row by pages, the files for Google Ads Editor, and the explanation of one day.

use mortise_tests::assert_contains;
use mortise_tests::fakes::{Campaign, Day, Item};

use super::*;

const ANOMALY: &str = "get_weekly_anomaly";

/// The usual account with 60 more of everything, and 99 more terms to exclude.
fn large() -> Account {
    let mut large = account();
    let name = |what: &str, index: u64| &*format!("{what} {index}").leak();
    let item = |campaign, name, label, cents| Item { campaign, name, label, daily: Day::new([cents, 900, 90, 0, 0]) };
    large.campaigns[1].delivery = |_| Some(Day::new([2_000_000, 500_000, 25_000, 400, 3_000_000]));
    large.terms.extend((0..99).map(|index| item(12, name("wasted", index), Some("NONE"), 9000 + index)));
    for index in 0..60 {
        let id = 100 + index;
        large.campaigns.push(Campaign { id, name: name("Search", index), ..large.campaigns[0].clone() });
        large.keywords.push(item(id, name("keyword", index), Some("3"), 100));
        large.channels.push(item(15, name("NETWORK", index).replace(' ', "_").leak(), None, 100));
        large.asset_groups.push(item(15, name("Group", index), Some("GOOD"), 100));
    }
    large
}

/// Each page of a report, none of which may be over `budget` bytes.
async fn pages(client: &Client, tool: &str, mut arguments: Value, budget: usize) -> Vec<Value> {
    let mut pages = Vec::new();
    loop {
        let reply = client.call(tool, arguments.clone()).await;
        assert!(reply.text().len() <= budget, "{tool}: {} bytes", reply.text().len());
        let page = reply.value()["data"].take();
        arguments["cursor"] = page["nextCursor"].clone();
        pages.push(page);
        if arguments["cursor"].is_null() {
            return pages;
        }
    }
}

async fn with_budget(ads: &Ads, budget: &str) -> Client {
    ads.server.client(&ads.home.run(&["key", "create", "default", "--result-budget", budget]).await)
}

#[tokio::test]
async fn every_list_of_every_report_is_whole_over_pages_that_fit_the_budget() {
    let ads = Ads::with(&["google"], &[large()]).await;
    let small = with_budget(&ads, "8 kB").await;
    for tool in REPORTS {
        let mut asked = arguments("google", if tool == ANOMALY { 90 } else { 7 });
        let pages = pages(&small, tool, asked.clone(), 8000).await;
        asked["limit"] = 1000.into();
        let whole = ads.client.call(tool, asked).await.value()["data"].take();
        assert!(pages.len() > 1 && whole["nextCursor"].is_null(), "{tool}");
        for (name, list) in whole.as_object().unwrap().iter().filter(|(name, it)| it.is_array() && *name != "notes") {
            let joined: Value = pages.iter().flat_map(|page| page[name].as_array().unwrap().clone()).collect();
            assert_eq!(&joined, list, "{tool} {name}");
        }
        assert!(
            pages.iter().all(|page| page["notes"] == whole["notes"] && page["totals"] == whole["totals"]),
            "{tool}"
        );
    }
    let cursor = ads.data(WASTE, "google", 7).await["nextCursor"].take();
    let other = json!({ "platform": "google", "dateRange": "last_30_days", "cursor": cursor });
    assert_eq!(ads.client.call(WASTE, other).await.error()["error"], "invalid_cursor");
}

#[tokio::test]
async fn the_terms_to_exclude_are_one_file_or_several_that_fit() {
    let ads = Ads::with(&["google"], &[large()]).await;
    let rows = ads.data(WASTE, "google", 7).await["rows"].take();
    assert_eq!(pick(&rows[0], &["term", "action", "matchType"]), json!(["wasted 98", "exclude", "exact"]));
    let asked = json!({ "platform": "google", "dateRange": "last_7_days", "format": "csv" });
    let lines_of =
        |page: &Value| Vec::from_iter(page["csv"].as_str().unwrap().split_terminator("\r\n").map(String::from));
    let whole = lines_of(&ads.client.call(WASTE, asked.clone()).await.value()["data"]);
    assert_eq!(whole[..2], ["Campaign,Keyword,Criterion Type", "Generic,wasted 98,Campaign Negative Exact"]);
    assert_eq!(whole.iter().filter(|line| line.contains("wasted")).count(), 99);

    let files = Vec::from_iter(pages(&with_budget(&ads, "2 KiB").await, WASTE, asked, 2048).await.iter().map(lines_of));
    assert!(files.len() > 1 && files.iter().all(|lines| lines[0] == whole[0]));
    assert_eq!(Vec::from_iter(files.iter().flat_map(|lines| lines[1..].to_vec())), whole[1..]);
}

#[tokio::test]
async fn the_terms_of_a_deleted_campaign_are_in_no_file() {
    let mut account = large();
    account.campaigns[1].deleted = true;
    let ads = Ads::with(&["google"], &[account]).await;
    let asked = json!({ "platform": "google", "dateRange": "last_7_days", "format": "csv" });
    let file = ads.client.call(WASTE, asked).await.value()["data"].take();
    assert!(!file["csv"].as_str().unwrap().contains("Generic,"), "{file}");
    assert_contains!(file["notes"], "whose campaigns are deleted");
}

#[tokio::test]
async fn the_budget_file_has_the_plans_amounts_and_only_google_gets_a_file() {
    let ads = Ads::on(&PLATFORMS).await;
    let asked = |platform: &str| json!({ "platform": platform, "dateRange": "last_30_days", "format": "csv" });
    let plan = ads.data("get_budget_optimizer", "google", 30).await["rows"].take();
    let file = ads.client.call("get_budget_optimizer", asked("google")).await.value()["data"].take();
    let changed = plan.as_array().unwrap().iter().filter(|row| row["change"] != 0.0);
    let lines =
        Vec::from_iter(changed.map(|row| {
            format!("{},{}\r\n", row["name"].as_str().unwrap(), row["proposedDailyBudget"].as_f64().unwrap())
        }));
    assert_eq!(lines.len(), 2);
    assert_eq!(file["csv"], format!("Campaign,Campaign Daily Budget\r\n{}", lines.concat()));
    for (tool, platform) in [("get_budget_optimizer", "meta"), (WASTE, "tiktok")] {
        assert_contains!(ads.client.call(tool, asked(platform)).await.error(), "only for `google`");
    }
}

#[tokio::test]
async fn a_fall_that_is_no_anomaly_is_traced_to_its_campaigns_and_their_changes() {
    let mut account = account();
    let [_, generic, _, _, catalogue] = &mut account.campaigns[..] else { unreachable!() };
    generic.delivery = |ago| Some(Day::new([if ago <= 2 { 18_007 } else { 20_007 }, 5000, 250, 4, 30_000]));
    catalogue.delivery = |ago| Some(Day::new([if ago == 2 { 5000 } else { 6000 }, 3000, 90, 3, 24_000]));
    (generic.budget_changed_days_ago, catalogue.paused_days_ago) = (Some(3), Some(2));
    let ads = Ads::with(&PLATFORMS, &[account.clone()]).await;
    let day = account.days_ago(2);
    for (platform, statuses) in
        [("google", ["enabled", "paused"]), ("meta", ["active", "inactive"]), ("tiktok", [""; 2])]
    {
        let data = ads.client.call(ANOMALY, json!({ "platform": platform, "day": day })).await.value()["data"].take();
        assert!(!data["rows"].to_string().contains(&day.to_string()), "{data}");
        assert_eq!(pick(&data["days"][6], &["date", "cost", "movedBy"]), json!([day, 360.19, "Generic"]));
        let movers = &data["movers"];
        assert_eq!(
            [0, 1].map(|at| pick(&movers[at], &["campaign", "difference"])),
            [json!(["Generic", -20.0]), json!(["Catalogue", -10.0])]
        );
        let changes = json!([0, 1].map(|at| columns(&movers[at]["changes"], &["date", "kind", "from", "to"])));
        if platform == "tiktok" {
            assert_eq!(changes, json!([[], []]));
            assert_contains!(data["notes"], "does not tell of changes");
        } else {
            let budget = json!([account.days_ago(3), "budget", 400.0, 200.0]);
            assert_eq!(changes, json!([[budget], [[day, "status", statuses[0], statuses[1]]]]), "{platform}");
        }
    }
    let long_ago = ads.client.call(ANOMALY, json!({ "platform": "google", "day": account.days_ago(60) })).await;
    assert_contains!(long_ago.value()["data"]["notes"], "no longer has the changes");
    let outside = json!({ "platform": "google", "dateRange": "last_7_days", "day": account.days_ago(8) });
    assert_contains!(ads.client.call(ANOMALY, outside).await.error(), "`day` must be in the period");
}
