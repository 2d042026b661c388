//! Puts the changes to a large plugin into a screenful.

use std::collections::BTreeMap;

/// How many groups of each sort are shown, and how many names in each.
const GROUPS_SHOWN: usize = 25;
const NAMES_SHOWN: usize = 4;

/// Entries' names, by what they have in common.
pub type Groups = BTreeMap<String, Vec<String>>;

/// What was added and removed, each by its first label, and what was changed, by the part that changed.
#[derive(Debug, Default)]
pub struct Summary {
    pub added: Groups,
    pub removed: Groups,
    pub changed: Groups,
    pub changed_count: usize,
}

impl Summary {
    /// A line of totals, then one for each group, the largest first.
    pub fn lines(&self) -> Vec<String> {
        let [added, removed] = [&self.added, &self.removed].map(|groups| groups.values().map(Vec::len).sum::<usize>());
        let mut lines = vec![format!("{added} added, {removed} removed, {} changed", self.changed_count)];
        for (sign, groups) in [('+', &self.added), ('-', &self.removed), ('~', &self.changed)] {
            let mut groups = Vec::from_iter(groups);
            groups.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
            for (common, names) in groups.iter().take(GROUPS_SHOWN) {
                let shown = names[..names.len().min(NAMES_SHOWN)].join(", ");
                lines.push(format!("{sign} {common}: {shown}{}", and_more(names.len(), NAMES_SHOWN)));
            }
            lines.extend(
                (groups.len() > GROUPS_SHOWN).then(|| format!("{sign}{} groups", and_more(groups.len(), GROUPS_SHOWN))),
            );
        }
        lines
    }
}

fn and_more(count: usize, shown: usize) -> String {
    if count > shown { format!(" and {} more", count - shown) } else { String::new() }
}
