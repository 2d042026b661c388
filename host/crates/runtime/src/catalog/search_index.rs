//! Ranks tools for a query, by BM25 over their names, descriptions, labels and arguments.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use bm25::{Embedder, EmbedderBuilder, Scorer, Tokenizer};
use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};

use super::{Listed, ServedTool};

/// How much of a description counts. The rest is mostly about permissions and limits.
const MAX_DESCRIPTION: usize = 1000;
/// Words that say nothing about which tool is meant, and that would make every tool a match.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let words = "a about an and any are as at be by can could do does for from have how i in into is it its me my \
        of on or our please should some that the their these this to us want was we what when which will with would \
        you your";
    words.split_whitespace().collect()
});

pub struct SearchIndex {
    embedder: Embedder<u32, Words>,
    scorer: Scorer<usize>,
    tools: Vec<Arc<Listed<ServedTool>>>,
}

/// Splits at punctuation, at changes of case and around digits, and stems what is left.
#[derive(Default)]
struct Words;

impl SearchIndex {
    pub fn new(tools: Vec<Arc<Listed<ServedTool>>>) -> Self {
        let texts = Vec::from_iter(tools.iter().map(|tool| text_of(tool)));
        // An estimate is close enough, and saves stemming every text twice.
        let words: usize = texts
            .iter()
            .map(|text| {
                text.split(|character: char| !character.is_alphanumeric()).filter(|word| word.len() > 2).count()
            })
            .sum();
        let embedder = EmbedderBuilder::<u32, Words>::with_avgdl(words as f32 / texts.len().max(1) as f32).build();
        let mut scorer = Scorer::new();
        texts.iter().enumerate().for_each(|(index, text)| scorer.upsert(&index, embedder.embed(text)));
        Self { embedder, scorer, tools }
    }

    /// The tools that match, the best first. A tool whose very name is the query goes before all others.
    pub fn find(&self, query: &str) -> impl Iterator<Item = &Arc<Listed<ServedTool>>> {
        let is_named = |index: usize| {
            let tool = &self.tools[index];
            [&tool.name, &tool.item.offer.declared.name].iter().any(|name| name.eq_ignore_ascii_case(query.trim()))
        };
        let named = Vec::from_iter((0..self.tools.len()).filter(|index| is_named(*index)));
        let mut matches = self.scorer.matches(&self.embedder.embed(query));
        matches.retain(|found| !named.contains(&found.id));
        // The library leaves ties in no order, and one query should always give one answer.
        matches.sort_by(|left, right| right.score.total_cmp(&left.score).then(left.id.cmp(&right.id)));
        named.into_iter().chain(matches.into_iter().map(|found| found.id)).map(|index| &self.tools[index])
    }
}

/// The name is there twice, since it says the most.
fn text_of(tool: &Listed<ServedTool>) -> String {
    let declared = &tool.item.offer.declared;
    let description = declared.description.as_deref().unwrap_or_default();
    let labels = declared.labels.iter().filter_map(|label| Some(label.split_once(':')?.1));
    let arguments =
        tool.listing["inputSchema"]["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let own = [
        &tool.name,
        &declared.name,
        declared.title.as_deref().unwrap_or_default(),
        &description[..description.floor_char_boundary(MAX_DESCRIPTION)],
    ];
    Vec::from_iter(own.into_iter().chain(labels).chain(arguments)).join(" ")
}

impl Tokenizer for Words {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let (stemmer, words) = (Stemmer::create(Algorithm::English), text.to_snake_case());
        let runs = words
            .split('_')
            .flat_map(|word| word.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit()));
        let telling = runs.filter_map(|run| str::from_utf8(run).ok()).filter(|word| !STOP_WORDS.contains(word));
        telling.map(|word| stemmer.stem(word).into_owned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_are_split_and_words_are_stemmed() {
        for (text, words) in [
            ("repoListPullRequests", "repo list pull request"),
            ("get_HTTPHeaders/v2", "get http header v 2"),
            ("Creating the issues, für ALLE", "creat issu für all"),
        ] {
            assert_eq!(Words.tokenize(text).join(" "), words);
        }
    }
}
