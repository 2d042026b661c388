//! TLS to a tenant's database. That it is the default beyond loopback is a table test of `model`.

use mortise_tests::{Mariadb, assert_contains};

use super::{Database, Engine, home_with, try_connect};
use crate::production::postgres_tls::make_certificates;

on_engines!([postgres Postgres, mariadb Mariadb]: a_server_must_prove_who_it_is);

async fn a_server_must_prove_who_it_is(engine: Engine) {
    let (mut database, home) = (Database::new(engine, "").await, home_with("query: true").await);
    make_certificates(&home);
    let (url, file) = (database.url("reader"), |name: &str| home.workspace().join(name));
    // MySQL makes a certificate of its own when it starts.
    if engine == Engine::Postgres || !Mariadb::is_mysql() {
        let without = try_connect(&home, &["default", "db"], &format!("{url}?sslmode=require")).await;
        assert_contains!(without.stderr, "offers no TLS");
    }
    match &mut database {
        Database::Postgres(server) => server.offer_tls(&file("server.pem"), &file("server.key")).await,
        Database::Mariadb(server) => server.offer_tls(&file("server.pem"), &file("server.key")).await,
        Database::Sqlite(_) => unreachable!(),
    }
    // The system trusts `right` or `wrong`. `right` signed the server's certificate, for 127.0.0.1 alone.
    let cases = [
        ("127.0.0.1", "require", None, "right", None),
        ("127.0.0.1", "require", None, "wrong", Some("connect --ca FILE")),
        ("localhost", "verify-full", None, "right", Some("another name")),
        ("127.0.0.1", "prefer", Some("right.pem"), "wrong", None),
        ("127.0.0.1", "prefer", Some("wrong.pem"), "right", Some("not trusted")),
        ("localhost", "prefer", Some("right.pem"), "wrong", Some("another name")),
        ("localhost", "verify-ca", Some("right.pem"), "wrong", None),
        ("localhost", "verify-ca", None, "right", Some("needs `connect --ca FILE`")),
        ("localhost", "prefer", Some("server.pem"), "wrong", None),
        ("127.0.0.1", "prefer", Some("right.key"), "right", Some("BEGIN CERTIFICATE")),
        ("localhost", "no-verify", None, "wrong", None),
    ];
    let mut faults = Vec::new();
    for (host, mode, authority, trusted, cause) in cases {
        home.set("SSL_CERT_FILE", file(&format!("{trusted}.pem")).to_str().unwrap());
        let arguments =
            Vec::from_iter(["default", "db"].into_iter().chain(authority.into_iter().flat_map(|file| ["--ca", file])));
        let output =
            try_connect(&home, &arguments, &format!("{}?sslmode={mode}", url.replace("127.0.0.1", host))).await;
        if !cause.map_or(output.code == 0, |cause| output.code == 1 && output.stderr.contains(cause)) {
            faults.push(format!("{host} {mode} {authority:?} {trusted}: {}", output.stderr));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");

    // The last connection is stored, and is encrypted. No variable of the usual clients has a say in it.
    for variable in ["PGSSLMODE", "PGOPTIONS", "PGSSLCERT", "PGHOSTADDR", "MYSQL_PWD"] {
        home.set(variable, "disable");
    }
    let is_encrypted = match engine {
        Engine::Postgres => "select ssl::int from pg_stat_ssl where pid = pg_backend_pid()",
        _ if Mariadb::is_mysql() => {
            "select variable_value <> '' from performance_schema.session_status where variable_name = 'Ssl_cipher'"
        }
        _ => "select variable_value <> '' from information_schema.session_status where variable_name = 'Ssl_cipher'",
    };
    let found = home.call("db_query", serde_json::json!({ "sql": is_encrypted }), &[]).await;
    assert_eq!(found["rows"][0][0], 1, "{found}");
}
