//! No value is changed on its way into a database or out of it.

use mortise_tests::{Client, Mariadb};
use serde_json::{Value, json};

use super::{Database, Engine, connect, home_with, query};

const FILE: &str = "
query: true
tools:
  put:
    description: Stores one value of each type.
    statement: insert into things values ($1, $2, $3, $4, $5, $6, $7, $8, $9)
    writes: true
    parameters:
      - { name: id, type: integer }
      - { name: words, type: string, required: false }
      - { name: whole, type: integer, required: false }
      - { name: exact, type: decimal, required: false }
      - { name: ratio, type: float, required: false }
      - { name: flag, type: boolean, required: false }
      - { name: data, type: bytes, required: false }
      - { name: moment, type: string, required: false }
      - { name: list, type: array, items: { type: string }, required: false }
  get:
    description: Reads them back.
    statement: select words, whole, exact, ratio, flag, data, moment, list from things where id = $1
    parameters: [{ name: id, type: integer }]
  compute:
    description: Computes with a decimal and a float.
    statement: select case when 10.5 * 1 > $1 then 1 else 0 end, 0.1 + $1, WHOLE / $2
    parameters: [{ name: exact, type: decimal }, { name: ratio, type: float }]
  field:
    description: Reads a field of an object.
    statement: select FIELD
    parameters: [{ name: object, type: map, valueType: string }]
";

/// The server's own settings would change how it prints floats, bytes and dates.
const POSTGRES: &str = "
create table things (id int, words text, whole bigint, exact numeric(40, 12), ratio float8, flag boolean, data bytea,
  moment timestamp, list text[]);
create type mood as enum ('sad', 'very happy');
create domain amount as bigint;
alter database postgres set extra_float_digits = 0;
alter database postgres set bytea_output = 'escape';
alter database postgres set datestyle = 'German';
alter database postgres set timezone = 'Asia/Kolkata';";
const MARIADB: &str = "
create table things (id int, words text, whole bigint, exact decimal(40, 12), ratio double, flag boolean, data blob,
  moment datetime(6), list text);
set sql_mode = '';
create table odd (u bigint unsigned, f float, d date, z datetime, t time(6), y year, b bit(9), e enum('a', 'b'),
  l varchar(9) character set latin1, m mediumint);
insert into odd values (18446744073709551615, 0.1, '2026-01-02', '0000-00-00', '-838:59:58.5', 2026, 257, 'b', 'é', -5);";
const SQLITE: &str = "create table things (id, words, whole, exact, ratio, flag, data, moment, list);";

on_engines!([postgres Postgres, mariadb Mariadb, sqlite Sqlite]: values_come_back_as_they_went_in);

async fn values_come_back_as_they_went_in(engine: Engine) {
    let database = Database::new(engine, engine.pick(POSTGRES, MARIADB, SQLITE)).await;
    let field = engine.pick("$1::jsonb ->> 'a'", "json_unquote(json_extract($1, '$.a'))", "$1 ->> 'a'");
    let home = home_with(&FILE.replace("FIELD", field).replace("WHOLE", engine.pick("1::float8", "1", "1"))).await;
    home.set("TZ", "America/Los_Angeles");
    let (writer, reader) = (home.tenant("writer").await, home.tenant("reader").await);
    for account in ["writer", "reader"] {
        connect(&home, &[account, "db"], &database.url(account)).await;
    }
    let server = home.serve().await;
    let (writer, reader) = (server.client(&writer), server.client(&reader));

    let mut faults = Vec::new();
    for (sql, expected) in known_values(engine) {
        let found = query(&reader, &format!("select {sql}")).await;
        faults.extend((found["rows"] != json!([expected])).then(|| format!("{sql}\n gave {found}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let repeated = query(&reader, "select 2 as b, 1 as a, 3 as a").await;
    assert_eq!((&repeated["columns"], &repeated["rows"]), (&json!(["b", "a", "a"]), &json!([[2, 1, 3]])));
    assert_eq!(reader.call("db_field", json!({ "object": { "a": "é\"" } })).await.value()["rows"], json!([["é\""]]));
    let computed = reader.call("db_compute", json!({ "exact": "9.2", "ratio": 4 })).await.value();
    let row = &computed["rows"][0];
    assert_eq!(json!([row[0], row[2]]), json!([1, 0.25]));
    // As floats, the sum would be 9.299999999999999.
    let sum = row[1].as_str().map(|digits| digits.trim_end_matches('0'));
    assert_eq!(sum, engine.pick(Some("9.3"), Some("9.3"), None), "{row}");
    let rounded = writer.call("db_put", json!({ "id": 0, "whole": "92233720368547758079" })).await;
    assert_eq!(rounded.error()["error"], "invalid_arguments");

    let mut random = fastrand::Rng::with_seed(20);
    for id in 0..60 {
        round_trip(engine, &writer, id, &mut random).await;
    }
}

fn known_values(engine: Engine) -> Vec<(&'static str, Value)> {
    let mut cases = vec![(
        "9007199254740991, -9007199254740992, 9223372036854775807, null, ''",
        json!([9007199254740991_i64, "-9007199254740992", "9223372036854775807", null, ""]),
    )];
    cases.extend(match engine {
        Engine::Postgres => vec![
            ("1.10, 'NaN'::numeric, 'NaN'::float8, '-Infinity'::float4", json!(["1.10", "NaN", "NaN", "-Infinity"])),
            ("0.1::float4, 0.1::float8 + 0.2::float8, true", json!([0.1, 0.30000000000000004, true])),
            (
                "timestamp '2026-01-02 03:04:05.000006', timestamptz '2026-01-02 00:00Z', 'infinity'::timestamp",
                json!(["2026-01-02T03:04:05.000006", "2026-01-02T05:30:00+05:30", "infinity"]),
            ),
            ("date '2026-01-02', time '03:04', interval '1 month 2.5 seconds'", json!(["2026-01-02", "03:04:00", "P1MT2.5S"])),
            (
                r"'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid, 'sad'::mood, '\x00ff5c'::bytea, point(1, 2), row(1, 'a')",
                json!(["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "sad", "AP9c", "(1,2)", "(1,a)"]),
            ),
            (
                r"array[[1, null], [3, 4]], '{sad,very happy}'::mood[], array[5::amount], array['\x00'::bytea], '{}'::int[]",
                json!([[[1, null], [3, 4]], ["sad", "very happy"], [5], ["AA=="], []]),
            ),
            (
                r#"'{"a": [1.5, null]}'::jsonb, '[12345678901234567890]'::jsonb, '{"a":1,"a":2}'::json, 'null'::json"#,
                json!([{ "a": [1.5, null] }, "[12345678901234567890]", r#"{"a":1,"a":2}"#, "null"]),
            ),
        ],
        Engine::Mariadb => vec![
            ("1.10, 0.1e0 + 0.2e0, x'00ff', '🦊'", json!(["1.10", 0.30000000000000004, "AP8=", "🦊"])),
            (
                "* from odd",
                json!(["18446744073709551615", 0.1, "2026-01-02", "0000-00-00T00:00:00", "-838:59:58.5", 2026, 257, "b", "é", -5]),
            ),
            // MariaDB's JSON is text.
            ("json_array(1)", if Mariadb::is_mysql() { json!([[1]]) } else { json!(["[1]"]) }),
        ],
        Engine::Sqlite => vec![(
            "0.1 + 0.2, 9e999, x'00ff', cast(x'ff' as text), 'a' || char(0) || 'b'",
            json!([0.30000000000000004, "Infinity", "AP8=", "/w==", "a\0b"]),
        )],
    });
    cases
}

async fn round_trip(engine: Engine, client: &Client, id: u32, random: &mut fastrand::Rng) {
    let signs = Vec::from_iter("aZ0 '\"\\%_?$1;-/*{},\n\té\u{200b}🦊".chars());
    let text = |random: &mut fastrand::Rng| {
        String::from_iter((0..random.usize(0..12)).map(|_| random.choice(&signs).unwrap()))
    };
    let whole = random.i64(..) >> random.u32(0..32);
    let exact = format!(
        "{}{}.{:012}",
        if random.bool() { "-" } else { "" },
        random.u128(1..10_u128.pow(28)),
        random.u64(..10_u64.pow(12))
    );
    let data = String::from_iter((0..4 * random.usize(0..5)).map(|_| random.choice(*b"AAAX/+9c").unwrap() as char));
    let (year, day, micros) = (random.u32(1000..9999), random.u32(1..29), random.u32(..100_000) * 10 + 1);
    let moment = format!("{year}-03-{day:02}T02:30:59.{micros:06}");
    let ratio = (random.f64() - 0.5) * 10_f64.powi(random.i32(-200..200));
    let (words, flag, list) = (text(random), random.bool(), json!([text(random), "NULL", text(random)]));
    let big = if whole.unsigned_abs() < 1 << 53 { json!(whole) } else { json!(whole.to_string()) };

    // Each has its name, what is sent, and what comes back. Only PostgreSQL has booleans and arrays.
    let is_postgres = engine == Engine::Postgres;
    let fields = [
        ("words", json!(words), json!(words)),
        ("whole", big.clone(), big),
        ("exact", json!(exact), json!(exact)),
        ("ratio", json!(ratio), json!(ratio)),
        ("flag", json!(flag), if is_postgres { json!(flag) } else { json!(u8::from(flag)) }),
        ("data", json!(data), json!(data)),
        ("moment", json!(moment), json!(moment)),
        ("list", list.clone(), if is_postgres { list } else { json!(list.to_string()) }),
    ];
    let (mut arguments, mut expected) = (json!({ "id": id }), Vec::new());
    for (name, sent, read) in fields {
        let is_left_out = random.u8(..8) == 0;
        expected.push(if is_left_out { Value::Null } else { read });
        if !is_left_out {
            arguments[name] = sent;
        }
    }
    assert_eq!(client.call("db_put", arguments.clone()).await.value()["rowsAffected"], 1, "{arguments}");
    let found = client.call("db_get", json!({ "id": id })).await;
    assert_eq!(found.value()["rows"], json!([expected]), "{arguments}");
    assert_eq!(found.result()["structuredContent"], found.value());
}
