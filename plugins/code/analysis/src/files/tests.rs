use super::*;
use crate::testing::{MemoryFiles, check_table, first_file, relative};

fn tree(fixture: &str) -> FileTree {
    FileTree::new(MemoryFiles::new(fixture))
}

#[test]
fn a_named_path_is_a_file_inside_the_workspace() {
    let tree = tree(
        "[[src/a.ts]] [[file -> src/a.ts]] [[folder -> src]] [[deep/link -> ../src]] [[up -> ..]] \
         [[out -> /etc/hosts]] [[loop -> loop]] [[dangling -> gone]]",
    );
    check_table(
        |given| tree.locate(given).map_or_else(|error| error.code.into(), relative),
        &[
            ("src/a.ts", "src/a.ts"),
            (" /ws/src/a.ts\n", "src/a.ts"),
            ("./src/../src/a.ts", "src/a.ts"),
            ("../ws/src/a.ts", "src/a.ts"),
            ("file", "src/a.ts"),
            ("folder/a.ts", "src/a.ts"),
            ("deep/link/../src/a.ts", "src/a.ts"),
            ("src", "not_a_file"),
            ("", "not_a_file"),
            ("src/A.ts", "file_not_found"),
            ("src/a.ts/b.ts", "file_not_found"),
            ("dangling", "file_not_found"),
            ("../a.ts", "outside_workspace"),
            ("/ws-2/a.ts", "outside_workspace"),
            ("up/a.ts", "outside_workspace"),
            ("out", "outside_workspace"),
            ("loop", "outside_workspace"),
        ],
    );
}

#[test]
fn text_is_read_unless_it_is_binary_or_too_large() {
    let read = |contents: &str| tree(contents).text(Path::new("/ws/a.ts")).unwrap_or_else(|error| error.code.into());
    check_table(
        read,
        &[
            ("\u{feff}let a", "let a"),
            ("a\n'\0'", "a\n'\0'"),
            ("a\0b\nc", "binary_file"),
            ("a\n\0\0", "binary_file"),
            ("[[b.ts]]", "unreadable_file"),
            (&"a".repeat(MAX_FILE_BYTES as usize + 1), "file_too_large"),
        ],
    );
}

#[test]
fn the_walk_skips_dependencies_links_and_what_git_ignores() {
    let sources = |fixture: &str| {
        let paths = Vec::from_iter(tree(fixture).walk().files.iter().map(relative));
        Vec::from_iter(paths.into_iter().filter(|path| path.ends_with(".ts"))).join(" ")
    };
    check_table(
        sources,
        &[
            ("[[b.ts]] [[a/z.ts]] [[.hidden/c.ts]]", ".hidden/c.ts a/z.ts b.ts"),
            ("[[a.ts]] [[node_modules/b.ts]] [[app/node_modules/c.ts]] [[.git/d.ts]]", "a.ts"),
            ("[[src/a.ts]] [[b.ts -> src/a.ts]] [[again -> src]]", "src/a.ts"),
            ("[[.gitignore]] dist [[dist/a.ts]] [[app/dist/b.ts]] [[distant.ts]]", "distant.ts"),
            ("[[.gitignore]] /dist [[dist/a.ts]] [[app/dist/b.ts]]", "app/dist/b.ts"),
            ("[[.gitignore]] a.ts/ [[a.ts]] [[app/a.ts/b.ts]]", "a.ts"),
            ("[[.gitignore]] src/*.ts [[src/a.ts]] [[src/in/b.ts]]", "src/in/b.ts"),
            ("[[.gitignore]] *.ts\n!b.ts [[a.ts]] [[b.ts]]", "b.ts"),
            ("[[.gitignore]] !b.ts\n*.ts [[a.ts]] [[b.ts]]", ""),
            ("[[.gitignore]] out\n!out/a.ts [[out/a.ts]]", ""),
            ("[[.gitignore]] a.ts [[a.ts]] [[app/.gitignore]] !a.ts [[app/a.ts]]", "app/a.ts"),
            ("[[a/.gitignore]] x.ts [[a/x.ts]] [[b/x.ts]]", "b/x.ts"),
            ("[[.git/info/exclude]] a.ts [[a.ts]] [[b.ts]]", "b.ts"),
        ],
    );
}

/// The file that an import leads to, or `none`. The text of the fixture's first file is the specifier.
fn resolve(fixture: &str) -> String {
    let tree = Arc::new(tree(fixture));
    let importer = tree.locate(first_file(fixture)).unwrap();
    let specifier = tree.text(&importer).unwrap();
    Resolver::new(tree).resolve(&importer, &specifier).map_or("none".into(), relative)
}

#[test]
fn a_relative_import_resolves_as_for_the_compiler() {
    check_table(
        resolve,
        &[
            ("./b [[b.ts]] [[b.js]]", "b.ts"),
            ("./b [[b.tsx]]", "b.tsx"),
            ("./b [[b.d.ts]] [[b.js]]", "b.d.ts"),
            ("./b [[b.js]]", "b.js"),
            ("./b.js [[b.ts]]", "b.ts"),
            ("./b.mjs [[b.mts]]", "b.mts"),
            ("./b [[b/index.ts]]", "b/index.ts"),
            ("./b [[b.ts]] [[b/index.ts]]", "b.ts"),
            ("[[src/a.ts]] ../b [[b.ts]]", "b.ts"),
            ("./link/b [[link -> src]] [[src/b.ts]]", "src/b.ts"),
            ("./gone", "none"),
            ("../b [[../b.ts]]", "none"),
        ],
    );
}

#[test]
fn the_nearest_config_gives_the_aliases() {
    check_table(
        resolve,
        &[
            (r#"@/b [[tsconfig.json]] {"compilerOptions":{"paths":{"@/*":["./src/*"]}}} [[src/b.ts]]"#, "src/b.ts"),
            (r#"b [[jsconfig.json]] {"compilerOptions":{"baseUrl":"src"}} [[src/b.js]]"#, "src/b.js"),
            (r#"b [[tsconfig.json]] {"compilerOptions":{"paths":{"b":["./x","./y"]}}} [[y.ts]]"#, "y.ts"),
            (
                r#"b [[tsconfig.json]] {"extends":"./base.json"} [[base.json]] {"compilerOptions":{"baseUrl":"src"}}
                   [[src/b.ts]]"#,
                "src/b.ts",
            ),
            (
                r#"[[app/a.ts]] b [[app/tsconfig.json]] {"compilerOptions":{"baseUrl":"."}} [[app/b.ts]]
                   [[tsconfig.json]] {"compilerOptions":{"baseUrl":"."}} [[b.ts]]"#,
                "app/b.ts",
            ),
            (
                r#"b [[tsconfig.json]] {"references":[{"path":"./app.json"}]}
                   [[app.json]] {"compilerOptions":{"baseUrl":"src"}} [[src/b.ts]]"#,
                "src/b.ts",
            ),
            (
                r#"b [[tsconfig.json]] {"compilerOptions":{"baseUrl":"."}} [[b.ts]] [[node_modules/b/index.d.ts]]"#,
                "b.ts",
            ),
            ("b [[tsconfig.json]] { broken [[node_modules/b/index.d.ts]]", "node_modules/b/index.d.ts"),
            ("b [[b.ts]]", "none"),
        ],
    );
}

#[test]
fn a_package_of_the_monorepo_resolves_to_its_sources() {
    check_table(
        resolve,
        &[
            (r#"p [[p/package.json]] {"name":"p"} [[p/src/index.ts]]"#, "p/src/index.ts"),
            (r#"p [[p/package.json]] {"name":"p","main":"dist/m.js"} [[p/dist/m.js]] [[p/src/m.ts]]"#, "p/src/m.ts"),
            (r#"p [[p/package.json]] {"name":"p","main":"dist/m.js"} [[p/dist/m.js]]"#, "p/dist/m.js"),
            (r#"p [[p/package.json]] {"name":"p","types":"dist/esm/m.d.ts"} [[p/src/m.ts]]"#, "p/src/m.ts"),
            (r#"p [[p/package.json]] {"name":"p","exports":{"import":"./lib/m.mjs"}} [[p/m.ts]]"#, "p/m.ts"),
            (r#"p/x [[p/package.json]] {"name":"p","exports":{"./x":"./code/y.ts"}} [[p/code/y.ts]]"#, "p/code/y.ts"),
            (
                r#"p/x [[p/package.json]] {"name":"p","exports":{"./*":"./dist/u/*.js"}} [[p/src/u/x.ts]]"#,
                "p/src/u/x.ts",
            ),
            (r#"@s/p/x [[p/package.json]] {"name":"@s/p"} [[p/src/x.ts]]"#, "p/src/x.ts"),
            (r#"p [[p/package.json]] {"name":"p"} [[p/index.ts]] [[node_modules/p/index.d.ts]]"#, "p/index.ts"),
            (r#"px [[p/package.json]] {"name":"p"} [[p/index.ts]]"#, "none"),
            (
                r#"[[x/a.ts]] p [[x/p/package.json]] {"name":"p"} [[x/p/index.ts]]
                   [[y/p/package.json]] {"name":"p"} [[y/p/index.ts]]"#,
                "x/p/index.ts",
            ),
        ],
    );
}

#[test]
fn an_installed_package_resolves_to_its_types() {
    check_table(
        resolve,
        &[
            (
                r#"p [[node_modules/p/package.json]] {"types":"t.d.ts"} [[node_modules/p/t.d.ts]]"#,
                "node_modules/p/t.d.ts",
            ),
            ("p [[node_modules/p/index.js]] [[node_modules/@types/p/index.d.ts]]", "node_modules/@types/p/index.d.ts"),
            ("[[app/src/a.ts]] p [[node_modules/p/index.d.ts]]", "node_modules/p/index.d.ts"),
            (
                "p [[node_modules/p -> .store/p]] [[node_modules/.store/p/index.d.ts]]",
                "node_modules/.store/p/index.d.ts",
            ),
        ],
    );
}
