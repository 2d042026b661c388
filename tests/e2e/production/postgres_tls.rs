//! A root certificate makes the host verify PostgreSQL's, as libpq does.

use mortise_tests::{Home, Postgres, write};

/// Makes the roots `right` and `wrong`, and `server`, which `right` signed for the address 127.0.0.1 alone.
pub fn make_certificates(home: &Home) {
    let leaf =
        "-CA right.pem -CAkey right.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    for (name, more) in [("right", ""), ("wrong", ""), ("server", leaf)] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key \
             -out {name}.pem {more}"
        );
        let mut openssl = std::process::Command::new("openssl");
        let output = openssl.args(arguments.split_whitespace()).current_dir(home.workspace()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[tokio::test]
async fn each_way_to_name_a_root_lets_only_a_server_that_it_signed_be_used() {
    let (home, mut postgres) = (Home::absent(), Postgres::new().await);
    make_certificates(&home);
    let file = |name: &str| home.workspace().join(name);
    for root in ["right", "wrong"] {
        write(file(&format!("{root}/.postgresql/root.crt")), std::fs::read(file(&format!("{root}.pem"))).unwrap());
    }
    home.set("HOME", home.workspace().to_str().unwrap());
    home.set("MORTISE_DATABASE_URL", &postgres.url());
    home.run(&["init"]).await;

    let url = postgres.url();
    // Gives the complaint, if there is one. A variable's value is a name in the workspace.
    let open = async |host: &str, query: &str, variable: Option<(&str, &str)>| {
        let mut command = home.command(&["tenant", "list"]);
        command.env("MORTISE_DATABASE_URL", format!("{}?{query}", url.replace("127.0.0.1", host)));
        let output = command.envs(variable.map(|(name, value)| (name, file(value)))).output().await.unwrap();
        (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).to_lowercase())
    };
    let without_tls = open("127.0.0.1", "sslrootcert=right.pem", None).await;

    postgres.offer_tls(&file("server.pem"), &file("server.key")).await;
    let system = |root| Some(("SSL_CERT_FILE", root));
    let cases = [
        ("127.0.0.1", "sslmode=require", None, None),
        ("127.0.0.1", "sslmode=require&sslrootcert=right.pem", None, None),
        ("127.0.0.1", "sslmode=require&sslrootcert=wrong.pem", None, Some("certificate")),
        ("127.0.0.1", "sslrootcert=right.pem", None, None),
        ("127.0.0.1", "sslrootcert=wrong.pem", None, Some("certificate")),
        ("127.0.0.1", "sslmode=require", Some(("PGSSLROOTCERT", "right.pem")), None),
        ("127.0.0.1", "sslmode=require", Some(("PGSSLROOTCERT", "wrong.pem")), Some("certificate")),
        ("127.0.0.1", "sslmode=require", Some(("HOME", "right")), None),
        ("127.0.0.1", "sslmode=require", Some(("HOME", "wrong")), Some("certificate")),
        ("127.0.0.1", "", Some(("HOME", "wrong")), None),
        ("localhost", "sslmode=require&sslrootcert=right.pem", None, None),
        ("localhost", "sslmode=verify-full&sslrootcert=right.pem", None, Some("certificate")),
        ("127.0.0.1", "sslrootcert=system", system("right.pem"), None),
        ("127.0.0.1", "sslrootcert=system&sslmode=verify-full", system("right.pem"), None),
        ("127.0.0.1", "sslrootcert=system", system("wrong.pem"), Some("certificate")),
        ("localhost", "sslrootcert=system", system("right.pem"), Some("certificate")),
        ("127.0.0.1", "sslrootcert=system&sslmode=require", system("right.pem"), Some("verify-full")),
    ];
    let mut faults = Vec::from_iter(without_tls.is_none().then(|| "a server without TLS was used".to_owned()));
    for (host, query, variable, cause) in cases {
        match (open(host, query, variable).await, cause) {
            (None, None) => {}
            (Some(complaint), Some(cause)) if complaint.contains(cause) => {}
            (complaint, _) => faults.push(format!("{host}?{query} with {variable:?}: {complaint:?}")),
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
