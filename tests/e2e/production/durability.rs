//! Which commits wait for the disk on a PostgreSQL server that by itself waits for none.

use serde_json::json;

use super::Site;
use super::platform::connect;

/// Notes the setting under which each row of these tables is committed.
const WATCH: &str = "
    ALTER DATABASE postgres SET synchronous_commit = off;
    CREATE TABLE commits (what TEXT, setting TEXT);
    CREATE FUNCTION note_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO commits
        VALUES (coalesce(to_jsonb(NEW) ->> 'event', TG_TABLE_NAME), current_setting('synchronous_commit'));
        RETURN NULL;
    END $$";

#[tokio::test]
async fn only_closing_rows_follow_the_server_and_only_with_process_durability() {
    let site = Site::on_postgres().await;
    site.sql(WATCH);
    let tables = ["api_keys", "connections", "kv", "audit"];
    for table in tables {
        site.sql(&format!(
            "CREATE CONSTRAINT TRIGGER noted AFTER INSERT OR UPDATE ON {table} INITIALLY DEFERRED \
             FOR EACH ROW EXECUTE FUNCTION note_commit()"
        ));
    }
    for (durability, unsynced) in [("", ""), ("process", "mcp.tool_called")] {
        site.sql("DELETE FROM commits");
        site.home.set("MORTISE_AUDIT_DURABILITY", durability);
        connect(&site.home, "default").await;
        let (_server, client) = site.serve().await;
        for n in 0..5 {
            client.call("swap", json!({ "n": n })).await.value();
        }
        assert_eq!(site.query("SELECT DISTINCT what FROM commits WHERE setting = 'off'"), unsynced, "{durability:?}");
        let seen = site.query("SELECT DISTINCT what FROM commits");
        mortise_tests::assert_contains!(seen, "api_keys", "connections", "kv", "key.created", "mcp.tool_called");
    }
}
