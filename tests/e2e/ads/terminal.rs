//! What a marketer types and sees at a terminal.

use mortise_tests::{Terminal, assert_contains};

use super::*;

#[tokio::test]
async fn connect_asks_for_each_field_hides_secrets_and_stores_only_what_works() {
    let ads = Ads::on(&[]).await;
    for (token, works) in [("mistyped-token", false), (&*account().token, true)] {
        let mut terminal = Terminal::mortise(&ads.home, 80, &["connect", "default", "meta"]);
        terminal.answer("ad_account_id: ", "").await;
        terminal.answer("required.\nad_account_id: ", "My shop").await;
        terminal.answer("act_123456789\nad_account_id: ", " act_1234567890 ").await;
        terminal.answer("access_token [hidden]: ", token).await;
        terminal.answer("appsecret_proof [optional] [hidden]: ", "").await;
        terminal.answer("api_version [optional]: ", "").await;
        terminal.answer("campaign_groups [optional]: ", "").await;
        let (succeeded, screen) = terminal.end().await;
        assert_contains!(screen, "ad_account_id does not look right", if works { "Stored" } else { "was not stored" });
        assert!(!screen.contains(token), "{screen}");
        assert_eq!([succeeded, !ads.health("meta").await.is_error()], [works; 2]);
    }
}

#[tokio::test]
async fn reconnecting_takes_only_the_new_token_and_a_bad_one_changes_nothing() {
    let account = account();
    let ads = Ads::with(&[], &[account.clone(), Account { id: "2222222222".into(), ..account.clone() }]).await;
    let mut fields = account.connection("google");
    fields["api_version"] = json!("v25");
    ads.home.connect("default", "google", &fields).await;
    ads.home
        .pipe(
            &["connect", "default", "google", "--name", "b", "--login-of", "default"],
            r#"{"customer_id":2222222222}"#,
        )
        .await;
    for (token, works) in [("mistyped-token", false), ("A-New-Token", true)] {
        if works {
            ads.fakes.replace_login(&account.token, token);
        }
        let mut terminal = Terminal::mortise(&ads.home, 80, &["connect", "default", "google"]);
        for (prompt, line) in [
            ("customer_id [1234567890]: ", ""),
            ("login_customer_id [optional]: ", ""),
            ("client_id [fake-client.apps.example]: ", ""),
            ("client_secret [as before] [hidden]: ", ""),
            ("refresh_token [as before] [hidden]: ", token),
            ("developer_token [optional] [hidden]: ", ""),
            ("api_version [v25]: ", "-"),
            ("campaign_groups [optional]: ", ""),
            ("[y/N] ", "y"),
        ] {
            terminal.answer(prompt, line).await;
        }
        let (succeeded, screen) = terminal.end().await;
        assert_eq!((succeeded, screen.contains("Secret")), (works, false), "{screen}");
        assert_contains!(screen, "shared with b.");
        ads.home.run(&["connection", "test", "default", "google"]).await;
        assert_contains!(ads.fakes.requests().pop().unwrap().path, if works { "/v26/" } else { "/v25/" });
    }
}

#[tokio::test]
async fn each_report_shows_what_to_act_on_within_eighty_columns() {
    let ads = Ads::on(&["google"]).await;
    let first_rows = [
        "campaign findings atStake cost conversions | Prospecting spend_without_conversions 1110.70 1110.70 0",
        "campaign advice impressionShare missedSpend | Generic improve_bids_or_quality 0.25 4201.47",
        "name dailyBudget change reason | Generic 200 -20 below_average",
        "campaign channel costShare findings cost | Catalogue display 0.25 spend_without_conversions 105",
        "name score band belowAverage campaign cost | cheap boots 3 low landing_page Generic 283.50",
        "term action matchType cost clicks campaigns | free boots exclude exact 245.21 280 Generic, Brand",
        "date atStake likelyCause metric value expected | 899.55 Prospecting cost 1290.20 390.655",
    ];
    for (tool, expected) in REPORTS.into_iter().zip(first_rows) {
        let call = ["call", tool, &arguments("google", 7).to_string()];
        let (succeeded, screen) = Terminal::mortise(&ads.home, 80, &call).end().await;
        assert!(succeeded, "{screen}");
        let table = screen.split_once("\nrows\n").unwrap().1.lines();
        for (line, expected) in table.zip(expected.split(" | ")) {
            assert!(line.len() <= 80, "{screen}");
            assert_contains!(Vec::from_iter(line.split_whitespace()).join(" "), expected);
        }
    }
}

#[tokio::test]
async fn a_search_term_cannot_drive_the_terminal() {
    let mut account = account();
    account.terms[4].name = "\u{1b}[2jboot\njobs";
    let ads = Ads::with(&["google"], &[account]).await;
    let call = ["call", "get_search_term_waste", &arguments("google", 7).to_string()];
    let terminal = Terminal::start(
        &ads.home,
        80,
        &[&["env", "-u", "NO_COLOR", "TERM=xterm", mortise_tests::binary().to_str().unwrap()], &call[..]].concat(),
    );
    let (_, screen) = terminal.end().await;
    assert_contains!(screen, "[2jboot");
    assert!(!screen.contains("\u{1b}[2j") && !screen.contains("boot\njobs"), "{screen}");
}
