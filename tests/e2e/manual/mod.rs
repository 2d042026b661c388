//! Keeps the manual true: its examples run, its links lead somewhere, and its reference tables match the source.

mod examples;
mod reference;

use std::path::{Path, PathBuf};

use model::{GrantFile, Settings};
use mortise_tests::root;

use crate::languages::project::read;

/// The README, or a Markdown file under `docs`.
struct Page {
    /// Its path from the repository's root.
    name: String,
    text: String,
}

/// A fenced block of a page.
struct Block {
    /// The word after the opening fence.
    tag: String,
    text: String,
}

impl Page {
    fn all() -> Vec<Self> {
        fn files_in(folder: &Path) -> Vec<PathBuf> {
            let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
            paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
        }
        let mut files = files_in(&root().join("docs"));
        files.retain(|file| file.extension().is_some_and(|extension| extension == "md"));
        files.push(root().join("README.md"));
        files.sort();
        files.iter().map(|file| Self::read(file.strip_prefix(root()).unwrap().to_str().unwrap())).collect()
    }

    fn read(name: &str) -> Self {
        Self { name: name.to_owned(), text: read(root().join(name)) }
    }

    fn blocks(&self) -> Vec<Block> {
        let fenced = self.text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        fenced.map(|(tag, text)| Block { tag: tag.to_owned(), text: text.to_owned() }).collect()
    }

    /// The text outside the fenced blocks.
    fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }

    /// The anchor of each heading, as GitHub makes it.
    fn anchors(&self) -> Vec<String> {
        let anchor = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
        };
        self.prose().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
    }

    /// Where its links lead, apart from those to other sites.
    fn local_links(&self) -> Vec<String> {
        let prose = self.prose();
        let targets = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        targets.filter(|target| !target.contains("://")).map(str::to_owned).collect()
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in page.local_links() {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let own_path = Path::new(&page.name);
            let target = if file.is_empty() { own_path.to_owned() } else { own_path.with_file_name(file) };
            let has_anchor = || Page::read(target.to_str().unwrap()).anchors().iter().any(|known| known == anchor);
            if !(root().join(&target).exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.name));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_toml_block_is_valid_as_settings_or_as_a_grant_file() {
    for page in Page::all() {
        for Block { text, .. } in page.blocks().iter().filter(|block| block.tag == "toml") {
            let (settings, grant) = (Settings::parse(text, "it", |_| Ok(None)), GrantFile::parse(text));
            assert!(settings.is_ok() || grant.is_ok(), "{}:\n{text}\n{settings:?}\n{grant:?}", page.name);
        }
    }
}
