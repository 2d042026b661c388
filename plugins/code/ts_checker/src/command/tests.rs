use super::*;

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

#[test]
fn a_command_is_split_as_a_shell_would_and_a_blank_one_is_the_default() {
    for (given, expected) in [
        (None, &["npm", "test"][..]),
        (Some(" \n"), &["npm", "test"]),
        (Some("npm test -- -t 'a b'"), &["npm", "test", "--", "-t", "a b"]),
        (Some("echo $HOME a;"), &["echo", "$HOME", "a;"]),
        // These are no script calls of Yarn's, so the grant alone decides.
        (Some("pnpm run x --use-yarnrc"), &["pnpm", "run", "x", "--use-yarnrc"]),
        (Some("yarn --no-default-rc run x"), &["yarn", "--no-default-rc", "run", "x"]),
    ] {
        assert_eq!(split("test_command", given, "npm test").unwrap(), expected, "{given:?}");
    }
}

#[test]
fn shell_syntax_and_the_options_that_yarn_always_reads_are_refused() {
    for (given, cause) in [
        ("npm run 'x", "test_command has a quote that is not closed"),
        ("npm run a && npm run b", "test_command holds `&&`, but no shell reads it"),
        ("npm test 2>&1", "holds `2>&1`"),
        ("yarn run x --use-yarnrc ../other/.yarnrc", "holds `--use-yarnrc`, which Yarn reads itself"),
        ("yarn run x -- a --use-yarnrc ../other/.yarnrc", "holds `--use-yarnrc`"),
        ("yarn test --no-default-rc", "holds `--no-default-rc`"),
    ] {
        let error = split("test_command", Some(given), "").unwrap_err();
        assert_eq!(error.code(), "invalid_arguments");
        assert!(error.message().contains(cause), "{given}: {error}");
    }
}

#[test]
fn a_script_call_is_a_form_in_which_the_script_gets_every_later_word() {
    for (command, expected) in [
        ("npm run lint:fix", Some(("lint:fix", ""))),
        ("npm run x --", Some(("x", ""))),
        ("npm run x -- --prefix ../other", Some(("x", "--prefix ../other"))),
        ("npm test", Some(("test", ""))),
        ("npm test -- -- a", Some(("test", "-- a"))),
        ("pnpm run x --dir ../other", Some(("x", "--dir ../other"))),
        ("pnpm test -- --dir ../other", Some(("test", "--dir ../other"))),
        ("yarn run x --cwd ../other", Some(("x", "--cwd ../other"))),
        ("yarn test a", Some(("test", "a"))),
        ("bun run test --coverage", Some(("test", "--coverage"))),
        ("npm run x --prefix ../other", None),
        ("npm run x --prefix=../other -- a", None),
        ("npm run --prefix=../other x", None),
        ("npm test --prefix ../other", None),
        ("pnpm test --dir ../other", None),
        ("pnpm run /^test/", None),
        ("bun run ../other/a.js", None),
        ("bun test", None),
        ("npm run", None),
        ("cargo run x", None),
    ] {
        let words = words(command);
        let call = ScriptCall::parse(&words).map(|call| (call.name, call.arguments.join(" ")));
        assert_eq!(call, expected.map(|(name, arguments)| (name, arguments.to_owned())), "{command}");
    }
}

#[test]
fn every_pattern_but_those_of_buns_test_runner_is_checked_as_a_script_call() {
    for pattern in PATTERNS {
        let command = pattern.replace("<name>", "@a:b.c").replace("...", "--flag value");
        assert_eq!(ScriptCall::parse(&words(&command)).is_none(), pattern.starts_with("bun test"), "{pattern}");
        assert_eq!(advice(&words(&command)), None, "{pattern}");
    }
}

#[test]
fn advice_shows_the_allowed_way_to_write_a_command() {
    for (command, expected) in [
        ("npm run test --flag", Some("npm run test -- --flag")),
        ("npm run x a -- b", Some("npm run x -- a b")),
        ("npm test src/*.ts", Some("npm test -- 'src/*.ts'")),
        ("pnpm test --run", Some("pnpm run test --run")),
        ("bun test --coverage", Some("bun run test --coverage")),
        ("bun test src/a.test.ts", Some("bun run test src/a.test.ts")),
        ("npm run --silent x", Some("npm run build")),
        ("yarn run", Some("yarn run build")),
        ("npm install", None),
        ("npx tsc", None),
    ] {
        let advice = advice(&words(command));
        let last_quoted = advice.as_deref().and_then(|advice| advice.rsplit('`').nth(1));
        assert_eq!(last_quoted, expected, "{command}");
    }
}
