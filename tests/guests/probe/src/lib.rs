mod limits;
mod reach;

use std::sync::atomic::{AtomicU32, Ordering};

use mortise_sdk::{Permissions, plugin, tool};
use serde_json::{Value, json};

/// Counts its calls in a global.
#[tool]
fn count() -> u32 {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    CALLS.fetch_add(1, Ordering::Relaxed) + 1
}

/// Gives its arguments back.
#[tool]
fn echo(n: Option<i64>, tags: Option<Vec<String>>, text: Option<String>) -> Value {
    json!({ "n": n, "tags": tags, "text": text })
}

/// The pages that its memory grows by to hold this many bytes.
#[tool]
fn growth(bytes: usize) -> usize {
    let before = pages();
    let _held = std::hint::black_box(vec![1_u8; bytes]);
    pages() - before
}

fn pages() -> usize {
    #[cfg(target_arch = "wasm32")]
    return std::arch::wasm32::memory_size::<0>();
    #[cfg(not(target_arch = "wasm32"))]
    0
}

plugin! {
    tools: [
        count, echo, growth,
        limits::spin, limits::sleep, limits::hog, limits::crash, limits::recurse, limits::flood, limits::print, limits::hoard,
        limits::zeros, limits::advance, limits::fill,
        reach::read, reach::write, reach::env, reach::fetch, reach::socket, reach::remember, reach::recall, reach::run,
    ],
    optional_permissions: Permissions::default()
        .http("http://*")
        .http("https://*")
        .write_workspace()
        .write_folder("scratch")
        .env("*")
        .command("..."),
}
