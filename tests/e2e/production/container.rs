//! What can be run of the Dockerfile with no container engine.

use mortise_tests::{Home, eventually, make_certificate, root};

/// Runs the image's health check as Docker does, in a shell that has the container's variables.
async fn is_healthy(origin: &str) -> bool {
    let dockerfile = std::fs::read_to_string(root().join("Dockerfile")).unwrap().replace("\\\n", "");
    let check = dockerfile.lines().find(|line| line.starts_with("HEALTHCHECK")).unwrap().split_once(" CMD ").unwrap().1;
    let listen = format!("0.0.0.0:{}", origin.rsplit_once(':').unwrap().1);
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", check]).env("MORTISE_SERVER_LISTEN", listen).output().await.unwrap().status.success()
}

#[tokio::test]
async fn the_health_check_passes_while_the_host_is_ready_with_or_without_tls() {
    let home = Home::with_only(&[]).await;
    home.set("MORTISE_SERVER_DRAIN_DELAY", "1h");
    for has_tls in [false, true] {
        if has_tls {
            make_certificate(&home.path(), "server");
            home.set("MORTISE_TLS_CERTIFICATE", "server.pem");
            home.set("MORTISE_TLS_KEY", "server.key");
        }
        let server = home.serve().await;
        eventually("the check passes", async || is_healthy(&server.origin).await).await;
        server.terminate();
        eventually("the check fails, as the host drains", async || !is_healthy(&server.origin).await).await;
    }
}
