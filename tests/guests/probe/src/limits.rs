//! Each tool uses as much of one thing as it is told to.

use std::hint::black_box;
use std::time::Duration;

use mortise_sdk::context::{self, Level};
use mortise_sdk::{Result, tool};
use wasip2::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};

/// Logs that it has begun, and never returns.
#[tool]
pub fn spin() -> u32 {
    context::log(Level::Info, "spinning");
    loop {
        black_box(());
    }
}

/// Logs that it has begun, and waits.
#[tool]
pub fn sleep(milliseconds: u64) -> bool {
    context::log(Level::Info, "sleeping");
    context::sleep(Duration::from_millis(milliseconds));
    true
}

/// Fills memory.
#[tool]
pub fn hog(mebibytes: usize) -> usize {
    black_box(Vec::from_iter((0..mebibytes).map(|_| vec![1_u8; 1 << 20]))).len()
}

/// Panics.
#[tool]
pub fn crash() -> u32 {
    panic!("a private detail")
}

/// Overflows the stack.
#[tool]
pub fn recurse(depth: u32) -> u32 {
    if depth == 0 { 0 } else { black_box(black_box(recurse as fn(u32) -> u32)(depth - 1)) + 1 }
}

/// Returns much text.
#[tool]
pub fn flood(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// Returns many values.
#[tool]
pub fn zeros(count: usize) -> Vec<u8> {
    vec![0; count]
}

/// Prints a line on stdout, many times.
#[tool]
pub fn print(text: String, times: usize) -> Result<bool> {
    let mut stdout = wasip2::cli::stdout::get_stdout();
    (0..times).try_for_each(|_| std::io::Write::write_all(&mut stdout, format!("{text}\n").as_bytes()))?;
    Ok(true)
}

/// Holds many of the host's handles.
#[tool]
pub fn hoard(handles: usize) -> usize {
    Vec::from_iter((0..handles).map(|_| wasip2::cli::stdout::get_stdout())).len()
}

/// Reports each of many steps as progress.
#[tool]
pub fn advance(steps: u32) -> u32 {
    (1..=steps).for_each(|step| context::progress(step.into(), Some(steps.into()), Some("one more step is done")));
    context::log(Level::Info, "advanced");
    steps
}

/// Takes room in its first folder, 4 KiB at a time: as `files`, as `folders`, or in one file by `write`, `stream` or `append`.
#[tool]
pub fn fill(name: String, how: String, bytes: usize) -> bool {
    let (folder, block) = (wasip2::filesystem::preopens::get_directories().remove(0).0, [1; 4096]);
    let create = |name: &str| {
        folder
            .open_at(PathFlags::empty(), name, OpenFlags::CREATE | OpenFlags::TRUNCATE, DescriptorFlags::WRITE)
            .unwrap()
    };
    let file = create(&name);
    let stream = if how == "append" { file.append_via_stream() } else { file.write_via_stream(0) }.unwrap();
    for offset in (0..bytes as u64).step_by(block.len()) {
        match how.as_str() {
            "files" => drop(create(&format!("{name}{offset}"))),
            "folders" => folder.create_directory_at(&format!("{name}{offset}")).unwrap(),
            "write" => _ = file.write(&block, offset).unwrap(),
            _ => stream.blocking_write_and_flush(&block).unwrap(),
        }
    }
    true
}
