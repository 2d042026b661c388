//! What the pages say about plugins, and about a key's globs.

use mortise_tests::eventually;

use super::*;
use crate::install::pins::{replace_file, with_first};

#[tokio::test]
async fn a_file_that_does_not_match_its_pin_shows_what_it_asks_for() {
    let console = Console::over(with_first().await).await;
    assert!(!console.page("/plugins/weather").await.contains("The new file asks to"));
    replace_file(&console.home);
    eventually("the host sees the file", async || console.page("/plugins/weather").await.contains("awaiting grant"))
        .await;
    let page = words(&console.page("/plugins/weather").await);
    assert_contains!(page, "The new file asks to");
    assert_contains!(page.split_once("The new file asks to").unwrap().1, "send requests to https://added.example");
}

#[tokio::test]
async fn a_plugins_page_says_for_whom_it_is_listed() {
    let console = Console::over(with_first().await).await;
    let page = words(&console.page("/plugins/weather").await).to_lowercase();
    assert_contains!(page, "listed for");
    assert_contains!(String::from_iter(page.split_once("listed for").unwrap().1.chars().take(150)), "workspace");
}

#[tokio::test]
async fn a_key_whose_glob_matches_nothing_is_refused() {
    let console = Console::new().await;
    let create = async |tools| console.submit("/tenants/default/keys", &[("tools", tools)]).await;
    assert_contains!(create("ping, pnig").await.text().await.unwrap(), "matches no", r#"value="ping, pnig""#);
    assert_eq!(console.home.run(&["key", "list", "default"]).await, "");
    assert_eq!(create("ping, cou*").await.status(), 303);
}
