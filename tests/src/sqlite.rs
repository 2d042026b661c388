use std::path::Path;
use std::process::Command;

use crate::python;

const PROGRAM: &str = "import sqlite3, sys
for row in sqlite3.connect(sys.argv[1], timeout=60).execute(sys.argv[2]): print(*row, sep='|')";

/// Runs one query on a SQLite file, and gives its rows as [`crate::Postgres::sql`] does.
pub fn query_sqlite(file: &Path, query: &str) -> String {
    let output = Command::new(python()).args(["-c", PROGRAM]).arg(file).arg(query).output().unwrap();
    assert!(output.status.success(), "{query}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Runs statements on a SQLite file, which is made if it is not there.
pub fn run_sqlite_script(file: &Path, script: &str) {
    let program =
        "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=60).executescript(sys.stdin.buffer.read().decode())";
    crate::postgres::succeed_with_input(Command::new(python()).args(["-c", program]).arg(file), script);
}
