//! A user's way through the feature, on the Chinook database, with two tenants who have their own accounts.

use mortise_tests::{Client, Home, assert_contains, write};
use serde_json::{Value, json};

use super::database::PASSWORD;
use super::{Database, Engine, chinook, connect, query, try_connect};

const FILE: &str = "
schema: true
query: true
tools:
  by_customer:
    description: A customer's latest invoices.
    statement: >
      select i.id, i.total, i.invoicedate from invoice i join customer c on c.id = i.customer
      where c.email = $2 order by i.invoicedate desc limit $1
    parameters:
      - { name: most, type: integer, default: 2, maxValue: 10 }
      - { name: customer, type: string, description: The customer's e-mail address. }
  genres:
    kind: postgres-sql
    source: chinook
    description: Some genres.
    statement: select name from genre where id IN_LIST and name <> coalesce($2, '') order by id
    parameters:
      - { name: ids, type: array, items: { name: id, type: integer, description: An id. } }
      - { name: but, type: string, required: false, allowedValues: ['^[A-Z]'], excludedValues: [Blues] }
  renumber:
    description: Moves the last lines of all invoices to new ids.
    statement: update invoiceline set id = $1 + id % 2 where id > $2
    writes: true
    parameters: [{ name: to, type: integer }, { name: after, type: integer }]
";

on_engines!([postgres Postgres, mariadb Mariadb, sqlite Sqlite]: a_file_of_queries_serves_two_tenants);

async fn a_file_of_queries_serves_two_tenants(engine: Engine) {
    let records = chinook::records();
    let database = Database::new(engine, &chinook::script(engine, &records)).await;
    let home = Home::with_only(&["sql"]).await;
    let in_list = engine.pick(
        "= any($1)",
        "in (select n from json_table($1, '$[*]' columns (n int path '$')) t)",
        "in (select value from json_each($1))",
    );
    write(home.workspace().join("shop.sql.yaml"), FILE.replace("IN_LIST", in_list));
    let shown = home.said(&["plugin", "add", "shop.sql.yaml", "--name", "db", "--yes"]).await;
    assert_contains!(shown, "read and write the tenant's database", "mortise connect TENANT db");
    let (acme, globex) = (home.tenant("acme").await, home.tenant("globex").await);
    connect(&home, &["acme", "db"], &database.url("writer")).await;
    connect(&home, &["globex", "db"], &database.url("reader")).await;
    let server = home.serve().await;
    let (writer, reader) = (server.client(&acme), server.client(&globex));

    named_queries_bind_their_arguments(engine, &reader).await;
    let unconnected = home.call("db_by_customer", json!({ "customer": "a" }), &[]).await;
    assert_contains!(unconnected["message"], "mortise connect default db");
    a_write_is_one_transaction_with_a_started_row(&home, &database, &writer).await;
    schema_pages_fit_the_budget(engine, &home, &database).await;
    results_are_whole_or_say_that_they_were_cut(&reader, &records).await;
    if engine != Engine::Sqlite {
        let refused = reader.call("db_renumber", json!({ "to": 1, "after": 9999 })).await.error();
        assert_contains!(refused["message"], "denied");
        query_needs_an_account_that_only_reads(engine, &home, &database, &writer).await;
    }
    a_test_names_each_query_that_is_wrong(&home, &database).await;
    let seen = [server.log(), json!(home.whole_audit().await).to_string(), home.run(&["connection", "list"]).await];
    assert!(seen.iter().all(|text| !text.contains("hunter2") && !text.contains("luisg@")), "{seen:?}");
}

async fn named_queries_bind_their_arguments(engine: Engine, client: &Client) {
    assert_eq!(client.tools().await, ["db_by_customer", "db_genres", "db_query", "db_renumber", "db_schema"]);
    assert_eq!(client.tool("db_by_customer").await["annotations"]["readOnlyHint"], true);
    // SQLite has no decimals, and holds these as floats.
    let [first, second] =
        if engine == Engine::Sqlite { [json!(8.91), json!(13.86)] } else { [json!("8.91"), json!("13.86")] };
    let latest = json!([[382, first, "2011-08-07T00:00:00"], [327, second, "2010-12-07T00:00:00"]]);
    assert_eq!(
        client.call("db_by_customer", json!({ "customer": "luisg@embraer.com.br" })).await.value(),
        json!({ "columns": ["id", "total", "invoicedate"], "rows": latest, "truncated": false })
    );
    let nobody = client.call("db_by_customer", json!({ "customer": "' or ''='" })).await.value();
    assert_eq!((&nobody["columns"][0], &nobody["rows"]), (&json!("id"), &json!([])));
    for (arguments, expected) in [
        (json!({ "ids": [2, 1] }), json!([["Rock"], ["Jazz"]])),
        (json!({ "ids": [2, 1], "but": "Rock" }), json!([["Jazz"]])),
        (json!({ "ids": [] }), json!([])),
    ] {
        assert_eq!(client.call("db_genres", arguments).await.value()["rows"], expected);
    }
    for (tool, arguments) in [
        ("db_by_customer", json!({ "customer": "a", "most": 11 })),
        ("db_genres", json!({ "ids": ["one"] })),
        ("db_genres", json!({ "ids": [1], "but": "rock" })),
        ("db_genres", json!({ "ids": [1], "but": "Blues" })),
    ] {
        assert_eq!(client.call(tool, arguments).await.error()["error"], "invalid_arguments");
    }
}

async fn a_write_is_one_transaction_with_a_started_row(home: &Home, database: &Database, client: &Client) {
    let hints = json!({ "readOnlyHint": false, "destructiveHint": true, "openWorldHint": false });
    assert_eq!(client.tool("db_renumber").await["annotations"], hints);
    let moved = || database.read("select count(*) from invoiceline where id >= 5000");
    // The third row would get the id of the first.
    assert_eq!(client.call("db_renumber", json!({ "to": 5000, "after": 2237 })).await.error()["error"], "sql");
    assert_eq!(moved(), "0");
    assert_eq!(client.call("db_renumber", json!({ "to": 5000, "after": 2238 })).await.value()["rowsAffected"], 2);
    assert_eq!(moved(), "2");
    let started = home.audit().await.into_iter().filter(|row| row["event"].as_str().unwrap().ends_with("_started"));
    assert_eq!(Vec::from_iter(started.map(|row| row["tool"].clone())), ["db_renumber"; 2]);
}

async fn schema_pages_fit_the_budget(engine: Engine, home: &Home, database: &Database) {
    let wide = Vec::from_iter((0..90).map(|n| format!("c{n} integer"))).join(", ");
    database.run(&format!("create table wide ({wide});"));
    database.run(engine.pick(
        "comment on table album is 'Records.'; comment on column album.title is 'As printed.';
         grant select on wide to reader; create table hidden (a integer);",
        "alter table album comment 'Records.', modify title text not null comment 'As printed.';",
        "create table gone (a); create view broken as select a from gone; drop table gone;",
    ));
    let mut client = home.stdio(&["--tenant", "globex", "--result-budget", "2KiB"]).await;
    let (mut arguments, mut tables) = (Some(json!({})), Vec::new());
    while let Some(given) = arguments {
        let reply = client.call("db_schema", given).await;
        let page = reply.value();
        assert!(
            reply.text().len() <= 2048 && page["dialect"] == engine.pick("postgresql", "mysql", "sqlite"),
            "{page}"
        );
        tables.extend(page["tables"].as_array().unwrap().clone());
        arguments = page.get("nextCursor").map(|cursor| json!({ "cursor": cursor }));
    }
    let named = |name: &str| Vec::from_iter(tables.iter().filter(|table| table["name"] == name));
    assert_eq!(named("wide").iter().map(|part| part["columns"].as_array().unwrap().len()).sum::<usize>(), 90);
    assert_eq!([named("track").len(), named("hidden").len()], [1, 0]);
    let album = named("album")[0];
    let foreign =
        json!({ "kind": "foreign", "columns": ["artist"], "references": { "table": "artist", "columns": ["id"] } });
    assert_eq!(album["keys"], json!([foreign, { "kind": "primary", "columns": ["id"] }]));
    assert_eq!(named("customer")[0]["keys"][2], json!({ "kind": "unique", "columns": ["email"] }));
    let [title, artist] = [&album["columns"][1], &album["columns"][2]];
    assert_eq!(title["type"].as_str().unwrap().to_lowercase(), "text");
    assert_eq!([&title["nullable"], &artist["nullable"]], [false, true]);
    match engine {
        Engine::Sqlite => {
            assert_contains!(named("broken")[0]["error"], "gone");
            database.run("drop view broken");
        }
        _ => assert_eq!([&album["comment"], &title["comment"]], ["Records.", "As printed."]),
    }
    let some = client.call("db_schema", json!({ "name": "INVOICE" })).await.value();
    assert_eq!(
        Vec::from_iter(some["tables"].as_array().unwrap().iter().map(|table| &table["name"])),
        ["invoice", "invoiceline"]
    );

    let reply = client.call("db_query", json!({ "sql": "select * from track" })).await;
    assert!((1500..=2048).contains(&reply.text().len()), "{}", reply.text());
    assert_contains!(reply.value()["note"], "cut for its size");
}

async fn results_are_whole_or_say_that_they_were_cut(client: &Client, records: &[Value]) {
    let tracks =
        records.iter().filter(|record| record["model"] == "chinook.track" && record["pk"].as_u64() > Some(2503));
    let mut expected =
        Vec::from_iter(tracks.map(|track| json!([track["pk"], track["fields"]["name"], track["fields"]["composer"]])));
    expected.sort_by_key(|row| row[0].as_u64());
    let whole = query(client, "select id, name, composer from track where id > 2503 order by id").await;
    assert_eq!((&whole["rows"], &whole["truncated"], expected.len()), (&json!(expected), &json!(false), 1000));
    for sql in [
        "-- All of it.\nselect a.id from playlisttrack a, playlisttrack b",
        "with t as (select * from track) select id from t limit 2000;",
    ] {
        let cut = query(client, sql).await;
        assert_eq!((cut["rows"].as_array().map(Vec::len), &cut["truncated"]), (Some(1000), &json!(true)), "{cut}");
        assert_contains!(cut["note"], "limit of 1000 rows");
    }
}

async fn query_needs_an_account_that_only_reads(engine: Engine, home: &Home, database: &Database, client: &Client) {
    let refusal = query(client, "select 1").await;
    assert_eq!(refusal["error"], "account_can_write", "{refusal}");
    assert_contains!(home.said(&["connection", "test", "acme", "db"]).await, "can only read", "works");
    database.run(&refusal["sql"].as_str().unwrap().replace("CHANGE ME", PASSWORD));
    connect(home, &["acme", "db", "--name", "reader"], &database.url("mortise_reader")).await;
    let as_reader =
        async || client.call("db_query", json!({ "sql": "select current_user", "account": "reader" })).await;
    assert_contains!(as_reader().await.value()["rows"], "mortise_reader");

    // However a right to write comes, the next call sees it.
    let by_role = engine.pick(
        ("alter role mortise_reader noinherit; grant writer to mortise_reader", "revoke writer from mortise_reader"),
        ("grant file on *.* to mortise_reader", "revoke file on *.* from mortise_reader"),
        ("", ""),
    );
    for (grant, revoke) in [
        ("grant update (name) on genre to mortise_reader", "revoke update (name) on genre from mortise_reader"),
        ("grant delete on genre to mortise_reader", "revoke delete on genre from mortise_reader"),
        by_role,
    ] {
        database.run(grant);
        assert_eq!(as_reader().await.error()["error"], "account_can_write", "{grant}");
        database.run(revoke);
        assert!(!as_reader().await.is_error(), "{revoke}");
    }
    let wrong = try_connect(home, &["acme", "db"], &database.url("writer").replace("hunter2", "hunter3")).await;
    assert!(wrong.code == 1 && wrong.stderr.contains("writer") && !wrong.stderr.contains("hunter"), "{wrong:?}");
    assert_eq!(client.call("db_genres", json!({ "ids": [1] })).await.value()["rows"], json!([["Rock"]]));
}

async fn a_test_names_each_query_that_is_wrong(home: &Home, database: &Database) {
    assert_contains!(home.said(&["connection", "test", "globex", "db"]).await, "works");
    database.run("alter table genre rename column name to label; alter table invoiceline rename to sold;");
    let complaint = home.fail(&["connection", "test", "acme", "db", "--name", "default"]).await;
    assert_contains!(complaint, "The query genres is wrong", "The query renumber is wrong", "invoiceline");
    assert!(!complaint.contains("by_customer"), "{complaint}");
}
