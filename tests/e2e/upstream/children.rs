//! Servers that run as child processes.

use super::*;

async fn pid_of(client: &Client) -> Value {
    client.call("up_whoami", json!({})).await.value()["pid"].take()
}

#[tokio::test]
async fn a_child_starts_on_first_use_once_for_a_tenants_clients_and_keeps_its_state() {
    let up = Scripted::added("stdio", &[]).await;
    let (starts, handshakes) = (up.count("start"), up.count("initialize"));
    let (server, first) = up.serve().await;
    let (second, stranger) =
        (server.client(&up.home.key("default").await), server.client(&up.home.tenant("acme").await));
    assert!(first.tools().await.contains(&"up_remember".to_owned()));
    assert_eq!(up.count("start"), starts);

    let (written, _) =
        tokio::join!(first.call("up_remember", json!({ "text": "€" })), second.call("up_search", json!({})));
    assert_eq!([written.value(), second.call("up_remember", json!({})).await.value()], ["€"; 2]);
    assert_eq!((up.count("start"), up.count("initialize")), (starts + 1, handshakes + 1));
    assert_eq!(stranger.call("up_remember", json!({})).await.value(), "nothing");

    // A tenant's child ends with the tenant, and any child with its plugin.
    let (own, strangers) = (pid_of(&first).await, pid_of(&stranger).await);
    up.home.run(&["tenant", "remove", "acme"]).await;
    ends(&strangers).await;
    assert_eq!(pid_of(&first).await, own);
    up.home.run(&["plugin", "remove", "up"]).await;
    ends(&own).await;
}

#[tokio::test]
async fn no_process_remains_when_the_host_stops_or_is_killed() {
    let up = Scripted::not_added("stdio", &[]).await;
    let under_shell = ["upstream", "add", "up", "--yes", "--", "sh", "-c", r#""$@"; sleep 600"#, "sh"];
    up.home.run(&[&under_shell[..], &words(&up.command("stdio"))].concat()).await;
    for is_killed in [false, true] {
        let mut stdio = up.home.stdio(&[]).await;
        let child = stdio.call("up_whoami", json!({})).await.value()["pid"].take();
        let grandchild = stdio.call("up_spawn", json!({})).await.value();
        assert!(is_running(&child) && is_running(&grandchild));
        match is_killed {
            true => stdio.kill().await,
            false => assert!(stdio.close().await.success()),
        }
        ends(&child).await;
        ends(&grandchild).await;
    }
}

#[tokio::test]
async fn a_child_stops_when_idle_and_starts_again_when_called() {
    let up = Scripted::added("stdio", &[]).await;
    up.home.set("MORTISE_UPSTREAMS_IDLE", "300ms");
    let (_server, client) = up.serve().await;
    let first = pid_of(&client).await;
    ends(&first).await;
    assert_ne!(pid_of(&client).await, first);
}

#[tokio::test]
async fn at_the_cap_an_idle_child_makes_way_and_a_busy_one_does_not() {
    let up = Scripted::added("stdio", &[]).await;
    up.home.set("MORTISE_UPSTREAMS_CHILDREN", "1");
    let (server, client) = up.serve().await;
    let other = server.client(&up.home.tenant("acme").await);
    let (idle, _) = (pid_of(&other).await, pid_of(&client).await);
    ends(&idle).await;
    let (held, ()) = tokio::join!(client.call("up_log", json!({ "text": "held" })), async {
        up.wait_for("tools/call log", 1).await;
        assert_contains!(other.call("up_search", json!({})).await.error(), "overloaded", "upstreams.children");
        up.put("go", "");
    });
    assert_eq!([held.value(), other.call("up_search", json!({})).await.value()], ["held", "found"]);
}

#[tokio::test]
async fn a_child_that_keeps_ending_is_started_ever_less_often_and_holds_up_no_list() {
    let up = Scripted::added("stdio", &[]).await;
    let (_server, client) = up.serve().await;
    up.put("crash", "");
    assert!(client.tools().await.contains(&"up_search".to_owned()));
    eventually("a call is refused without a start", async || {
        let starts = up.count("start");
        let error = client.call("up_search", json!({})).await.error();
        assert_contains!(error, "The server up ended before its handshake");
        error["retryAfterSeconds"].is_u64() && up.count("start") == starts
    })
    .await;
    up.take_away("crash");
    eventually("it starts again", async || !client.call("up_search", json!({})).await.is_error()).await;
}

#[tokio::test]
async fn a_child_that_ends_on_the_probe_gets_the_older_handshake_from_then_on() {
    let up = Scripted::not_added("stdio", &[]).await;
    up.home.run(&[&["upstream", "add", "up", "--yes"], &words(&up.target())[..], &["--exit-on-probe"]].concat()).await;
    assert_eq!(up.home.call("up_search", json!({}), &[]).await, "found");
    assert_eq!((up.count("server/discover"), up.count("start")), (1, 3));
}

#[tokio::test]
async fn a_child_gets_only_the_listed_variables_and_its_other_output_goes_to_the_log() {
    let up = Scripted::not_added("stdio", &[]).await;
    up.home.set("PASSED_ON", "yes");
    up.home.set("PRIVATE", "no");
    up.add("up", &["--env", "PASSED_ON", "--env", "SET=here", "--token-env", "SERVER_TOKEN"], "child-secret-1\r\n")
        .await;
    let (server, client) = up.serve().await;
    let env = client.call("up_whoami", json!({})).await.value()["env"].take();
    assert_eq!([&env["PASSED_ON"], &env["SET"], &env["SERVER_TOKEN"]], ["yes", "here", "REDACTED"]);
    let listed = "PATH HOME USER LOGNAME SHELL LANG LC_ALL LC_CTYPE TZ TMPDIR PASSED_ON SET SERVER_TOKEN";
    assert!(env.as_object().unwrap().keys().all(|name| listed.split(' ').any(|known| known == name)), "{env}");

    assert_eq!(client.call("up_print", json!({ "text": "\u{1b}[2J" })).await.value(), "printed");
    for line in [r"up: on stderr: \u{1b}[2J REDACTED", "up: on stdout", r#"up: {"no":"message"}"#, "up: no line end"] {
        server.wait_for_log(line).await;
    }
}

#[tokio::test]
async fn a_child_cannot_reach_the_hosts_files_or_else_serves_remote_callers_only_if_granted() {
    let up = Scripted::not_added("stdio", &[]).await;
    let (home, cache) = (&up.home, up.home.beside("cache"));
    write(cache.join("compiled"), "");
    home.set("MORTISE_CACHE_DIR", cache.to_str().unwrap());
    let said = up.add("up", &[], "").await;
    assert_contains!(
        up.add("free", &["--unconfined"], "").await,
        "can read and write Mortise's home",
        "--remote-commands"
    );
    let (server, client) = up.serve().await;
    let access = async |tool: &str, path: PathBuf| client.call(tool, json!({ "path": path })).await.value();

    assert_eq!(
        client.call("free_search", json!({})).await.error()["grant"],
        "mortise plugin grant free --remote-commands"
    );
    assert_eq!(home.call("free_search", json!({}), &[]).await, "found");
    home.run(&["plugin", "grant", "free", "--remote-commands"]).await;
    server.wait_for_log("The grant of free has changed").await;
    assert_eq!(access("free_files", home.path().join("master.key")).await["read"], "done");

    if said.contains("has no Landlock") {
        return eprintln!("This kernel has no Landlock, so confinement is not tested.");
    }
    std::os::unix::fs::symlink(home.path().join("master.key"), home.workspace().join("link")).unwrap();
    let files = [home.path().join("master.key"), home.path().join("mortise.db"), home.plugins().join("up.toml")];
    for file in files.into_iter().chain([cache.join("compiled"), home.workspace().join("link")]) {
        let tried = access("up_files", file.clone()).await;
        assert_eq!([&tried["read"], &tried["append"]], ["EACCES"; 2], "{file:?}");
    }
    for (folder, outcome) in
        [(home.path(), "EACCES"), (home.plugins(), "EACCES"), (cache, "EACCES"), (home.workspace(), "done")]
    {
        let tried = access("up_files", folder.clone()).await;
        assert_eq!([&tried["list"], &tried["create"]], [outcome; 2], "{folder:?}");
    }
    // The master key may be in the host's environment.
    assert_eq!(access("up_files", format!("/proc/{}/environ", server.pid()).into()).await["read"], "EACCES");
}
