//! Overview, Audit and the live pages in Chromium, while the host and its database stop and start.

use mortise_tests::{Postgres, free_port};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;

use super::*;

/// 250 calls in one millisecond, 23 h 45 min ago: by two users of the tenant `burst`, to 15 tools.
fn burst() -> String {
    let time = jiff::Timestamp::now().as_millisecond() - (23 * 60 + 45) * 60_000;
    format!(
        "INSERT INTO audit (writer, seq, time, event, tenant, tool, user_id, user_name, duration_us, metadata, mac)
        SELECT 1, n, {time}, 'mcp.tool_called', 'burst', 'billing_tool' || (n % 15), 'id' || (n % 2),
            CASE n % 2 WHEN 0 THEN 'Ada' ELSE 'Grace' END, n * 1000, '{{}}', ''
        FROM generate_series(1, 250) AS n"
    )
}

#[tokio::test]
async fn the_pages_of_calls_tell_the_truth() {
    let (mut postgres, home) = (Postgres::new().await, Home::absent());
    home.set("MORTISE_DATABASE_URL", &postgres.url());
    home.set("MORTISE_ADMIN_LISTEN", &format!("127.0.0.1:{}", free_port()));
    home.set("MORTISE_APPROVAL_TIMEOUT", "1h");
    home.run(&["init"]).await;
    home.keep_only(&["ping"]);
    home.install("probe");
    home.write_grant("probe", "needs_approval = ['echo']");
    postgres.sql(&burst());
    let call = ["call", "ping", "--tenant", "acme"];
    for command in
        [&["tenant", "add", "acme"][..], &call, &call, &["tenant", "remove", "acme"], &["tenant", "add", "acme"], &call]
    {
        home.run(command).await;
    }
    let Console { home, server, origin, key, .. } = Console::over(home).await;
    let client = server.client(&home.key("default").await);
    client.call("get.account.health", json!({})).await;

    // The script sends an order as a line, and the connection closes once it has been carried out.
    let orders = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (link, port) = (format!("{origin}/sign-in#key={key}"), orders.local_addr().unwrap().port());
    let scene = json!({ "link": link, "key": key, "mcp": client.url, "tenantKey": client.key, "ordersPort": port });
    let mut server = Some(server);
    let obey = async {
        loop {
            let mut connection = BufReader::new(orders.accept().await.unwrap().0).lines();
            match &*connection.next_line().await.unwrap().unwrap() {
                "stop the database" => postgres.stop(),
                "start the database" => postgres.start().await,
                "stop the host" => server.take().unwrap().kill().await,
                "start the host" => server = Some(home.serve().await),
                "call ping" => drop(home.run(&["call", "ping"]).await),
                other => panic!("no such order: {other}"),
            }
        }
    };
    tokio::select! {
        () = browser::run("activity.test.mjs", scene) => {}
        () = obey => {}
    }
}
