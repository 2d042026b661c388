//! A proxy and a private authority. Only the proxy knows the names here, so nothing reaches them without it.

use super::*;
use crate::install::services::Registry;

/// The name by which the proxy knows a server on loopback.
fn behind_proxy(origin: &str) -> String {
    format!("p{}.corp.test", origin.rsplit(':').next().unwrap())
}

async fn start_proxy(home: &Home) -> Server {
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for own in [
        "-subj /CN=Corp -keyout ca.key -out ca.pem",
        "-subj /CN=corp.test -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=DNS:*.corp.test -addext basicConstraints=CA:FALSE",
    ] {
        let mut openssl = std::process::Command::new("openssl");
        let output = openssl.args(request.split(' ').chain(own.split(' '))).current_dir(home.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let files = ["server.pem", "server.key"].map(|name| home.path().join(name).to_str().unwrap().to_owned());
    let proxy = start_script("servers/proxy.mjs", &[&files[0], &files[1]]).await;
    home.set("MORTISE_NETWORK_PROXY", &proxy.origin.replace("//", "//me:p%40ss@"));
    home.set("MORTISE_NETWORK_PROXY_RESOLVES", "corp.test");
    proxy
}

#[tokio::test]
async fn guests_upstreams_registries_and_the_issuer_are_reached_through_the_proxy() {
    let company = Company::new(&[]).await;
    let (home, direct) = (&company.home, &company.provider.origin);
    let (proxy, api) = (start_proxy(home).await, format!("https://{}", behind_proxy(direct)));
    let mut manifest = scripted::manifest();
    manifest["permissions"]["http"] = json!([api, direct]);
    scripted::install(home, &manifest, &format!("allow.http = ['{api}', '{direct}']"));
    let get = async |origin: &str| {
        home.call("look", json!({ "steps": [["send", "GET", format!("{origin}/resource.json")]] }), &[]).await
    };

    assert_contains!(get(&api).await, "network", "UnknownIssuer");
    home.set("MORTISE_NETWORK_CA", "ca.key");
    assert_contains!(home.fail(&["tenant", "list"]).await, "network.ca", "BEGIN CERTIFICATE");
    home.set("MORTISE_NETWORK_CA", "ca.pem");
    assert_contains!(get(&api).await["results"][0], "authorization_servers");
    assert_contains!(get(direct).await, "denied", "private address 127.0.0.1");

    home.run(&["upstream", "add", "notes", &format!("{api}/open"), "--yes"]).await;
    assert_contains!(home.call("notes_whoami", json!({}), &[]).await, "anybody");

    let (registry, file) = (Registry::open(home).await, home.plugins().join("scripted.wasm"));
    home.run(&["plugin", "push", file.to_str().unwrap(), &registry.place("scripted:1")]).await;
    home.run(&["plugin", "add", &format!("oci://{}/scripted:1", behind_proxy(&registry.address)), "--yes"]).await;

    home.set("MORTISE_OAUTH_ISSUER", &api);
    home.set("MORTISE_OAUTH_JWKS_URL", &format!("{api}/jwks"));
    let server = company.serve().await;
    assert_contains!(json!(server.client(&company.token_from(&api, "ada").await).tools().await), "notes_whoami");
    assert!(!proxy.log().contains("asked for 127") && !proxy.log().contains("asked for http"), "{}", proxy.log());

    home.set("MORTISE_NETWORK_PROXY", &proxy.origin.replace("//", "//me:mistyped@"));
    let refused = get(&api).await.to_string();
    assert!(refused.contains("proxy authorization") && !refused.contains("mistyped"), "{refused}");
}
