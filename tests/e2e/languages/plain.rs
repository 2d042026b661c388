//! Components that know nothing of Mortise.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use mortise_tests::{Home, assert_contains, root, write};
use serde_json::json;
use tokio::process::Command;

use super::project::{built_once, contents, succeed, tool_path};

/// Builds the `shapes` folder with a toolchain's own command, which leaves `shapes.wasm`.
async fn shapes(toolchain: &str, script: &str) -> PathBuf {
    let (sources, scratch) = (root().join("tests/e2e/languages/shapes"), Home::absent());
    built_once(toolchain, (script, contents(&sources)), async || {
        for entry in sources.read_dir().unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
            std::fs::copy(entry.path(), scratch.workspace().join(entry.file_name())).unwrap();
        }
        symlink(root().join("sdk/js/node_modules"), scratch.workspace().join("node_modules")).unwrap();
        let mut shell = Command::new("sh");
        succeed(shell.args(["-ec", script]).current_dir(scratch.workspace()).env("PATH", tool_path())).await;
        scratch.workspace().join("shapes.wasm")
    })
    .await
}

async fn assert_each_function_is_a_tool(component: PathBuf) -> Home {
    let home = Home::with_only(&[]).await;
    home.install_file("shapes", &component);
    let mut client = home.stdio(&[]).await;
    assert_eq!(client.tools().await, ["area", "describe_pen", "move_right", "next_id", "variable"]);

    let rectangle = json!({ "shape": { "tag": "rectangle", "value": [2, 3.25] } });
    assert_eq!(client.call("area", rectangle).await.value(), 6.5);
    let refused = client.call("area", json!({ "shape": { "tag": "dot" } })).await.error();
    assert_eq!(refused, json!({ "error": "tool_error", "message": "A dot has no area." }));
    let moved = client.call("move_right", json!({ "point": { "x": 0.5, "y": 2.5 } })).await;
    assert_eq!(moved.result()["structuredContent"], json!({ "x": 1.5, "y": 2.5 }));
    let pen = json!({ "unit": "nautical_mile", "style": ["dashed"], "widths": [1, 2] });
    assert_eq!(client.call("describe_pen", pen).await.text(), "nautical-mile dashed 3");
    assert_eq!(client.call("next_id", json!({ "id": 41 })).await.value(), 42);
    assert_eq!(client.call("next_id", json!({ "id": (u64::MAX - 1).to_string() })).await.text(), u64::MAX.to_string());
    for wrong in [json!(-1), json!("18446744073709551616"), json!("one")] {
        assert_contains!(client.call("next_id", json!({ "id": wrong })).await.error(), "invalid_arguments", "id");
    }

    assert_contains!(home.run(&["plugin", "check", "shapes"]).await, "canvas", "skipped", "resource");
    home
}

#[tokio::test]
async fn one_from_componentize_py_is_callable_and_gets_what_is_granted_by_name() {
    let component =
        shapes("componentize-py", "componentize-py -d shapes.wit -w shapes componentize app -o shapes.wasm");
    let home = assert_each_function_is_a_tool(component.await).await;
    home.set("SHOWN", "yes");
    for (flags, seen) in [(&[][..], json!(null)), (&["--env", "SHOWN"], json!("yes"))] {
        home.run(&[&["plugin", "grant", "shapes"], flags].concat()).await;
        assert_eq!(home.json(&["call", "variable", r#"{"name":"SHOWN"}"#]).await, seen);
    }
}

#[tokio::test]
async fn one_from_jco_is_callable_and_takes_its_descriptions_from_its_wit() {
    // An eighth of the size of the default engine, which the SDK's tests run.
    let script = "node_modules/.bin/jco componentize app.js --wit shapes.wit -o shapes.wasm \
                  --backend quickjs --backend-qjs-disable-async";
    let component = shapes("jco", script);
    let home = assert_each_function_is_a_tool(component.await).await;
    let wit = std::fs::read_to_string(root().join("tests/e2e/languages/shapes/shapes.wit")).unwrap();
    write(home.workspace().join("shapes.wit"), wit.replace('\n', "\r\n"));
    let file = home.plugins().join("shapes.wasm");
    home.run(&["plugin", "build", file.to_str().unwrap(), "--wit", "shapes.wit"]).await;

    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    assert_eq!(client.tool("next_id").await["description"], "Gives the number after this one.");
    let tool = client.tool("move_right").await;
    assert_eq!(tool["description"], "Moves a point to the right, by one unless told how far.");
    let point = &tool["inputSchema"]["properties"]["point"];
    assert_eq!(point["description"], "A place on the plane.");
    assert_eq!(point["properties"]["x"], json!({ "type": "number", "description": "How far to the right." }));
}
