use mortise_tests::Home;

use super::behaviour::tour;
use super::project::Language;

#[tokio::test]
async fn five_python_plugins_are_listed_at_once_with_nothing_compiled() {
    let (home, tour) = (Home::with_only(&[]).await, tour(Language::Python).await);
    let cache = home.beside("empty-cache");
    home.set("MORTISE_CACHE_DIR", cache.to_str().unwrap());
    let names = ["a", "b", "c", "d", "e"];
    for name in names {
        home.install_file(name, &tour);
        home.write_grant(name, &format!("aliases.greet = 'greet_{name}'"));
    }
    let mut listed = home.stdio(&[]).await.tools().await;
    listed.retain(|tool| tool.starts_with("greet"));
    assert_eq!(listed, names.map(|name| format!("greet_{name}")));
    assert!(!cache.join("compiled").exists(), "the compiler was started");

    // That is where compiled code goes.
    home.keep_only(&[]);
    crate::production::install_frozen_plugins(&home);
    home.run(&["call", "mirror"]).await;
    assert!(cache.join("compiled").exists());
}
