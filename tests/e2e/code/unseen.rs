//! Uses that a search could miss: in components, in files that git treats specially, and in files that it passes over.

use std::time::Duration;

use mortise_tests::{assert_contains, write};
use serde_json::{Value, json};

use super::references::check;
use super::{Project, each, git};

const USER: &str = "import { a } from '../a';";

/// Each reason in `not_searched`, with its count.
fn not_searched(found: &Value) -> Value {
    json!([each(&found["not_searched"], "reason"), each(&found["not_searched"], "count")])
}

#[tokio::test]
async fn scripts_and_templates_of_components_are_read_with_true_positions() {
    let vue = "\u{feff}<template>\r\n  <p title=\"price\">😀 {{ /*!*/price(1) }}</p>\r\n</template>\r\n\
               <script setup lang=\"ts\">\r\nimport { /*!*/price } from './a'\r\n</script>\r\n";
    let files = [
        ("a.ts", "export const price = (cents: number) => cents;"),
        ("B.vue", vue),
        ("C.svelte", "<script>import { /*!*/price } from './a'</script>\n{#if 1 > /*!*/price(2)}price{/if}"),
        ("D.astro", "---\nimport { /*!*/price } from './a'\n---\n<a b={/*!*/price(3)} />"),
        ("e.mdx", "import { /*!*/price } from './a'\n\n`price()` is {/*!*/price(4)}.\n"),
    ];
    check("price", &files).await;
}

#[tokio::test]
async fn a_file_that_git_tracks_is_searched_though_it_is_ignored() {
    for (init, settings) in [
        (&[][..], &["--index-version", "2"][..]),
        (&[], &["--index-version", "4"]),
        (&[], &["--split-index"]),
        (&["--object-format=sha256"], &["--index-version", "3"]),
    ] {
        let files =
            [("a.ts", "export const a = 1;"), (".gitignore", "gen\n"), ("gen/kept.ts", USER), ("gen/loose.ts", USER)];
        let mut project = Project::new(&files).await;
        let folder = project.home.workspace();
        git(&folder, &[&["init"], init].concat());
        git(&folder, &["add", "--intent-to-add", "a.ts"]);
        git(&folder, &["add", "--force", "gen/kept.ts"]);
        git(&folder, &[&["update-index"], settings].concat());
        let found = project.references("a.ts", "a").await;
        assert_eq!(project.places(&found["references"]), ["gen/kept.ts:1:10"], "{settings:?}");
        assert_eq!(not_searched(&found), json!([["ignored"], [1]]));
    }
}

#[tokio::test]
async fn a_use_in_a_test_or_behind_an_unknown_alias_is_counted() {
    let files = [
        ("a.ts", "export const a = 1;"),
        ("src/a.test.ts", USER),
        ("src/b.ts", "import { a } from '@/a';"),
        ("tsconfig.json", r#"{ "extends": "../base.json" }"#),
    ];
    let mut project = Project::new(&files).await;
    write(project.home.beside("base.json"), r#"{ "compilerOptions": { "paths": { "@/*": ["./workspace/*"] } } }"#);
    std::os::unix::fs::symlink("../base.json", project.home.workspace().join("outside.ts")).unwrap();
    let found = project.references("a.ts", "a").await;
    assert_eq!(found["references"], json!([]));
    assert_eq!(project.places(&found["possible_references"]), ["src/b.ts:1:10"]);
    assert_eq!(not_searched(&found), json!([["test", "unresolved_import"], [1, 1]]));
    assert_contains!(found["skipped"], "outside.ts is a link that leads outside");
}

#[tokio::test]
async fn twelve_minified_bundles_are_listed_and_the_answer_is_given() {
    let mut project = Project::new(&[("a.ts", "export const a = 1;"), ("src/b.ts", USER)]).await;
    let piece = "function q(a,b){return a?b[0]:{c:a+1}};";
    let bundle = piece.repeat((39 << 20) / 12 / piece.len());
    (0..12).for_each(|number| project.write(&format!("public/{number}.js"), &bundle));
    let found = project.references("a.ts", "a").await;
    assert_eq!(project.places(&found["references"]), ["src/b.ts:1:10"]);
    assert_eq!(not_searched(&found), json!([["minified"], [12]]));
    assert_eq!(found["skipped"].as_array().unwrap().len(), 12);
}

#[tokio::test]
async fn dense_code_past_the_limit_on_parsing_gives_the_answer_so_far() {
    let mut project = Project::new(&[("a.ts", "export const a = 1;"), ("b/b.ts", USER)]).await;
    let dense = format!("export let a;\n{}", "function q(c,b){return c?b[0]:{c:c+1}};\n".repeat(85_000));
    (0..12).for_each(|number| project.write(&format!("c/{number}.js"), &dense));
    let found = project.references("a.ts", "a").await;
    assert_eq!(project.places(&found["references"]), ["b/b.ts:1:10"]);
    assert_contains!(found["truncated"], "syntax nodes");
    assert_contains!(found["skipped"], "9.js is past the limit");
}

#[tokio::test]
async fn the_index_is_kept_and_an_edit_of_the_same_size_and_time_is_seen() {
    let mut project =
        Project::new(&[("a.ts", "export const used = 1;"), ("b.ts", "import { none } from './a';")]).await;
    // Only a file that has settled gets a stamp, and with it a place in the stored index.
    tokio::time::sleep(Duration::from_millis(2100)).await;
    assert_eq!(project.references("a.ts", "used").await["total"], 0);
    let tenants = project.home.path().join("storage").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(tenants.join("ts_get_references").read_dir().unwrap().count(), 1);

    let file = project.home.workspace().join("b.ts");
    let modified = file.metadata().unwrap().modified().unwrap();
    project.write("b.ts", "import { used } from './a';");
    std::fs::File::open(&file).unwrap().set_modified(modified).unwrap();
    assert_eq!(project.references("a.ts", "used").await["total"], 1);
    tokio::time::sleep(Duration::from_millis(2100)).await;
    assert_eq!(project.references("a.ts", "used").await["total"], 1);

    project.home.run(&["tenant", "remove", "default"]).await;
    assert!(!tenants.exists());
}
