//! The URL of a tenant's database. It names one server or one file, and says nothing else but how to use TLS.
//!
//! Database clients take options from a URL that read local files or redirect the connection. So no client ever sees
//! this text, and an option that is not known here is refused. No error repeats the text, which holds a password.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::is_loopback;

const FORMS: &str = "Write it as postgres://USER:PASSWORD@HOST/DATABASE, the same with mysql://, or sqlite:FILE";
const ESCAPING: &str = "In a password, write # as %23, / as %2F, ? as %3F and % as %25";

#[derive(Clone, PartialEq)]
pub enum DatabaseUrl {
    Postgres(ServerUrl),
    /// MySQL or MariaDB.
    Mysql(ServerUrl),
    Sqlite(PathBuf),
}

#[derive(Clone, PartialEq)]
pub struct ServerUrl {
    pub host: Host,
    pub port: u16,
    pub user: String,
    pub password: String,
    pub database: String,
    /// None if the URL leaves it to the default.
    tls: Option<TlsMode>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TlsMode {
    Off,
    /// Encrypted, to whoever answers.
    Unverified,
    /// The certificate must come from the connection's own authority, and may be for any name.
    VerifyAuthority,
    VerifyFull,
}

impl ServerUrl {
    /// Unless the URL says otherwise, TLS is verified. Only loopback goes without, and only if it has no authority.
    pub fn tls_mode(&self, has_authority: bool) -> TlsMode {
        let is_local = is_loopback(Some(self.host.clone())) && !has_authority;
        self.tls.unwrap_or(if is_local { TlsMode::Off } else { TlsMode::VerifyFull })
    }
}

impl FromStr for DatabaseUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (scheme, rest) = text.trim().split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => server(text, 5432).map(Self::Postgres),
            "mysql" | "mariadb" => server(text, 3306).map(Self::Mysql),
            "sqlite" => file(rest.strip_prefix("//").unwrap_or(rest)).map(Self::Sqlite),
            _ => bail!("that is no database's URL. {FORMS}"),
        }
    }
}

fn file(path: &str) -> Result<PathBuf> {
    ensure!(!path.is_empty(), "the URL names no file. {FORMS}");
    ensure!(!path.contains('?'), "a SQLite URL takes no options. In a file's name, write ? as %3F");
    decoded(path).map(PathBuf::from)
}

fn server(text: &str, default_port: u16) -> Result<ServerUrl> {
    // An `@` further on shows that a sign in the password ended the URL's first part early.
    let is_whole = |url: &Url| url.fragment().is_none() && !url[url::Position::BeforePath..].contains('@');
    let url = Url::parse(text.trim()).ok().filter(is_whole);
    let url = url.with_context(|| format!("the URL is not valid. {FORMS}. {ESCAPING}"))?;
    let is_name = |name: &String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    let host = Host::parse(url.host_str().unwrap_or_default()).ok();
    let host = host.filter(|host| !matches!(host, Host::Domain(name) if !is_name(name)));
    let host =
        host.context("the URL must name one host, by its name or its IP address. A socket's file will not do")?;
    let mut tls = None;
    for (key, value) in url.query_pairs() {
        let key = key.trim().to_ascii_lowercase();
        let is_word = key.len() < 32 && key.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(&byte));
        match key.replace(['-', '_'], "").as_str() {
            "sslmode" => tls = tls_mode(&value)?,
            "sslrootcert" | "sslca" => bail!("the URL cannot name a file. Take {key} out, and use `connect --ca FILE`"),
            _ if is_word => bail!("the URL may have no option but sslmode. Take {key} out"),
            _ => bail!("the URL may have no option but sslmode"),
        }
    }
    let (user, database) = (decoded(url.username())?, decoded(url.path().trim_matches('/'))?);
    ensure!(!user.is_empty(), "the URL names no user. {FORMS}");
    ensure!(!database.is_empty(), "the URL names no database. {FORMS}");
    let (port, password) = (url.port().unwrap_or(default_port), decoded(url.password().unwrap_or_default())?);
    Ok(ServerUrl { host, port, user, password, database, tls })
}

/// Reads the words of PostgreSQL's and of MySQL's clients. For those, `require` verifies nothing and `prefer` falls back
/// to plain text. Here neither is weaker than the default.
fn tls_mode(word: &str) -> Result<Option<TlsMode>> {
    Ok(Some(match word.trim().to_ascii_lowercase().replace('_', "-").as_str() {
        "allow" | "prefer" | "preferred" => return Ok(None),
        "disable" | "disabled" => TlsMode::Off,
        "no-verify" => TlsMode::Unverified,
        "verify-ca" => TlsMode::VerifyAuthority,
        "require" | "required" | "verify-full" | "verify-identity" => TlsMode::VerifyFull,
        _ => bail!("sslmode must be verify-full, verify-ca, no-verify or disable"),
    }))
}

/// Both protocols end a name at a zero byte, so one within a name would start another field.
fn decoded(part: &str) -> Result<String> {
    let text = percent_decode_str(part).decode_utf8().ok().filter(|text| !text.contains('\0'));
    Ok(text.with_context(|| format!("an escape in the URL stands for no character. {ESCAPING}"))?.into_owned())
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    use super::*;

    fn server_of(text: &str) -> ServerUrl {
        match text.parse().unwrap() {
            DatabaseUrl::Postgres(server) | DatabaseUrl::Mysql(server) => server,
            DatabaseUrl::Sqlite(_) => panic!("{text} is a file"),
        }
    }

    #[test]
    fn a_url_names_a_server_or_a_file() {
        for (text, host, port) in [
            (" PostgreSQL://ada:pw@DB.example/shop ", "db.example", 5432),
            ("mysql://ada:pw@10.0.0.7/shop/", "10.0.0.7", 3306),
            ("mariadb://ada:pw@[::1]:7/shop", "[::1]", 7),
        ] {
            let server = server_of(text);
            assert_eq!((server.host.to_string().as_str(), server.port), (host, port));
            assert_eq!([server.user, server.password, server.database], ["ada", "pw", "shop"]);
        }
        for (text, file) in
            [("sqlite:a.db", "a.db"), ("sqlite://a.db", "a.db"), ("SQLite:///b/a%20 c.db", "/b/a  c.db")]
        {
            assert!(text.parse::<DatabaseUrl>().unwrap() == DatabaseUrl::Sqlite(file.into()), "{text}");
        }
    }

    #[test]
    fn tls_is_verified_beyond_loopback_unless_the_url_says_otherwise() {
        for (rest, has_authority, mode) in [
            ("db.example/a", false, TlsMode::VerifyFull),
            ("10.0.0.7/a", false, TlsMode::VerifyFull),
            ("localhost.example/a", false, TlsMode::VerifyFull),
            ("db.example/a?sslmode=prefer", false, TlsMode::VerifyFull),
            ("db.example/a?sslmode=require", false, TlsMode::VerifyFull),
            ("db.example/a?ssl-mode=VERIFY_CA", true, TlsMode::VerifyAuthority),
            ("db.example/a?sslmode=no-verify", false, TlsMode::Unverified),
            ("db.example/a?sslmode=disable", false, TlsMode::Off),
            ("127.0.0.1/a", false, TlsMode::Off),
            ("LOCALHOST/a", false, TlsMode::Off),
            ("localhost/a", true, TlsMode::VerifyFull),
            ("localhost/a?sslmode=require", false, TlsMode::VerifyFull),
        ] {
            assert_eq!(server_of(&format!("postgres://ada@{rest}")).tls_mode(has_authority), mode, "{rest}");
        }
    }

    #[test]
    fn nothing_in_a_url_names_a_file_or_another_place_and_no_error_repeats_the_password() {
        let options = "host hostaddr port socket sslrootcert ssl-ca sslcert sslkey options passfile service";
        let with_options = options.split(' ').map(|key| (format!("postgres://a:hunter2@db/a?{key}=x"), key));
        let others = [
            ("postgres://a:hunter2@%2Frun%2Fpostgresql/a", "one host"),
            ("postgres://a:hunter2@one,two/a", "one host"),
            ("postgres:///a", "one host"),
            ("postgres://db/a", "no user"),
            ("mysql://a:hunter2@db", "no database"),
            ("postgres://a%00options%00x:hunter2@db/a", "no character"),
            ("postgres://a:1?hunter2@db/a", "%3F"),
            ("postgres://a:1/hunter2@db/a", "%2F"),
            ("postgres://a:x#hunter2@db/a", "%23"),
            ("postgres://a:hunter2@db/a?sslmode=maybe", "verify-full"),
            ("host=db password=hunter2", "postgres://USER"),
            ("sqlite:a.db?vfs=other", "no options"),
            ("sqlite://", "no file"),
        ];
        for (text, fault) in with_options.chain(others.map(|(text, fault)| (text.to_owned(), fault))) {
            let error = format!("{:#}", text.parse::<DatabaseUrl>().err().unwrap());
            assert!(error.contains(fault) && !error.contains("hunter2"), "{text}: {error}");
        }
    }

    #[test]
    fn any_escaped_password_comes_back_and_changes_nothing_else() {
        let (mut random, signs) = (fastrand::Rng::with_seed(20), Vec::from_iter("a1@:/?#%&=+ \\[]é".chars()));
        for _ in 0..500 {
            let password = String::from_iter((0..random.usize(0..12)).map(|_| random.choice(&signs).unwrap()));
            let server = server_of(&format!("mysql://a:{}@db/b", utf8_percent_encode(&password, NON_ALPHANUMERIC)));
            assert_eq!([server.password, server.host.to_string(), server.database], [&password, "db", "b"]);
        }
    }
}
