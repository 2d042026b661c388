//! Gives a PostgreSQL URL's TLS options the meaning that they have for `psql`. The driver reads them more loosely: it
//! ignores a root certificate unless `sslmode` says to verify, and it takes `system` for the name of a file.

use anyhow::{Context, Result, ensure};
use url::Url;

const MODE_KEYS: [&str; 2] = ["sslmode", "ssl-mode"];
const ROOT_KEYS: [&str; 3] = ["sslrootcert", "ssl-root-cert", "ssl-ca"];

/// What libpq takes from outside the URL.
#[derive(Default)]
struct Surroundings {
    /// `PGSSLMODE`.
    mode: Option<String>,
    /// `PGSSLROOTCERT`.
    root: Option<String>,
    /// `~/.postgresql/root.crt`, if there is such a file.
    default_root: Option<String>,
}

pub fn as_libpq_reads(url: &str) -> Result<String> {
    let variable = |name| std::env::var(name).ok().filter(|text| !text.is_empty());
    let default_root = std::env::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|file| file.exists());
    let default_root = default_root.map(|file| file.display().to_string());
    rewrite(url, Surroundings { mode: variable("PGSSLMODE"), root: variable("PGSSLROOTCERT"), default_root })
}

fn rewrite(url: &str, around: Surroundings) -> Result<String> {
    let mut url: Url = url.parse().context("its URL is not valid")?;
    let mut pairs = Vec::from_iter(url.query_pairs().into_owned());
    let mut take = |keys: &[&str]| pairs.extract_if(.., |(key, _)| keys.contains(&&**key)).last().map(|pair| pair.1);
    let mode = take(&MODE_KEYS).or(around.mode).map(|mode| mode.to_lowercase());
    let (mode, root) = match (mode.as_deref(), take(&ROOT_KEYS).or(around.root)) {
        (mode, Some(root)) if root == "system" => {
            ensure!(
                mode.is_none_or(|mode| mode == "verify-full"),
                "with sslrootcert=system anyone can get a certificate that passes, unless its name is checked too. \
                 Use sslmode=verify-full"
            );
            // The driver always trusts the system's roots. An empty file adds none, and overrides the variable.
            (Some("verify-full"), Some("/dev/null".to_owned()))
        }
        (None | Some("prefer" | "require"), Some(root)) => (Some("verify-ca"), Some(root)),
        (Some("require"), None) if around.default_root.is_some() => (Some("verify-ca"), around.default_root),
        (mode @ Some("verify-ca" | "verify-full"), None) => (mode, around.default_root),
        (mode, root) => (mode, root),
    };
    pairs.extend(mode.map(|mode| (MODE_KEYS[0].to_owned(), mode.to_owned())));
    pairs.extend(root.map(|root| (ROOT_KEYS[0].to_owned(), root)));
    url.query_pairs_mut().clear().extend_pairs(pairs);
    Ok(url.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_certificate_from_anywhere_turns_on_verifying() {
        let some = |text: &str| Some(text.to_owned());
        let nothing = Surroundings::default;
        let cases = [
            ("a=b", nothing(), "a=b"),
            ("sslmode=require", nothing(), "sslmode=require"),
            ("sslmode=require&sslrootcert=ca", nothing(), "sslmode=verify-ca&sslrootcert=ca"),
            ("ssl-ca=ca&a=b", nothing(), "a=b&sslmode=verify-ca&sslrootcert=ca"),
            ("sslmode=verify-full&sslrootcert=ca", nothing(), "sslmode=verify-full&sslrootcert=ca"),
            ("sslmode=disable&sslrootcert=ca", nothing(), "sslmode=disable&sslrootcert=ca"),
            ("sslrootcert=system", nothing(), "sslmode=verify-full&sslrootcert=%2Fdev%2Fnull"),
            (
                "",
                Surroundings { mode: some("REQUIRE"), root: some("ca"), ..nothing() },
                "sslmode=verify-ca&sslrootcert=ca",
            ),
            (
                "sslmode=require",
                Surroundings { default_root: some("ca"), ..nothing() },
                "sslmode=verify-ca&sslrootcert=ca",
            ),
            ("a=b", Surroundings { default_root: some("ca"), ..nothing() }, "a=b"),
        ];
        for (given, around, read) in cases {
            assert_eq!(
                rewrite(&format!("postgres://db/a?{given}"), around).unwrap(),
                format!("postgres://db/a?{read}")
            );
        }
        let weak = rewrite("postgres://db/a?sslmode=require&sslrootcert=system", nothing());
        assert!(weak.unwrap_err().to_string().contains("sslmode=verify-full"));
    }
}
