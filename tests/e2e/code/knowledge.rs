//! `knowledge_search` on a folder of Markdown.

use std::os::unix::fs::symlink;

use mortise_tests::{Home, assert_contains, write};
use serde_json::{Value, json};

use super::{Project, each};

const SESSIONS: &str = "# Session storage\n\nOne file each.\nA session is cached.\nThree\nmore\nlines.\nNot this one.\n\n\
                        **Keywords:** session, cache\n";
const NOTES: [(&str, &str); 6] = [
    ("knowledge/design/sessions.md", SESSIONS),
    ("knowledge/a-mention.md", "No heading. The cache is an either-or choice.\n"),
    ("knowledge/tokens.md", "# Tokens\n\nThe text says cache, but the keywords do not.\n\n**Keywords:** token\n"),
    ("knowledge/draft/idea.md", "# Idea\n\nA quokka.\n"),
    ("knowledge/drafting/style.md", "# Style\n\nA quokka.\n"),
    ("knowledge/cache.txt", "cache"),
];

async fn search(project: &mut Project, query: &str) -> Value {
    project.call("knowledge_search", json!({ "query": query })).await.value()
}

async fn files(project: &mut Project, query: &str) -> Value {
    each(&search(project, query).await["results"], "file_path")
}

#[tokio::test]
async fn a_match_has_its_title_excerpt_and_terms() {
    let mut project = Project::new(&NOTES).await;
    let found = json!({
        "file_path": "design/sessions.md",
        "title": "Session storage",
        "excerpt": "One file each.\nA session is cached.\nThree\nmore\nlines.",
        "matched_terms": ["cach"],
    });
    let stem = json!({
        "file_path": "a-mention.md",
        "title": "a-mention",
        "excerpt": "No heading. The cache is an either-or choice.",
        "matched_terms": ["cach"],
    });
    let query = "absent or CACH";
    assert_eq!(search(&mut project, query).await, json!({ "query": query, "results": [found, stem], "total": 2 }));
}

#[tokio::test]
async fn every_word_of_one_alternative_must_match() {
    let mut project = Project::new(&NOTES).await;
    assert_eq!(files(&mut project, "cache").await, json!(["design/sessions.md", "a-mention.md"]));
    assert_eq!(files(&mut project, "cache AND session").await, json!(["design/sessions.md"]));
    assert_eq!(files(&mut project, "cache token").await, json!([]));
    assert_eq!(files(&mut project, "cache absent OR token").await, json!(["tokens.md"]));
    assert_eq!(files(&mut project, "either-or").await, json!(["a-mention.md"]));
    assert_eq!(files(&mut project, "either-or-neither").await, json!([]));
    let long = project.call("knowledge_search", json!({ "query": "word ".repeat(101) })).await.error();
    assert_contains!(long["message"], "the limit is 100");
}

#[tokio::test]
async fn drafts_are_left_out_unless_asked_for() {
    let mut project = Project::new(&NOTES).await;
    assert_eq!(files(&mut project, "quokka").await, json!(["drafting/style.md"]));
    let all = project.call("knowledge_search", json!({ "query": "quokka", "include_draft": true })).await.value();
    assert_eq!(each(&all["results"], "file_path"), json!(["draft/idea.md", "drafting/style.md"]));
}

#[tokio::test]
async fn a_file_saved_on_windows_gives_the_same_answer() {
    let mut project = Project::new(&NOTES).await;
    let clean = search(&mut project, "session").await;
    assert_eq!(clean["total"], 1);
    let windows = format!("\u{feff}{}", SESSIONS.replace('\n', "\r\n"));
    for bytes in [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        project.write(NOTES[0].0, bytes);
        assert_eq!(search(&mut project, "session").await, clean);
    }
}

#[tokio::test]
async fn what_cannot_be_read_is_named_and_the_rest_is_searched() {
    let mut project = Project::new(&[]).await;
    assert_eq!(search(&mut project, "cache").await["skipped"], json!(["knowledge/: it does not exist"]));
    project.write("knowledge/huge.md", "cache ".repeat(1 << 20));
    project.write("knowledge/long.md", "cache é".repeat(100));
    let found = search(&mut project, "cache").await;
    assert_eq!(found["skipped"], json!(["knowledge/huge.md: it is over the limit of 4 MiB"]));
    assert_eq!(found["results"][0]["excerpt"].as_str().unwrap().chars().count(), 300);
}

#[tokio::test]
async fn no_link_leads_out_of_the_workspace() {
    let mut project = Project::new(&[("docs/inside.md", "marker"), ("knowledge/other.md", "")]).await;
    let (workspace, sibling) = (project.home.workspace(), project.home.beside("workspace-2"));
    write(sibling.join("secret.md"), "marker");
    write(project.home.beside("above.md"), "marker");
    let link = |name: &str, target: &str| symlink(target, workspace.join("knowledge").join(name)).unwrap();
    link("inside.md", "../docs/inside.md");
    link("above.md", "../../above.md");
    link("sibling.md", "../../workspace-2/secret.md");
    link("absolute.md", sibling.join("secret.md").to_str().unwrap());
    link("folder", "../../workspace-2");
    let found = search(&mut project, "marker").await;
    assert_eq!(each(&found["results"], "file_path"), json!(["inside.md"]));
    assert_contains!(found["skipped"], "above.md", "sibling.md", "absolute.md", "leaves the workspace");

    std::fs::remove_dir_all(workspace.join("knowledge")).unwrap();
    symlink("../workspace-2", workspace.join("knowledge")).unwrap();
    let found = search(&mut project, "marker").await;
    assert_eq!(found["total"], 0);
    assert_contains!(found["skipped"], "leaves the workspace");
}

#[tokio::test]
async fn a_workspace_that_holds_the_home_is_refused_with_the_flag_to_use() {
    let home = Home::with_only(&["knowledge_search", "ping"]).await;
    write(home.beside("knowledge/note.md"), "marker");
    let mut command = home.command(&["stdio"]);
    command.current_dir(home.beside(""));
    let mut host = mortise_tests::Stdio::start(command);
    host.initialize(json!({})).await;
    let error = host.call("knowledge_search", json!({ "query": "marker" })).await.error();
    assert_eq!(error["error"], "no_workspace");
    assert_contains!(error["message"], "--workspace");
    assert_eq!(host.call("ping", json!({})).await.value()["ok"], true);
}
