//! How much memory this process can have.

use std::path::{Path, PathBuf};

/// Assumed where the system does not tell.
const UNKNOWN: u64 = 8 << 30;

/// The machine's memory, or the lowest limit of the process's cgroups.
pub fn memory() -> u64 {
    let read = |file: &Path| std::fs::read_to_string(file).ok();
    on_linux(read).or_else(on_macos).unwrap_or(UNKNOWN)
}

fn on_linux(read: impl Fn(&Path) -> Option<String>) -> Option<u64> {
    let kibibytes = |text: String| text.split_once("MemTotal:")?.1.split_whitespace().next()?.parse::<u64>().ok();
    let machine = read(Path::new("/proc/meminfo")).and_then(kibibytes).map(|count| count << 10);
    let files = limit_files(&read(Path::new("/proc/self/cgroup")).unwrap_or_default());
    files.iter().filter_map(|file| read(file)?.trim().parse().ok()).chain(machine).min()
}

/// The files that may hold a limit, for each of the process's cgroups and those above it. In a container, the path may
/// not exist, and the container's own cgroup is then the topmost.
fn limit_files(cgroups: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for line in cgroups.lines() {
        let (root, names, path): (_, &[&str], _) = match Vec::from_iter(line.splitn(3, ':'))[..] {
            [_, "", path] => ("/sys/fs/cgroup", &["memory.max", "memory.high"], path),
            [_, controllers, path] if controllers.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", &["memory.limit_in_bytes"], path)
            }
            _ => continue,
        };
        for cgroup in Path::new(path.trim_start_matches('/')).ancestors() {
            files.extend(names.iter().map(|name| Path::new(root).join(cgroup).join(name)));
        }
    }
    files
}

fn on_macos() -> Option<u64> {
    let output = std::process::Command::new("/usr/sbin/sysctl").args(["-n", "hw.memsize"]).output().ok()?;
    String::from_utf8_lossy(&output.stdout).trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_holds() {
        for (cgroups, file, text, expected) in [
            ("0::/a/b", "a/b/memory.max", "max\n", 8192),
            ("0::/a/b", "a/b/memory.max", "512\n", 512),
            ("0::/a/b", "a/memory.high", "256\n", 256),
            ("0::/", "memory.max", "512\n", 512),
            ("0::/a", "other/memory.max", "512\n", 8192),
            ("5:cpu:/\n4:memory:/docker/1", "memory/memory.limit_in_bytes", "512\n", 512),
            ("4:memory:/a", "memory/a/memory.limit_in_bytes", "9223372036854771712\n", 8192),
        ] {
            let read = |path: &Path| match path.to_str().unwrap() {
                "/proc/meminfo" => Some("MemTotal:    8 kB\nMemFree: 1 kB".to_owned()),
                "/proc/self/cgroup" => Some(cgroups.to_owned()),
                _ => (path == Path::new("/sys/fs/cgroup").join(file)).then(|| text.to_owned()),
            };
            assert_eq!(on_linux(read), Some(expected), "{cgroups} {file}");
        }
    }
}
