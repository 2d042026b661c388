use mortise_sdk::serde_json::json;

use super::*;

/// The folder of the package that is found from `start` among these files, or the error.
fn find(files: &[(&str, &str)], start: &str) -> String {
    let read = |wanted: &Path| match files.iter().find(|(path, _)| Path::new(path) == wanted) {
        Some((_, "unreadable")) => Err(ErrorKind::PermissionDenied.into()),
        Some((_, text)) => Ok(text.as_bytes().into()),
        None => Err(ErrorKind::NotFound.into()),
    };
    let package = NpmPackage::find_with(Path::new("/home/ws"), Path::new(start), read);
    package.map_or_else(|error| error, |package| package.folder.display().to_string())
}

#[test]
fn the_nearest_package_is_found_and_never_one_above_the_workspace() {
    let (above, top, app) = ("/home/package.json", "/home/ws/package.json", "/home/ws/app/package.json");
    for (files, start, expected) in [
        (&[(top, "{}")][..], "/home/ws", "/home/ws"),
        (&[(top, "\u{feff}{}")], "/home/ws/app/src", "/home/ws"),
        (&[(top, "{}"), (app, "{}")], "/home/ws/app/src", "/home/ws/app"),
        (&[(above, "{}")], "/home/ws", "There is no package.json in /home/ws,"),
        (&[(above, "{}")], "/home/ws/app", "There is no package.json in /home/ws/app,"),
        (&[(above, "{}")], "/home", "There is no package.json in /home,"),
        (&[(app, "{}")], "/home/ws/app/../docs", "There is no package.json"),
        (&[(top, "{}"), (app, "{")], "/home/ws/app", "/home/ws/app/package.json is not valid JSON"),
        (&[(top, "{}"), (app, "unreadable")], "/home/ws/app", "/home/ws/app/package.json cannot be read"),
    ] {
        let found = find(files, start);
        let is_folder = !expected.contains(' ');
        assert!(if is_folder { found == expected } else { found.starts_with(expected) }, "{files:?} {start}: {found}");
    }
}

/// Checks `command` against a package with these scripts. `refusal` is a part of the expected message.
#[track_caller]
fn check(scripts: Value, command: &str, refusal: Option<&str>) {
    let package = NpmPackage { folder: PathBuf::new(), manifest: json!({ "scripts": scripts }) };
    let words = Vec::from_iter(command.split(' '));
    match (package.check(&ScriptCall::parse(&words).unwrap()), refusal) {
        (Ok(()), None) => {}
        (Err(message), Some(part)) if message.contains(part) => {}
        (outcome, _) => panic!("{command} with {scripts}: {outcome:?}"),
    }
}

#[test]
fn only_a_script_that_the_package_declares_runs() {
    let scripts = json!({ "build": "tsc", "empty": "", "number": 1 });
    for (command, refusal) in [
        ("npm run build", None),
        ("npm run env -- touch x", Some("Missing script: \"env\". The package.json has build.")),
        ("npm test", Some("Missing script: \"test\"")),
        ("yarn run tsc", Some("Missing script")),
        ("pnpm run start", Some("Missing script")),
        ("bun run touch x", Some("Missing script")),
        ("bun run index.ts", Some("Missing script")),
        ("bun run empty", Some("Missing script")),
        ("bun run number", Some("Missing script")),
    ] {
        check(scripts.clone(), command, refusal);
    }
    check(json!({ "env": "node env.js" }), "npm run env -- a", None);
    check(json!(["build"]), "npm run build", Some("has no scripts"));
}

#[test]
fn arguments_reach_neither_an_inner_manager_nor_the_shell() {
    for (script, arguments, refusal) in [
        ("vitest run", " -- --coverage", None),
        ("npm run unit", "", None),
        ("npm run unit --", " -- --prefix ../other", None),
        ("npm run unit", " -- -- --prefix ../other", None),
        ("npm run build && vitest", " -- --coverage", None),
        ("pnpm run unit", " -- --coverage", None),
        ("pnpm exec vitest", " -- --coverage", None),
        ("yarn unit", " -- --coverage", None),
        ("jest -t 'a|b'", " -- --coverage", None),
        ("npm run unit", " -- --prefix ../other", Some("it ends in `npm run unit`, so npm would read them")),
        ("tsc&&npm run -s unit", " -- --prefix ../other", Some("npm would read them")),
        ("cross-env CI=1 npm run unit 2>&1", " -- --prefix ../other", Some("npm would read them")),
        ("pnpm test", " -- --dir ../other", Some("pnpm would read them")),
        ("yarn unit", " -- --use-yarnrc ../other/.yarnrc", Some("yarn would read them")),
        ("pnpm run wrapper", " -- --prefix ../other", Some("\"wrapper\" cannot take these arguments")),
        ("pnpm run x", " -- a", Some("too many scripts")),
        (" ", " -- touch x", Some("the shell would run them")),
        ("tsc;", " -- touch x", Some("the shell would run them")),
    ] {
        let scripts = json!({ "x": script, "unit": "vitest", "wrapper": "npm run unit" });
        check(scripts, &format!("npm run x{arguments}"), refusal);
    }
}
