//! The tutorials show only code that the other tests build and run.

use mortise_tests::root;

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
