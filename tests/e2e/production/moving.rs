//! A SQLite file that was copied to PostgreSQL is out of use.

use mortise_tests::{Postgres, assert_contains, python};

use super::Site;

#[tokio::test]
async fn the_file_that_was_moved_refuses_every_command_until_it_is_restored() {
    let (site, postgres) = (Site::on_sqlite().await, Postgres::new().await);
    let (home, key) = (&site.home, site.home.key("default").await);
    home.run(&["db", "copy", &postgres.url()]).await;

    let serve = ["serve", "--listen", "127.0.0.1:0"];
    for command in [&["key", "revoke", &key][..], &["tenant", "list"], &["call", "ping"], &["init"], &["stdio"], &serve]
    {
        assert_contains!(home.fail(command).await, "was moved");
    }

    home.set("MORTISE_DATABASE_URL", &postgres.url());
    home.run(&["key", "revoke", &key]).await;

    // A command that is refused or killed may leave its log behind.
    let leave_a_log =
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('CREATE TABLE a (b)'); os._exit(0)";
    let mut python = std::process::Command::new(python());
    assert!(python.args(["-c", leave_a_log]).arg(home.path().join("mortise.db")).status().unwrap().success());
    assert!(home.path().join("mortise.db-wal").metadata().unwrap().len() > 0);
    home.set("MORTISE_DATABASE_URL", "");
    home.run(&["db", "restore", home.path().join("mortise.db").to_str().unwrap()]).await;
    assert_contains!(home.run(&["key", "list"]).await, &key[3..15], "active");
}

#[tokio::test]
async fn a_copy_is_refused_under_a_running_host_and_one_that_fails_leaves_the_file_in_use() {
    let (site, other) = (Site::on_sqlite().await, Site::on_postgres().await);
    let (home, postgres) = (&site.home, other.postgres.as_ref().unwrap());
    let (server, empty) = (home.serve().await, postgres.add_database("empty"));
    assert_contains!(home.fail(&["db", "copy", &empty]).await, "is in use");
    assert!(server.stop().await.success());

    assert_contains!(home.fail(&["db", "copy", &postgres.url()]).await, "has used that database already");
    assert_contains!(home.run(&["tenant", "list"]).await, "default");
    home.run(&["db", "copy", &empty]).await;
}
