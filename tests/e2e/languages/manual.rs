//! The tutorials show only code that the other tests build and run.

use mortise_tests::{Home, guest, root, with_manifest, write};
use serde_json::Value;

use super::code_blocks;
use super::project::{Language, contents, read};

fn assert_each_paragraph_is_in(sources: &str, page: &str, fence: &str) {
    let blocks = code_blocks(page, fence);
    assert!(!blocks.is_empty(), "{page} has no {fence} code");
    for paragraph in blocks.iter().flat_map(|block| block.split("\n\n")) {
        assert!(sources.contains(paragraph.trim()), "{page} shows code that no test builds:\n{paragraph}");
    }
}

#[test]
fn each_tutorial_is_made_of_its_templates_and_its_tour() {
    for (language, page) in [
        (Language::Rust, "rust.md"),
        (Language::Python, "python.md"),
        (Language::TypeScript, "typescript.md"),
        (Language::C, "c.md"),
    ] {
        let sources = contents(&language.sdk().join("template")).concat() + &language.tour();
        assert_each_paragraph_is_in(&sources, page, language.flag());
    }
}

#[test]
fn the_page_on_apis_shows_the_python_template() {
    let template = contents(&Language::Python.sdk().join("template/api")).concat();
    assert_each_paragraph_is_in(&template.replace("my-plugin", "tickets"), "api.md", "python");
}

#[test]
fn the_manuals_adapter_is_the_python_template() {
    let template = read(Language::Python.sdk().join("template/adapter/app.py"));
    assert_eq!(code_blocks("adapters.md", "python").join("\n\n"), template.replace("my-plugin", "acme"));
}

#[test]
fn the_page_on_plain_components_shows_the_one_that_is_tested() {
    assert_each_paragraph_is_in(
        &contents(&root().join("tests/e2e/languages/shapes")).concat(),
        "plain-components.md",
        "wit",
    );
}

#[test]
fn the_reference_names_every_function_of_the_wit() {
    let page = read(root().join("docs/plugins/wit.md"));
    let mut functions = 0;
    for source in contents(&root().join("wit")) {
        let interface = source.lines().find_map(|line| line.strip_prefix("interface ")?.strip_suffix(" {"));
        for (function, _) in source.lines().filter_map(|line| line.trim().split_once(": func(")) {
            assert!(page.contains(&format!("`{}.{function}`", interface.unwrap())), "wit.md lacks {function}");
            functions += 1;
        }
    }
    assert!(functions > 25, "only {functions} functions were found");
}

#[test]
fn the_reference_names_every_key_of_the_manifest() {
    fn check(schema: &Value, page: &str) {
        for (key, _) in schema["properties"].as_object().into_iter().flatten() {
            assert!(page.contains(&format!("`{key}`")), "manifest.md lacks {key}");
        }
        let members = schema.as_object().into_iter().flat_map(|object| object.values());
        members.chain(schema.as_array().into_iter().flatten()).for_each(|inner| check(inner, page));
    }
    let schema: Value = serde_json::from_str(&read(root().join("schemas/manifest.json"))).unwrap();
    assert!(schema["properties"]["tools"].is_object(), "the schema has another shape");
    check(&schema, &read(root().join("docs/plugins/manifest.md")));
}

#[tokio::test]
async fn the_references_manifest_loads() {
    let (home, manifest) = (Home::with_only(&[]).await, code_blocks("manifest.md", "json").remove(0));
    write(home.plugins().join("weather.wasm"), with_manifest(&guest("probe"), &manifest.parse().unwrap()));
    assert_eq!(home.stdio(&[]).await.tools().await, ["forecast"]);
}
