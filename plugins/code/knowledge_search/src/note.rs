//! One Markdown file, and how well it answers a query.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::query::KeywordQuery;

const MAX_EXCERPT_CHARS: usize = 300;

#[derive(Serialize, JsonSchema)]
pub struct NoteMatch {
    /// Relative to `knowledge/`.
    file_path: String,
    title: String,
    excerpt: String,
    /// The first alternative of the query that matched.
    matched_terms: Vec<String>,
    #[serde(skip)]
    pub rank: Rank,
}

/// How well a note matches. Ranks are compared field by field, and the higher one is listed first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    alternatives: usize,
    whole_keywords: usize,
    words_in_title: usize,
    mentions: usize,
}

pub struct KnowledgeNote<'t> {
    path: &'t str,
    lines: Vec<&'t str>,
    lower_case: String,
}

impl<'t> KnowledgeNote<'t> {
    pub fn new(path: &'t str, text: &'t str) -> Self {
        let lines = Vec::from_iter(text.lines().flat_map(|line| line.split('\r')));
        Self { path, lower_case: lines.join("\n").to_lowercase(), lines }
    }

    pub fn search(&self, query: &KeywordQuery) -> Option<NoteMatch> {
        let keywords = self.keywords();
        let searched = keywords.as_deref().unwrap_or(&self.lower_case);
        let matching = Vec::from_iter(query.0.iter().filter(|words| words.iter().all(|word| searched.contains(word))));
        let first = matching.first()?;

        let title = self.title();
        let words = || matching.iter().copied().flatten();
        let is_keyword = |word: &&String| keywords.iter().flat_map(|line| line.split(',')).any(|it| it.trim() == *word);
        let rank = Rank {
            alternatives: matching.len(),
            whole_keywords: words().filter(is_keyword).count(),
            words_in_title: words().filter(|word| title.to_lowercase().contains(*word)).count(),
            mentions: words().map(|word| self.lower_case.matches(word).count()).sum(),
        };
        let (excerpt, matched_terms) = (self.excerpt(first), first.to_vec());
        Some(NoteMatch { file_path: self.path.into(), title, excerpt, matched_terms, rank })
    }

    /// The lines outside code fences. Inside a fence, a `#` starts a comment and a keywords line is only an example.
    fn prose(&self) -> impl Iterator<Item = &'t str> {
        let mut open_fence = None;
        self.lines.iter().map(|line| line.trim()).filter(move |line| {
            let fence = ["```", "~~~"].into_iter().find(|fence| line.starts_with(fence));
            open_fence = if open_fence == fence { None } else { open_fence.or(fence) };
            open_fence.is_none()
        })
    }

    fn keywords(&self) -> Option<String> {
        self.prose().find_map(|line| {
            let line = line.to_lowercase();
            let (before, list) = line.split_once("**keywords:**").or_else(|| line.split_once("**keywords**:"))?;
            (!before.ends_with('`') && !list.trim().is_empty()).then(|| list.into())
        })
    }

    fn title(&self) -> String {
        let heading = self.prose().find_map(|line| line.strip_prefix("# "));
        let stem = || Path::new(self.path).file_stem()?.to_str();
        heading.or_else(stem).unwrap_or_default().trim().chars().take(MAX_EXCERPT_CHARS).collect()
    }

    fn excerpt(&self, words: &[String]) -> String {
        let hit = self.lower_case.lines().position(|line| words.iter().any(|word| line.contains(word))).unwrap_or(0);
        let around = &self.lines[hit.saturating_sub(1)..self.lines.len().min(hit + 4)];
        around.join("\n").trim().chars().take(MAX_EXCERPT_CHARS).collect()
    }
}
