//! Parses a search query.

use mortise_sdk::{Error, Result};

/// How many words a query may have. Each word is looked for in every file.
const MAX_WORDS: usize = 100;

/// Alternatives, each of lower-case words that must all match.
#[derive(Debug, PartialEq)]
pub struct KeywordQuery(pub Vec<Vec<String>>);

impl KeywordQuery {
    pub fn parse(text: &str) -> Result<Self> {
        let words = Vec::from_iter(text.split_whitespace().map(str::to_lowercase).filter(|word| word != "and"));
        if words.len() > MAX_WORDS {
            let message = format!("The query has {} words, and the limit is {MAX_WORDS}. Shorten it.", words.len());
            return Err(Error::invalid_arguments(message));
        }
        Ok(Self(words.split(|word| word == "or").filter(|words| !words.is_empty()).map(Vec::from).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_letter_case_and_spare_operators_change_nothing() {
        let mut random = fastrand::Rng::with_seed(7);
        let words = ["either-or", "order", "android", "größe", "c++", "or/and"];
        for _ in 0..500 {
            let mut alternatives = vec![Vec::new(); random.usize(0..4)];
            let mut text = String::new();
            for alternative in &mut alternatives {
                for _ in 0..random.usize(1..4) {
                    let word = words[random.usize(..words.len())];
                    alternative.push(word.to_owned());
                    text += &if random.bool() { word.to_ascii_uppercase() } else { word.into() };
                    text += [" ", "\t", "\u{3000}", " AND ", " and\r\n"][random.usize(..5)];
                }
                text += ["OR ", "or  ", "Or OR "][random.usize(..3)];
            }
            assert_eq!(KeywordQuery::parse(&text), Ok(KeywordQuery(alternatives)), "{text}");
        }
    }
}
