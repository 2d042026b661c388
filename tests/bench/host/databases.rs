//! A file of queries on PostgreSQL, beside MCP Toolbox and DBHub. `SQL_BENCH_ROWS` makes the table smaller.

use std::process::Stdio;
use std::time::Instant;

use mortise_tests::{Home, Postgres, Server, eventually, free_port, node, root, write};
use serde_json::json;
use tokio::process::{Child, Command};

use crate::cases::CONNECTIONS;
use crate::figures::{Figures, MEDIAN};
use crate::load::{self, Work};
use crate::{LENGTH, ROUNDS, WARM_UP, homes, settle};

pub const MORTISE: &str = "a row by its key, Mortise";
pub const TOOLBOX: &str = "a row by its key, MCP Toolbox";
pub const DBHUB: &str = "a row by its key, DBHub";
const STATEMENT: &str = "select id, customer, total, placed_at from orders where id = $1";
const PAGES: usize = 50;

pub async fn measure(figures: &mut Figures) {
    let rows: u64 = std::env::var("SQL_BENCH_ROWS").map_or(10_000_000, |rows| rows.parse().unwrap());
    let postgres = Postgres::new().await;
    postgres.script(&format!(
        "create unlogged table orders as select n as id, 'c' || n || '@example.com' as customer,
           (n % 9999 / 100.0)::numeric(6, 2) as total, timestamptz '2026-01-01' + n * interval '1s' as placed_at
         from generate_series(1, {rows}) n;
         alter table orders add primary key (id); analyze orders; checkpoint;
         alter table orders set (autovacuum_enabled = false);
         create role reader login; grant select on orders to reader;"
    ));
    let url = postgres.url().replace("mortise@", "reader:unused@");
    let parameters = json!([{ "name": "id", "type": "integer", "description": "Its id." }]);
    let tool = json!({ "description": "One order.", "statement": STATEMENT, "parameters": parameters });

    let home = homes::with_defaults(Home::with_only(&["sql"]).await);
    write(home.plugins().join("shop.sql.json"), json!({ "query": true, "tools": { "order": tool } }).to_string());
    home.write_grant("shop", "allow.sql = 'read'");
    home.connect("default", "shop", &json!({ "url": url })).await;
    let (keys, mortise) = ([home.key("default").await], home.serve().await);
    let (toolbox, _toolbox) = toolbox(&home, postgres.port(), tool).await;
    let (dbhub, _dbhub) = dbhub(&home, &url).await;
    settle(mortise.pid()).await;

    let work = Work::new("shop_order", json!({ "id": 777 }), "c777@example.com");
    let cases = [(MORTISE, &mortise.origin), (TOOLBOX, &toolbox), (DBHUB, &dbhub)];
    for (_, origin) in cases {
        load::over_http(origin, &keys, &work, CONNECTIONS, WARM_UP).await;
    }
    for (name, origin) in (0..ROUNDS).flat_map(|_| cases) {
        figures.add_sample(name, &load::over_http(origin, &keys, &work, CONNECTIONS, LENGTH).await);
    }
    first_pages(&mortise, &keys[0], rows).await;
}

/// Times `query` on the whole table, and sees whether the host's memory grows.
async fn first_pages(mortise: &Server, key: &str, rows: u64) {
    let mebibytes = |field: &str| {
        let status = std::fs::read_to_string(format!("/proc/{}/status", mortise.pid())).unwrap();
        status.split_whitespace().skip_while(|word| *word != field).nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    };
    // This sets the peak back to what is held now.
    std::fs::write(format!("/proc/{}/clear_refs", mortise.pid()), "5").unwrap();
    let (client, before, mut times) = (mortise.client(key), mebibytes("VmRSS:"), Vec::new());
    for _ in 0..PAGES {
        let start = Instant::now();
        let reply = client.call("shop_query", json!({ "sql": "select * from orders" })).await;
        times.push(start.elapsed().as_secs_f64() * 1000.0);
        assert_eq!(reply.value()["rows"].as_array().unwrap().len(), 1000);
    }
    let first = times[0];
    times.sort_by(f64::total_cmp);
    println!("\n| case | first ms | {MEDIAN} | MiB before | peak MiB |\n|---|---:|---:|---:|---:|");
    let (median, peak) = (times[PAGES / 2], mebibytes("VmHWM:"));
    println!("| `query` on {rows} rows, {PAGES} times | {first:.1} | {median:.1} | {before:.0} | {peak:.0} |");
}

async fn toolbox(home: &Home, database_port: u16, mut tool: serde_json::Value) -> (String, Child) {
    let source = json!({
        "kind": "postgres", "host": "127.0.0.1", "port": database_port.to_string(), "database": "postgres",
        "user": "reader", "password": "unused",
    });
    (tool["kind"], tool["source"]) = (json!("postgres-sql"), json!("shop"));
    let file = home.beside("toolbox.yaml");
    write(&file, format!("sources:\n  shop: {source}\ntools:\n  shop_order: {tool}\n"));
    let mut command =
        Command::new(root().join(".tools/sql-peers/node_modules/@toolbox-sdk/server-linux-x64/bin/toolbox"));
    command.args(["--disable-version-check", "--log-level", "ERROR", "--address", "127.0.0.1", "--config"]).arg(file);
    listening(home, command).await
}

async fn dbhub(home: &Home, url: &str) -> (String, Child) {
    let file = home.beside("dbhub.toml");
    let settings = format!(
        "[[sources]]\nid = 'shop'\ndsn = '{url}?sslmode=disable'\n\
         [[tools]]\nname = 'shop_order'\nsource = 'shop'\ndescription = 'One order.'\nstatement = '{STATEMENT}'\n\
         [[tools.parameters]]\nname = 'id'\ntype = 'integer'\ndescription = 'Its id.'\n"
    );
    write(&file, settings);
    let mut command = Command::new(node());
    command
        .arg(root().join(".tools/sql-peers/node_modules/@bytebase/dbhub/dist/index.js"))
        .env("NODE_ENV", "production");
    command.args(["--transport", "http", "--host", "127.0.0.1", "--config"]).arg(file);
    listening(home, command).await
}

/// Starts a server on a free port, and gives its origin.
async fn listening(home: &Home, mut command: Command) -> (String, Child) {
    let (port, log) = (free_port(), home.beside("peer.log"));
    command.args(["--port", &port.to_string()]).current_dir(home.workspace()).kill_on_drop(true);
    let mut child = command.stdout(Stdio::null()).stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap();
    eventually("the server listens", async || {
        assert!(child.try_wait().unwrap().is_none(), "it ended: {}", std::fs::read_to_string(&log).unwrap());
        tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok()
    })
    .await;
    (format!("http://127.0.0.1:{port}"), child)
}
