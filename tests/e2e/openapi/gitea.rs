//! A real Gitea, from the document that it serves itself.

use std::process::Stdio;

use mortise_tests::{assert_contains, eventually, free_port, http, root, write};
use serde_json::json;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::home;

/// That of every user.
pub const PASSWORD: &str = "A-made-up-passw0rd";

pub struct Gitea {
    pub url: String,
    folder: TempDir,
    _server: Child,
}

/// It listens on loopback, and asks nothing of any other host.
const SETTINGS: &str = "RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[log]
LEVEL = Error
";

fn gitea(folder: &TempDir, arguments: &[&str]) -> Command {
    let (programs, mut command) =
        (root().join(".tools/gitea/bin"), Command::new(root().join(".tools/gitea/bin/gitea")));
    command.args(arguments).env("GITEA_WORK_DIR", folder.path()).env("HOME", folder.path());
    command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

impl Gitea {
    pub async fn start() -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        write(folder.path().join("custom/conf/app.ini"), SETTINGS.replace("{port}", &port.to_string()));
        let (url, mut server) = (
            format!("http://127.0.0.1:{port}"),
            gitea(&folder, &["web", "--quiet"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
        );
        eventually("Gitea answers", async || {
            assert!(server.try_wait().unwrap().is_none(), "Gitea ended. Run: scripts/setup test");
            http().get(format!("{url}/api/v1/version")).send().await.is_ok_and(|reply| reply.status().is_success())
        })
        .await;
        Self { url, folder, _server: server }
    }

    /// Makes a user, and gives a token of theirs.
    pub async fn user(&self, name: &str) -> String {
        let email = format!("{name}@example.com");
        let create = [
            "admin",
            "user",
            "create",
            "--username",
            name,
            "--email",
            &email,
            "--password",
            PASSWORD,
            "--must-change-password=false",
            "--access-token",
            "--access-token-scopes",
            "all",
        ];
        let output = gitea(&self.folder, &create).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        let said = String::from_utf8(output.stdout).unwrap();
        said.split_whitespace().find(|word| word.len() == 40).unwrap_or_else(|| panic!("{said}")).to_owned()
    }
}

#[tokio::test]
async fn two_tenants_work_in_gitea_as_themselves() {
    let (home, gitea) = tokio::join!(home(), Gitea::start());
    let (document, base) = (format!("{}/swagger.v1.json", gitea.url), format!("{}/api/v1", gitea.url));
    let said = home.said(&["plugin", "add", &document, "--name", "git", "--base-url", &base, "--yes"]).await;
    assert!(!said.contains("Withheld"), "{said}");
    let server = home.serve().await;
    let mut clients = Vec::new();
    for tenant in ["acme", "globex"] {
        clients.push(server.client(&home.tenant(tenant).await));
        home.connect(tenant, "git", &json!({ "token": gitea.user(tenant).await })).await;
    }
    assert!(clients[0].tools().await.len() > 450);

    for (client, owner) in clients.iter().zip(["acme", "globex"]) {
        let call = async |tool: &str, mut arguments: serde_json::Value| {
            (arguments["owner"], arguments["repo"]) = (owner.into(), "mortise".into());
            client.call(&format!("git_{tool}"), arguments).await
        };
        let made = client
            .call("git_createCurrentUserRepo", json!({ "name": "mortise", "private": true, "auto_init": true }))
            .await
            .value();
        assert_eq!(made["full_name"], format!("{owner}/mortise"));
        let issue = call("issueCreateIssue", json!({ "title": "It is \"slow\"", "body": "é & ü" })).await.value();
        assert_eq!((&issue["user"]["login"], &issue["body"]), (&json!(owner), &json!("é & ü")));

        // A file in the repository goes as JSON, and an attachment as a multipart body.
        call("repoCreateFile", json!({ "filepath": "docs/a b.txt", "content": "aGVsbG8=" })).await.value();
        assert_eq!(call("repoGetRawFile", json!({ "filepath": "docs/a b.txt" })).await.text(), "hello");
        let attachment = json!({ "index": 1, "attachment": "data:text/plain;name=notes.txt;base64,aGVsbG8=" });
        let attached = call("issueCreateIssueAttachment", attachment).await.value();
        assert_eq!((&attached["name"], &attached["size"]), (&json!("notes.txt"), &json!(5)));
        assert_contains!(call("issueDelete", json!({ "index": 1 })).await.value(), "204");
    }

    let foreign = clients[1].call("git_repoGet", json!({ "owner": "acme", "repo": "mortise" })).await;
    assert_eq!(foreign.error()["status"], 404);
    let found = home.call("git_repoSearch", json!({ "q": "mortise" }), &["--tenant", "acme"]).await;
    assert_eq!(
        Vec::from_iter(found["data"].as_array().unwrap().iter().map(|repo| &repo["full_name"])),
        ["acme/mortise"]
    );

    // Without a base URL, the document's relative server starts where the document is.
    home.run(&["plugin", "add", &document, "--name", "open", "--auth", "none", "--only", "getVersion", "--yes"]).await;
    assert_contains!(home.call("open_getVersion", json!({}), &[]).await["version"], "1.25");
}
