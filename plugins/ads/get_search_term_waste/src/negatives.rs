//! The terms to exclude, as negative keywords in a file for Google Ads Editor.

use mortise_ads::EditorFile;

use crate::terms::Terms;
use crate::verdict::{Action, Verdict};

/// An exact match blocks only the search that was judged. A phrase would also block longer ones, which may convert.
pub const MATCH_TYPE: &str = "exact";
const COLUMNS: [&str; 3] = ["Campaign", "Keyword", "Criterion Type"];
const CRITERION_TYPE: &str = "Campaign Negative Exact";
/// Google's limits on a keyword.
const MAX_CHARS: usize = 80;
const MAX_WORDS: usize = 10;
/// Google refuses these in a keyword, or reads them as a match type.
const RESERVED: &str = ",!@%^*()={};~`<>?\\|[]\"";

/// What a file lacks.
#[derive(Default)]
pub struct LeftOut {
    /// The terms that cannot be a keyword.
    pub unfit: usize,
    /// The lines for deleted campaigns, which the Editor would put into a namesake or into a new campaign.
    pub removed: usize,
}

/// A line for each campaign in which a term is to be excluded.
pub fn file<'a>(terms: &Terms, verdicts: impl Iterator<Item = (&'a str, Verdict<'a>)>) -> (EditorFile, LeftOut) {
    let (mut file, mut left_out) = (EditorFile::new(&COLUMNS), LeftOut::default());
    for (text, verdict) in verdicts.filter(|(_, verdict)| verdict.action != Action::Review) {
        // Where the term is itself a keyword, that is to be paused instead.
        let mut places = Vec::from_iter(verdict.places.iter().filter(|place| !place.is_keyword));
        left_out.removed += places.iter().filter(|place| terms.removed.contains(&place.campaign)).count();
        places.retain(|place| !terms.removed.contains(&place.campaign));
        if !can_be_keyword(text) {
            left_out.unfit += usize::from(!places.is_empty());
            continue;
        }
        for place in places {
            file.push(&[&terms.campaigns[place.campaign as usize].0.name, text, CRITERION_TYPE]);
        }
    }
    (file, left_out)
}

fn can_be_keyword(text: &str) -> bool {
    (1..=MAX_CHARS).contains(&text.chars().count())
        && text.split_whitespace().count() <= MAX_WORDS
        && !text.starts_with(['+', '-'])
        && !text.contains(|character: char| character.is_control() || RESERVED.contains(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_google_takes_as_a_keyword_is_one() {
        for (text, fits) in [
            ("b&q t-shirts für männer", true),
            (&"é".repeat(80), true),
            (&"é".repeat(81), false),
            ("a b c d e f g h i j", true),
            ("a b c d e f g h i j k", false),
            ("=1+1", false),
            ("-free", false),
            ("[boots]", false),
            ("a\nb", false),
            ("", false),
        ] {
            assert_eq!(can_be_keyword(text), fits, "{text}");
        }
    }
}
