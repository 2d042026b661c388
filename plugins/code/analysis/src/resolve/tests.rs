//! What differs from the compiler on purpose is pinned here. `tests/code/resolution.mjs` compares the rest with it.

use super::*;
use crate::testing::{MemoryFiles, check_table, first_file, relative};

/// The file that an import leads to, or `none`. The text of the fixture's first file is the specifier.
fn resolve(fixture: &str) -> String {
    let tree = FileTree::new(MemoryFiles::new(fixture));
    let importer = tree.locate(first_file(fixture)).unwrap();
    let specifier = tree.text(&importer).unwrap();
    Resolver::new(&tree).resolve(&importer, &specifier, ImportSyntax::Statement).map_or("none".into(), relative)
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

#[test]
fn what_the_compiler_rejects_is_tried_as_a_bundler_would() {
    check_table(
        resolve,
        &[
            (r#"[[a.mts]] ./b [[tsconfig.json]] {"compilerOptions":{"module":"nodenext"}} [[b.ts]]"#, "b.ts"),
            (
                r#"./b [[tsconfig.json]] {"compilerOptions":{"moduleResolution":"classic"}} [[b/index.ts]]"#,
                "b/index.ts",
            ),
            ("./B.vue [[B.vue]]", "B.vue"),
            ("./b.ts?worker [[b.ts]]", "b.ts"),
            (r#"b [[tsconfig.json]] {"extends":"../base.json","compilerOptions":{"baseUrl":"."}} [[b.ts]]"#, "b.ts"),
            (r#"b [[tsconfig.json]] {"extends":"./tsconfig.json","compilerOptions":{"baseUrl":"."}} [[b.ts]]"#, "b.ts"),
        ],
    );
}

#[test]
fn version_ranges_are_read_in_npms_syntax() {
    check_table(
        |range| files::includes_this_compiler(range).to_string(),
        &[
            ("*", "true"),
            (">=4.2", "true"),
            (">= 4 <5", "false"),
            ("<4 || >=5.0", "true"),
            ("5", "false"),
            ("x y", "false"),
        ],
    );
}
