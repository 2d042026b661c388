//! Many upgrades under load.

use std::cell::Cell;
use std::time::Duration;

use mortise_tests::{Client, eventually};
use serde_json::json;

use super::{build, digest, empty_home, manifest, replace, serves};

const SWAPS: usize = 100;
/// The pool and the allocator have reached their working size by then.
const WARM_UP: usize = 20;
/// Each version keeps this much text while it is loaded, so that a leak stands out from the allocator's noise.
const BALLAST: usize = 1 << 20;

/// What a process holds, from `/proc`.
#[derive(Debug)]
struct Held {
    resident_bytes: usize,
    /// Each compiled component is one.
    code_mappings: usize,
    descriptors: usize,
}

impl Held {
    fn by(pid: u32) -> Self {
        let read = |name| std::fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap();
        let status = read("status");
        let resident = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap();
        Self {
            resident_bytes: resident.parse::<usize>().unwrap() << 10,
            code_mappings: read("maps").matches(" r-xp ").count(),
            descriptors: std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
        }
    }
}

async fn call_until(done: &Cell<bool>, client: &Client, tool: &str) -> usize {
    let mut calls = 0;
    while !done.get() {
        assert_eq!(client.call(tool, json!({ "name": "SHOWN" })).await.value()["value"], "yes");
        calls += 1;
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    calls
}

#[tokio::test]
async fn a_hundred_swaps_pinned_and_unpinned_fail_no_call_and_leak_nothing() {
    let home = empty_home().await;
    // Two take turns, so that compiled code comes from the cache. The host keeps nothing of a version that has left.
    let versions = ["even", "odd"].map(|name| {
        let mut manifest = manifest(name);
        manifest["description"] = "x".repeat(BALLAST).into();
        (name, build(&manifest))
    });
    let grant = |name: &str| format!("allow.env = ['SHOWN']\naliases = {{ env = '{name}', run = '{name}_run' }}\n");
    let file = |name: &str| home.plugins().join(name);
    let pin =
        |component| replace(&file("pinned.toml"), format!("digest = {:?}\n{}", digest(component), grant("pinned")));
    replace(&file("loose.toml"), grant("loose"));
    pin(&versions[0].1);
    replace(&file("loose.wasm"), &versions[0].1);
    replace(&file("pinned.wasm"), &versions[0].1);
    let server = home.serve().await;
    let (client, done) = (server.client(&home.key("default").await), Cell::new(false));

    let swap = async {
        let mut warm = None;
        for swap in 1..=SWAPS {
            let (name, component) = &versions[swap % 2];
            // A pinned upgrade is two writes. They come in either order, and now and then the host sees just one.
            let steps: [&dyn Fn(); 2] = [&|| pin(component), &|| replace(&file("pinned.wasm"), component)];
            let first = swap / 5 % 2;
            replace(&file("loose.wasm"), component);
            steps[first]();
            if swap % 5 == 0 {
                serves(&client, "loose", name).await;
            }
            steps[1 - first]();
            serves(&client, "loose", name).await;
            serves(&client, "pinned", name).await;
            if swap == WARM_UP {
                warm = Some(Held::by(server.pid()));
            }
        }
        done.set(true);
        warm.unwrap()
    };
    let load = ["loose", "pinned", "loose", "pinned"].map(|tool| call_until(&done, &client, tool));
    let (warm, calls) = tokio::join!(swap, futures::future::join_all(load));
    assert!(calls.iter().all(|calls| *calls >= SWAPS), "{calls:?}");

    // Keeping every version would add 160 mappings and as many descriptors, and 160 times the ballast.
    eventually(&format!("the host holds about what it did: {warm:?}"), async || {
        let now = Held::by(server.pid());
        now.code_mappings <= warm.code_mappings + 4
            && now.descriptors <= warm.descriptors + 30
            && now.resident_bytes <= warm.resident_bytes + 80 * BALLAST
    })
    .await;
    println!("{calls:?} calls. After {WARM_UP} swaps {warm:?}, and after {SWAPS} {:?}", Held::by(server.pid()));
}
