//! Finds campaigns by what people type: for a report's `campaign` filter, and for a connection's groups.

use std::collections::{BTreeMap, BTreeSet};

use mortise_sdk::{Error, Result};

/// How many campaigns an error suggests.
const MAX_SUGGESTIONS: usize = 20;

/// A campaign as the rows name it. The id is empty if the adapter gives none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CampaignKey {
    pub name: String,
    pub id: String,
}

/// The campaigns that a report is about. The texts are in the form that [`normalised`] gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Selection {
    All,
    /// Those with exactly this name or id.
    Exactly(String),
    /// Those whose name holds this text.
    Containing(String),
}

/// The groups that a connection names, such as brand and prospecting. Campaigns are compared only within one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CampaignGroups(BTreeMap<String, Vec<String>>);

impl CampaignKey {
    pub fn parts(&self) -> (&str, &str) {
        (&self.id, &self.name)
    }
}

impl Selection {
    /// Reads the filter against the campaigns that there are. A whole name or an id wins over a part of a name, or
    /// nobody could ask for "Sale" without "Sale 2".
    pub fn resolve(filter: &str, campaigns: &BTreeSet<CampaignKey>) -> Result<Self> {
        let finds_any = |selection: &Self| campaigns.iter().any(|campaign| selection.has(campaign.parts()));
        let found = [Self::Exactly, Self::Containing].map(|kind| kind(normalised(filter))).into_iter().find(finds_any);
        found.ok_or_else(|| {
            let names = BTreeSet::from_iter(campaigns.iter().map(|campaign| &campaign.name).filter(|n| !n.is_empty()));
            let advice = match names.len() {
                0 => "This report has no campaigns on these dates.".to_owned(),
                count => {
                    let some = Vec::from_iter(names.into_iter().take(MAX_SUGGESTIONS));
                    format!("Give a name, a part of one, or an id. These dates have {count}, such as {some:?}.")
                }
            };
            Error::not_found(format!("No campaign matches {filter:?}. {advice}"))
        })
    }

    pub fn has(&self, (id, name): (&str, &str)) -> bool {
        match self {
            Self::All => true,
            Self::Exactly(text) => normalised(id) == *text || normalised(name) == *text,
            Self::Containing(text) => holds(&normalised(name), text),
        }
    }
}

impl CampaignGroups {
    /// From each group's name, and the parts of names or the ids that put a campaign in it.
    pub fn new(groups: BTreeMap<String, Vec<String>>) -> Self {
        let tidy = |texts: Vec<String>| texts.iter().map(|text| normalised(text)).filter(|t| !t.is_empty()).collect();
        Self(groups.into_iter().map(|(group, texts)| (group, tidy(texts))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// A campaign's group. Its id decides first, and then the longest text that its name holds.
    /// The campaigns for which this is `None` form one more group.
    pub fn of(&self, (id, name): (&str, &str)) -> Option<&str> {
        let (id, name) = (normalised(id), normalised(name));
        let rules = self.0.iter().flat_map(|(group, texts)| texts.iter().map(move |text| (group, text)));
        let matching = rules.filter(|(_, text)| **text == id || holds(&name, text));
        matching.max_by_key(|(_, text)| (**text == id, text.len())).map(|(group, _)| group.as_str())
    }
}

/// The text in lower case, with single spaces between its words and none around them.
pub(crate) fn normalised(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase()
}

/// Whether `name` holds `text`, other than after "non": "Non-Brand" is the usual name for the opposite of "Brand".
fn holds(name: &str, text: &str) -> bool {
    let is_negated = |before: &str| {
        let rest = before.trim_end_matches([' ', '-', '_']).strip_suffix("non");
        rest.is_some_and(|rest| !rest.ends_with(char::is_alphabetic))
    };
    name.match_indices(text).any(|(at, _)| !is_negated(&name[..at]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn campaigns() -> BTreeSet<CampaignKey> {
        let names = ["Sale", "Sale 2", "Search - Brand", "Search - Non-Brand", "US_nonbrand", "Canon brand", "ÉTÉ"];
        (11..).zip(names).map(|(id, name)| CampaignKey { id: format!("{id}"), name: name.into() }).collect()
    }

    #[test]
    fn a_filter_takes_a_whole_name_or_an_id_before_a_part_of_a_name() {
        for (filter, expected) in [
            ("sale", &["Sale"][..]),
            ("  SALE   2 ", &["Sale 2"]),
            ("sal", &["Sale", "Sale 2"]),
            ("12", &["Sale 2"]),
            ("brand", &["Canon brand", "Search - Brand"]),
            ("non-brand", &["Search - Non-Brand"]),
            ("été", &["ÉTÉ"]),
        ] {
            let selection = Selection::resolve(filter, &campaigns()).unwrap();
            let found = campaigns().into_iter().filter(|campaign| selection.has(campaign.parts()));
            assert_eq!(Vec::from_iter(found.map(|campaign| campaign.name)), expected, "{filter}");
        }
    }

    #[test]
    fn a_filter_that_matches_nothing_names_what_there_is() {
        let error = Selection::resolve("%' OR 1=1", &campaigns()).unwrap_err();
        assert!(error.code() == "not_found" && error.message().contains("Sale 2"), "{error}");
    }

    #[test]
    fn an_id_and_then_the_longest_text_decides_the_group() {
        let rules = [("brand", vec![" Brand "]), ("search", vec!["search - non", "11"]), ("sales", vec!["sale"])];
        let rules = rules.map(|(group, texts)| (group.to_owned(), texts.into_iter().map(str::to_owned).collect()));
        let groups = CampaignGroups::new(rules.into());
        for (campaign, expected) in [
            (("1", "Search - BRAND"), Some("brand")),
            (("1", "Search - Non-Brand"), Some("search")),
            (("1", "Non brand"), None),
            (("11", "Sale"), Some("search")),
            (("", "Sale brand"), Some("brand")),
        ] {
            assert_eq!(groups.of(campaign), expected, "{campaign:?}");
        }
    }
}
