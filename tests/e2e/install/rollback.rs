//! `plugin rollback`.

use mortise_tests::{assert_contains, write};

use super::{audited, digest, empty_home, installed, saved, serves, version};

#[tokio::test]
async fn it_returns_to_the_file_and_the_grant_before_the_last_add() {
    let home = empty_home().await;
    let add =
        async |number| home.run(&["plugin", "add", &saved(&home, "weather.wasm", &version(number)), "--yes"]).await;
    let rollback = ["plugin", "rollback", "weather"];
    let (file, grant_file) = (home.plugins().join("weather.wasm"), home.plugins().join("weather.toml"));
    let files = || (digest(&std::fs::read(&file).unwrap()), std::fs::read_to_string(&grant_file).unwrap());
    add("1").await;
    assert_contains!(home.fail(&rollback).await, "no earlier version");
    add("2").await;
    write(&grant_file, format!("# Reviewed.\n{}", files().1));
    let second = files();
    add("3").await;
    home.run(&["plugin", "grant", "weather", "--env", "OTHER"]).await;
    let (third, names) = (files(), installed(&home));

    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    assert_contains!(home.said(&rollback).await, second.0, "SHOWN");
    assert_eq!((files(), installed(&home)), (second.clone(), names));
    serves(&client, "env", "2").await;
    let [row] = &audited(&home, "plugin.rolled_back").await[..] else { panic!("one row is expected") };
    assert_eq!([&row["digest"], &row["replaces"]], [&second.0, &third.0].map(String::as_str));
    home.run(&rollback).await;
    assert_eq!(files(), third);
    write(&grant_file, format!("personal = true\nmisspelt = 1\n{}", third.1));
    assert_contains!(home.fail(&rollback).await, "whether the connections to weather are personal", "misspelt");
    assert_eq!(files().0, third.0);
    write(&grant_file, format!("personal = true\n{}", third.1));
    home.run(&rollback).await;
    assert_contains!(files().1, "personal = true", "# Reviewed.", second.0);
    let personal = Vec::from_iter(audited(&home, "plugin.rolled_back").await.iter().map(|row| row["personal"] == true));
    assert_eq!(personal, [false, false, true]);

    write(&file, version("4"));
    assert_contains!(home.fail(&rollback).await, "has been replaced since");
    home.run(&["plugin", "remove", "weather"]).await;
    add("3").await;
    assert_contains!(home.fail(&rollback).await, "no earlier version");
}
