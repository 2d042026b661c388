//! Plugins that are damaged, endless or very many.

use std::path::Path;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use mortise_tests::{Home, assert_contains, binary, messages, python, write};
use serde_json::{Value, json};
use wasm_encoder::{
    BlockType, CodeSection, ComponentSection, Function, FunctionSection, Module, ModuleSection, TypeSection, ValType,
};

use super::mutations::with_manifest_text;
use super::size;
use crate::production::platform::serve;
use crate::production::{Site, frozen_home, is_stress};

/// Gives the place of the byte.
pub fn flip_a_bit(file: &Path, random: &mut fastrand::Rng) -> usize {
    let mut bytes = std::fs::read(file).unwrap();
    let place = random.usize(..bytes.len());
    bytes[place] ^= 1 << random.u8(..8);
    write(file, bytes);
    place
}

#[tokio::test]
async fn compiled_code_with_one_flipped_bit_is_never_run_and_is_compiled_again() {
    let (home, mut random) = (Site::on_sqlite().await.home, fastrand::Rng::with_seed(18));
    home.set("MORTISE_CACHE_DIR", home.beside("cache").to_str().unwrap());
    let is_found_damaged = async || {
        let output = home.pipe(&["call", "mirror", r#"{"n":7}"#], "").await;
        assert_eq!(serde_json::from_str::<Value>(&output.stdout).ok(), Some(json!({ "n": 7 })), "{output:?}");
        output.stderr.contains("is damaged")
    };
    home.keep_only(&["tool"]);
    assert!(!is_found_damaged().await);
    let file = home.beside("cache/compiled").read_dir().unwrap().next().unwrap().unwrap().path();
    for _ in 0..size(2, 100) {
        let place = flip_a_bit(&file, &mut random);
        assert!(is_found_damaged().await, "byte {place}");
    }
    // The file is whole again, so nothing is compiled.
    home.set("MORTISE_SANDBOX_COMPILE_TIMEOUT", "0s");
    assert!(!is_found_damaged().await);
}

/// A working plugin with one more module, of functions that each have very many branches.
pub fn slow_to_compile() -> Vec<u8> {
    let (mut types, mut functions, mut code) = (TypeSection::new(), FunctionSection::new(), CodeSection::new());
    types.ty().function([ValType::I32], [ValType::I32]);
    let mut body = Function::new([]);
    for _ in 0..20_000 {
        body.instructions().loop_(BlockType::Empty).local_get(0).i32_const(3).i32_shr_u().local_tee(0).br_if(0).end();
    }
    body.instructions().local_get(0).end();
    for _ in 0..size(20, 200) {
        functions.function(0);
        code.function(&body);
    }
    let tool = std::fs::read(frozen_home().join("plugins/tool.wasm")).unwrap();
    let mut component = with_manifest_text(&tool, br#"{"tools":[{"name":"endless","inputSchema":{"type":"object"}}]}"#);
    ModuleSection(Module::new().section(&types).section(&functions).section(&code)).append_to_component(&mut component);
    component
}

#[tokio::test]
async fn a_component_that_takes_too_long_to_compile_is_refused_and_its_compiler_ends() {
    let site = Site::on_sqlite().await;
    // This compiles `ping` while there is time for it.
    site.home.run(&["call", "ping"]).await;
    site.home.set("MORTISE_SANDBOX_COMPILE_TIMEOUT", "1s");
    write(site.home.plugins().join("endless.wasm"), slow_to_compile());
    let ((server, client), started) = (site.serve().await, Instant::now());
    let (endless, ping) = tokio::join!(client.call("endless", json!({})), client.call("ping", json!({})));
    assert_eq!((&endless.error()["error"], &ping.value()["ok"]), (&json!("plugin_error"), &json!(true)));
    assert!(!is_stress() || started.elapsed() < Duration::from_secs(3));
    server.wait_for_log("took over 1s; `sandbox.compile_timeout` raises that").await;
    let parent = format!("PPid:\t{}\n", server.pid());
    let status_of = |entry: std::fs::DirEntry| std::fs::read_to_string(entry.path().join("status")).ok();
    let has_no_child =
        async || !std::fs::read_dir("/proc").unwrap().flatten().filter_map(status_of).any(|it| it.contains(&parent));
    mortise_tests::eventually("the compiler has ended", has_no_child).await;
}

#[tokio::test]
async fn any_amount_of_progress_is_thinned_out_and_the_last_arrives() {
    let (site, steps) = (Site::on_sqlite().await, size(30_000, 5_000_000));
    site.home.install("probe");
    site.home.set("MORTISE_LIMITS_TIMEOUT", "1h");
    let ((_server, client), started) = (site.serve().await, Instant::now());
    let params = json!({ "name": "advance", "arguments": { "steps": steps }, "_meta": { "progressToken": 1 } });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let mut sent = messages(client.post().body(call.to_string()).send().await.unwrap()).await;
    assert_eq!(sent.pop().unwrap()["result"]["content"][0]["text"], steps.to_string());
    assert_eq!(sent.last().unwrap()["params"]["progress"].as_f64(), Some(steps as f64));
    assert!((101..=102 + started.elapsed().as_millis() as usize / 100).contains(&sent.len()), "{}", sent.len());
}

#[tokio::test]
async fn a_plugin_cannot_write_more_than_its_folders_quota_by_any_means() {
    let (site, quota) = (Site::on_sqlite().await, size(1 << 20, 1 << 30));
    let (home, folder) = (&site.home, site.home.beside("scratch"));
    std::fs::create_dir(&folder).unwrap();
    home.install("probe");
    let grant = format!("allow.folders.scratch = {{ path = '{}', access = 'write' }}", folder.display());
    home.write_grant("probe", &format!("{grant}\nlimits.timeout = '1h'"));
    if !is_stress() {
        home.set("MORTISE_TENANT_FOLDER", "1 MiB");
    }
    let (server, client) = site.serve().await;
    let fill = |name: &str, how: &str, bytes: usize| json!({ "name": name, "how": how, "bytes": bytes });
    let own = folder.join("default/probe");
    for how in ["write", "stream", "append", "files", "folders"] {
        // Each call is within the quota, and two together are not.
        let bytes = if how.ends_with('s') { size(quota, 4 << 20) } else { quota } * 3 / 5;
        if bytes < quota / 2 {
            client.call("fill", fill("large", "write", quota - bytes * 5 / 3)).await.value();
        }
        client.call("fill", fill("first", how, bytes)).await.value();
        let error = client.call("fill", fill("second", how, bytes)).await.error();
        assert_eq!(error["error"], "storage_limit", "{how}");
        assert_contains!(error["message"], "would hold over", "tenant.folder");
        let held: u64 = own.read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum();
        assert!(held <= quota as u64, "{how}");
        std::fs::remove_dir_all(&own).unwrap();
    }
    // Replacing a file takes no more room, and another tenant has room of its own.
    let other = server.client(&home.tenant("other").await);
    for caller in [&client, &client, &other] {
        caller.call("fill", fill("same", "write", quota * 3 / 5)).await.value();
    }
    assert_contains!(client.call("fill", fill("same", "write", quota * 2)).await.error()["message"], "In one call");
}

#[tokio::test]
async fn a_registrys_endless_reply_is_cut_off() {
    let home = Home::with_only(&[]).await;
    for (place, refusal) in endless_registries().await {
        assert_contains!(home.fail(&["plugin", "add", &place, "--yes"]).await, refusal);
    }
}

/// Plugins in registries whose replies never end, each with the refusal that it must get.
pub async fn endless_registries() -> [(String, &'static str); 2] {
    let endless = async || Body::from_stream(futures::stream::repeat(Ok::<_, String>(vec![b' '; 1 << 16])));
    let challenge = async |headers: HeaderMap| {
        let realm = format!(r#"Bearer realm="http://{}/token""#, headers["host"].to_str().unwrap());
        (StatusCode::UNAUTHORIZED, [("www-authenticate", realm)])
    };
    let place_in = async |registry| serve(registry).await.replace("http", "oci") + "/weather:1";
    let with_login = Router::new().route("/token", get(endless)).fallback(challenge);
    [
        (place_in(Router::new().fallback(endless)).await, "a manifest of over 4"),
        (place_in(with_login).await, "reply to the login is over 1"),
    ]
}

/// The seconds, the peak MiB and the bytes read of `mortise call ping`.
fn cost_of_a_call(home: &Home) -> [f64; 3] {
    let program = "import resource, subprocess, sys, time
started = time.monotonic()
subprocess.run([sys.argv[1], 'call', 'ping'], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print([time.monotonic() - started, peak, int(open('/proc/self/io').read().split()[1])])";
    let output =
        std::process::Command::new(python()).args(["-c", program]).arg(binary()).envs(home.variables()).output();
    serde_json::from_slice(&output.unwrap().stdout).unwrap()
}

#[tokio::test]
async fn a_call_on_the_command_line_reads_only_the_plugins_that_it_may_need() {
    let home = Home::with_only(&["ping"]).await;
    let ping = std::fs::read(home.plugins().join("ping.wasm")).unwrap();
    let beside = async |count: usize| {
        for number in 0..count {
            write(home.plugins().join(format!("copy{number}.wasm")), &ping);
            home.write_grant(&format!("copy{number}"), &format!("aliases.ping = 'ping{number}'"));
        }
        // Files are remembered only once they are two seconds old.
        tokio::time::sleep(Duration::from_secs(3)).await;
        [cost_of_a_call(&home), cost_of_a_call(&home)]
    };
    home.run(&["call", "ping"]).await;
    let [first, [seconds, mebibytes, read]] = beside(10).await;
    assert!(first[2] - read > 9.0 * ping.len() as f64, "{first:?} {read}");
    if is_stress() {
        let [first, later] = beside(1000).await;
        println!(
            "`call ping` beside 10 plugins: {seconds:.3} s and {mebibytes:.0} MiB. Beside 1,000: {:.3?}, and {:.3?} at first",
            &later[..2],
            &first[..2]
        );
        assert!(later[0] < seconds + 0.1 && later[1] < mebibytes + 16.0 && first[1] < mebibytes + 64.0);
    }

    assert_eq!(home.json(&["call", "ping3"]).await["ok"], true);
    home.write_grant("copy4", "aliases.ping = 'renamed'");
    assert_eq!(home.json(&["call", "renamed"]).await["ok"], true);
    assert_contains!(
        home.fail(&["call", "ping4"]).await,
        "unknown_tool",
        if is_stress() { "1001 tools" } else { "ping9" }
    );
}
