//! With trusted keys, `plugin add` takes only what one of them signed with cosign.

use mortise_tests::{Home, assert_contains, write};
use serde_json::json;

use super::registry::push;
use super::services::{Registry, Signer, file_server};
use super::{audited, empty_home, installed, saved, version};

const MISSING: &str = "it has no signature";
const WRONG: &str = "no key in install.trusted_keys signed it";

async fn trusting() -> (Home, Signer, Signer) {
    let home = empty_home().await;
    let (trusted, stranger) = tokio::join!(Signer::new(&home, "trusted"), Signer::new(&home, "stranger"));
    home.set("MORTISE_INSTALL_TRUSTED_KEYS", &trusted.public_key());
    (home, trusted, stranger)
}

async fn refusal(home: &Home, source: &str) -> String {
    home.fail(&["plugin", "add", source, "--yes"]).await
}

/// `tag` gives the tag under which this form of signature hangs, from the digest of what it signs.
async fn check_in_registry(format: &str, tag: fn(&str) -> String) {
    let (home, trusted, stranger) = trusting().await;
    let registry = Registry::open(&home).await;
    let place = registry.place("weather:stable");
    let signed = push(&home, &version("1"), &place).await;
    assert_contains!(refusal(&home, &place).await, MISSING, format!("cosign sign --key KEY {signed}"));
    stranger.sign(&["sign", format, &signed]).await;
    assert_contains!(refusal(&home, &place).await, WRONG);
    assert!(installed(&home).is_empty());

    trusted.sign(&["sign", format, &signed]).await;
    home.run(&["plugin", "add", &place, "--yes"]).await;
    assert_eq!(audited(&home, "plugin.added").await[0]["signedBy"], trusted.public_key());

    // The tag moves on, and the good signature is copied to what it now names.
    let unsigned = push(&home, &version("2"), &place).await;
    assert_contains!(refusal(&home, &place).await, MISSING);
    let path = |place: &str| format!("weather/manifests/{}", tag(place.rsplit(':').next().unwrap()));
    registry.put(&path(&unsigned), &registry.get(&path(&signed)).await).await;
    assert_contains!(refusal(&home, &place).await, WRONG);
    assert!(std::fs::read(home.plugins().join("weather.wasm")).unwrap() == version("1"));
}

#[tokio::test]
async fn in_a_registry_as_cosign_3_signs() {
    check_in_registry("--new-bundle-format=true", |hex| format!("sha256-{hex}")).await;
}

#[tokio::test]
async fn in_a_registry_as_cosign_2_signs() {
    check_in_registry("--new-bundle-format=false", |hex| format!("sha256-{hex}.sig")).await;
}

#[tokio::test]
async fn a_trusted_keys_statement_about_a_plugin_is_no_approval_of_it() {
    let (home, trusted, _) = trusting().await;
    let registry = Registry::open(&home).await;
    let pushed = push(&home, &version("1"), &registry.place("weather:1")).await;
    let findings = saved(&home, "findings.json", json!({ "safe": false }).to_string().as_bytes());
    trusted.sign(&["attest", "--predicate", &findings, "--type", "https://example.com/scan", &pushed]).await;
    assert_contains!(refusal(&home, &registry.place("weather:1")).await, MISSING);
}

#[tokio::test]
async fn beside_a_file_or_a_url() {
    let (home, trusted, stranger) = trusting().await;
    let file = saved(&home, "weather.wasm", &version("1"));
    let (url, bundle) = (format!("{}/weather.wasm", file_server(&home).await), format!("{file}.sigstore.json"));
    let both_say = async |cause: &str| {
        assert_contains!(refusal(&home, &file).await, cause);
        assert_contains!(refusal(&home, &url).await, cause);
    };
    both_say(MISSING).await;
    write(&bundle, "<html>");
    both_say("no Sigstore bundle").await;
    stranger.sign(&["sign-blob", "--bundle", &bundle, &file]).await;
    both_say(WRONG).await;

    trusted.sign(&["sign-blob", "--bundle", &bundle, &file]).await;
    for source in [&file, &url] {
        assert_eq!(home.json(&["plugin", "add", source, "--yes", "--json"]).await["signedBy"], trusted.public_key());
    }
    write(&file, version("2"));
    both_say(WRONG).await;
}

#[tokio::test]
async fn a_key_file_reads_as_people_save_it_and_a_wrong_one_lets_nothing_in() {
    let (home, trusted, stranger) = trusting().await;
    let file = saved(&home, "weather.wasm", &version("1"));
    trusted.sign(&["sign-blob", "--bundle", &format!("{file}.sigstore.json"), &file]).await;
    let read = |file: String| std::fs::read_to_string(file).unwrap();
    let key_file = home.path().join("team.pub");
    home.set("MORTISE_INSTALL_TRUSTED_KEYS", "team.pub");
    assert_contains!(refusal(&home, &file).await, "team.pub", "no such file");

    let ed25519 =
        format!("-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA{}=\n-----END PUBLIC KEY-----\n", "A".repeat(43));
    let private = read(trusted.public_key().replace(".pub", ".key"));
    for (text, cause) in [("", "holds no public key"), (&private, "holds no public key"), (&ed25519, "P-256")] {
        write(&key_file, text);
        assert_contains!(refusal(&home, &file).await, cause);
    }
    let both = read(trusted.public_key()) + &read(stranger.public_key());
    write(&key_file, format!("\u{feff}{}", both.replace('\n', " \r\n")));
    home.run(&["plugin", "add", &file, "--yes"]).await;
}
