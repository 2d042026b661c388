//! Sets the scene for each file of `tests/views`, and runs it.

use mortise_tests::fakes::{Account, Day, Item, Platforms, VENDOR_ORIGINS};
use mortise_tests::{node, root};

use super::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>";
const FORMULA: &str = "=1+1";

async fn run(file: &str, scene: Value) {
    let mut command = tokio::process::Command::new(node());
    command.arg(file).current_dir(root().join("tests/views")).env("SCENE", scene.to_string()).kill_on_drop(true);
    let output = command.output().await.unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{printed}");
    println!("{printed}");
}

/// An account with hostile names, and 120 terms to exclude.
fn hostile() -> Account {
    let mut account = Account { suspended: true, ..Account::new("1111111111") };
    (account.campaigns[1].name, account.campaigns[2].name) = (FORMULA, MARKUP);
    let term = |index: u64| Item {
        campaign: 12,
        name: format!("wasted {index}").leak(),
        label: Some("NONE"),
        daily: Day::new([9000 + index, 900, 90, 0, 0]),
    };
    account.terms.extend((0..120).map(term));
    account.campaigns[1].delivery = |_| Some(Day::new([2_000_000, 500_000, 25_000, 400, 3_000_000]));
    account
}

/// An account in which there is nothing to find.
fn quiet() -> Account {
    let mut account = Account { currency: "JPY", terms: Vec::new(), ..Account::new("2222222222") };
    account.campaigns.truncate(1);
    account
}

#[tokio::test]
async fn each_report_is_shown_through_the_official_bridge() {
    let (home, fakes) = (Home::new().await, Platforms::start([hostile(), quiet()]));
    home.rewrite(&VENDOR_ORIGINS, fakes.url());
    // This reply says that TikTok cut the report short.
    fakes.intercept(|_, reply| reply.with_header("x-tt-ads-throttle", "cut"));
    for (platform, name, account) in [
        ("google", "acme", hostile()),
        ("google", "quiet", quiet()),
        ("tiktok", "quiet", quiet()),
        ("meta", "gone", Account::new("3333333333")),
    ] {
        home.connect_with(&["default", platform, "--name", name], &account.connection(platform)).await;
    }
    home.install_file("sample", &root().join("target/stock/sample.wasm"));
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    run("reports.test.mjs", json!({ "mcp": client.url, "key": client.key, "markup": MARKUP, "formula": FORMULA }))
        .await;
}

#[tokio::test]
async fn the_seven_reports_cost_half_the_tokens_of_release_0_1() {
    let home = Home::new().await;
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    run("tokens.test.mjs", json!({ "mcp": client.url, "key": client.key })).await;
}
