//! Budget plans that can be applied as they are listed.

use mortise_tests::assert_contains;
use mortise_tests::fakes::{Campaign, Day};

use super::advice::{BRAND, BUDGETS, GENERIC, account_where, row};
use super::*;

#[tokio::test]
async fn where_eighty_budgets_could_move_the_listed_moves_balance() {
    let campaign = |id: u64| Campaign {
        id,
        daily_budget: if id < 130 { 25_000 } else { 15_000 },
        delivery: match id < 130 {
            true => |_| Some(Day::new([25_000, 900, 90, 25, 0])),
            false => |_| Some(Day::new([15_000, 900, 90, 2, 0])),
        },
        ..account().campaigns[4].clone()
    };
    let ads = Ads::with(&["google"], &[Account { campaigns: (100..180).map(campaign).collect(), ..account() }]).await;
    let data = ads.data(BUDGETS, "google", 30).await;
    let changes = Vec::from_iter(data["rows"].as_array().unwrap().iter().map(|row| row["change"].as_f64().unwrap()));
    let raises: f64 = changes.iter().filter(|&&change| change > 0.0).sum();
    assert_eq!((changes.iter().sum::<f64>(), &data["totals"]["movedPerDay"]), (0.0, &json!(raises)));
    assert!(raises >= 750.0 && data["rowsLeftOut"] == 30, "{data}");
}

#[tokio::test]
async fn on_tiktok_the_optimize_flag_decides_whose_budget_moves() {
    let accounts = account_where(|account| {
        account.campaigns[BRAND].second_budget = Some(3000);
        account.campaigns[GENERIC].second_budget = Some(90_000);
    });
    let rows = Ads::with(&["tiktok"], &accounts).await.data(BUDGETS, "tiktok", 7).await["rows"].take();
    let moves = columns(&rows, &["name", "budgetId", "dailyBudget", "change"]);
    assert_eq!(
        json!(moves.as_array().unwrap()[..2]),
        json!([["Generic / Generic group", "212", 200.0, -20.0], ["Brand", "11", 100.0, 20.0]])
    );
}

#[tokio::test]
async fn an_ad_group_is_not_raised_past_its_campaigns_cap() {
    let accounts = account_where(|account| {
        let brand = &mut account.campaigns[BRAND];
        (brand.budget_on_ad_set, brand.second_budget) = (true, Some(10_504));
    });
    let rows = Ads::with(&["tiktok"], &accounts).await.data(BUDGETS, "tiktok", 7).await["rows"].take();
    // It spends 100.04 a day.
    assert_eq!(row(&rows, "name", "Brand", &["budgetId", "change"]), json!(["211", 5.0]));
}

#[tokio::test]
async fn a_plan_that_was_just_applied_is_not_made_again() {
    // Only the change log tells: the cut is too small to show in the spend, and Google still reports the lost share.
    let applied = |id, days_ago| {
        let mut account = Account::new(id);
        account.campaigns[GENERIC].daily_budget = 18_000;
        account.campaigns[..2].iter_mut().for_each(|campaign| campaign.budget_changed_days_ago = Some(days_ago));
        account
    };
    let accounts =
        [applied("1000000000", 0), applied("1000000001", 1), applied("1000000007", 7), applied("1000000008", 8)];
    let ads = Ads::with(&[], &accounts).await;
    for (account, waits) in accounts.iter().zip([true, true, true, false]) {
        for platform in PLATFORMS {
            let client =
                ads.tenant(&format!("{platform}-{}", account.id), platform, &account.connection(platform)).await;
            let data = client.call(BUDGETS, arguments(platform, 30)).await.value()["data"].take();
            assert_eq!(data["totals"]["movedPerDay"], if waits { 0.0 } else { 20.0 }, "{platform} {data}");
            let changed = json!(["recently_changed", account.days_ago(account.id[9..].parse().unwrap())]);
            for name in ["Brand", "Generic"] {
                assert_eq!(row(&data["rows"], "name", name, &["reason", "changedOn"]) == changed, waits, "{platform}");
            }
        }
    }
}

#[tokio::test]
async fn brand_takes_no_money_once_the_connection_names_it_as_a_group() {
    let ads = Ads::on(&PLATFORMS).await;
    for platform in PLATFORMS {
        assert_contains!(ads.data(BUDGETS, platform, 7).await["notes"], "names no campaign groups", "campaign_groups");
        let mut fields = account().connection(platform);
        fields["campaign_groups"] = json!(" Own name = BRAND, acme ; ");
        ads.reconnect(platform, &fields).await;
        let data = ads.data(BUDGETS, platform, 7).await;
        assert_eq!(row(&data["rows"], "name", "Brand", &["group", "change"]), json!(["own name", 0.0]), "{platform}");
        assert!(!data["notes"].to_string().contains("groups"), "{data}");
    }
    let refused = ads.home.pipe(&["connect", "default", "meta", "--update"], r#"{"campaign_groups":"a=b=c"}"#).await;
    assert_contains!(refused.stderr, "campaign_groups does not look right", "brand = brand, acme");
}

#[tokio::test]
async fn no_cut_goes_below_the_platforms_minimum() {
    // The minimums are 5 for Demand Gen on Google, 5 for an ad set that pays by the click on Meta, and 20 on TikTok.
    let poor = |id, daily_budget, delivery| {
        let mut account = Account::new(id);
        account.campaigns[GENERIC] =
            Campaign { kind: "DEMAND_GEN", daily_budget, delivery, ..account.campaigns[GENERIC].clone() };
        account
    };
    let accounts = [
        poor("1111111111", 550, |_| Some(Day::new([550, 900, 90, 0, 0]))),
        poor("2222222222", 2100, |_| Some(Day::new([2100, 900, 90, 0, 0]))),
    ];
    let ads = Ads::with(&["google", "meta"], &accounts).await;
    ads.home.connect("default", "tiktok", &accounts[1].connection("tiktok")).await;
    for (platform, least) in PLATFORMS.into_iter().zip([5.0, 5.0, 20.0]) {
        let rows = ads.data(BUDGETS, platform, 30).await["rows"].take();
        let fields = ["proposedDailyBudget", "minDailyBudget", "reason"];
        assert_eq!(row(&rows, "name", "Generic", &fields), json!([least, least, "below_average"]), "{platform}");
    }
}
