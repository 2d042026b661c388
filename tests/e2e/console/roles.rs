//! What a viewer and an approver may do.

use mortise_tests::eventually;

use super::approvals::waiting_id;
use super::*;

impl Console {
    /// Goes on in a session of a new admin key.
    async fn sign_in_with(&mut self, flags: &[&str]) {
        self.key = self.home.run(&[&["key", "create", "--admin"], flags].concat()).await;
        self.cookie = cookie_of(&self.submit("/sign-in", &[("key", &self.key)]).await);
    }
}

pub fn cookie_of(response: &Response) -> String {
    response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned()
}

#[tokio::test]
async fn each_role_reaches_only_its_own_pages_and_forms() {
    let mut console = Console::new().await;
    let revoke = format!("/keys/{}/revoke", console.key_id());
    for (role, approvals) in [("viewer", 403), (" Approver", 200)] {
        console.sign_in_with(&["--role", role]).await;
        let before = console.home.whole_audit().await.len();
        for path in ["/", "/plugins", "/plugins/ping", "/tenants", "/tenants/default", "/audit"] {
            assert_contains!(console.page(path).await, "data-read-only");
        }
        for (path, status) in [("/approvals", approvals), ("/try", 403), ("/tenants/default/connect/ping", 403)] {
            assert_eq!(console.get(path).send().await.unwrap().status(), status, "{role} {path}");
        }
        for path in [
            "/tenants",
            "/tenants/default/keys",
            "/try?tool=ping",
            "/try/view",
            "/tenants/default/connections/1/remove",
            &revoke,
        ] {
            let response = console.submit(path, &[("name", "new")]).await;
            assert_eq!(response.status(), 403, "{role} {path}");
            assert_contains!(response.text().await.unwrap(), "needs the role admin");
        }
        let mut since = console.home.whole_audit().await.split_off(before);
        since.retain(|row| row["event"] != "plugin.loaded");
        assert_eq!(since, [Value::Null; 0]);
        assert_eq!(console.submit("/audit/export/csv", &[]).await.status(), 200);
    }

    let stream = console.get("/approvals/changes").send().await.unwrap();
    console.home.run(&["key", "set", &console.key, "--role", "viewer"]).await;
    assert_contains!(stream.text().await.unwrap(), "data: changed");
    assert_eq!(console.submit("/approvals", &[("question", "1"), ("allow", "true")]).await.status(), 403);
}

#[tokio::test]
async fn an_approval_shows_who_asks_and_its_row_under_the_tenant_says_who_decided() {
    let home = Home::with_only(&["ping"]).await;
    home.write_grant("ping", "needs_approval = ['ping']");
    home.set("MORTISE_APPROVAL_TIMEOUT", "1h");
    let mut console = Console::over(home).await;
    console.sign_in_with(&["--role", "approver", "--user", "grace"]).await;
    let client = console.server.client(&console.home.run(&["key", "create", "default", "--user", "<ada>"]).await);
    let _page = console.get("/approvals/changes").send().await.unwrap();
    let allow = async |id: String| console.submit("/approvals", &[("question", &id), ("allow", "true")]).await;
    let (reply, _) = tokio::join!(client.call("ping", json!({})), async {
        let id = waiting_id(&console).await;
        assert_contains!(console.page("/approvals").await, "A call by &lt;ada&gt;, of the tenant default");
        allow(id).await
    });
    reply.value();
    let row =
        console.home.json(&["audit", "list", "--json", "--tenant", "default", "--event", "approval.answered"]).await;
    assert_eq!(json!([row["user"], row["tool"], row["metadata"]["askedBy"]]), json!(["grace", "ping", "<ada>"]));
    assert_eq!(console.events("approval.decided").await[0]["user"], "<ada>");
    let page = console.page("/audit?user=grace").await;
    assert!(page.contains("approval.answered") && !page.contains("mcp.tool_called"));

    // A yes runs nothing for a key that has lost the tool meanwhile.
    let (reply, _) = tokio::join!(client.call("ping", json!({})), async {
        let id = waiting_id(&console).await;
        console.home.run(&["key", "set", &client.key, "--tools", "!ping"]).await;
        allow(id).await
    });
    assert_eq!(reply.error()["error"], "unauthorized");
    eventually("the tool is gone", async || client.tools().await.is_empty()).await;
}
