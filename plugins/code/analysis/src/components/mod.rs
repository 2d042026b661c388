//! Turns a Vue, Svelte, Astro or MDX file into TypeScript that uses the same names in the same scopes.
//!
//! The scripts come first, as they are written. Then one block holds a statement for each use in the template. A
//! [`PositionMap`] leads back from every copied piece to its place in the file.

mod markup;
mod mdx;
mod output;
mod svelte;
#[cfg(test)]
mod tests;
mod vue;

use std::path::Path;

use oxc_span::SourceType;

pub(crate) use output::{Origin, PositionMap};
pub(crate) use vue::names as vue_names;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Framework {
    Vue,
    Svelte,
    Astro,
    Mdx,
}

impl Framework {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()? {
            "vue" => Self::Vue,
            "svelte" => Self::Svelte,
            "astro" => Self::Astro,
            "mdx" => Self::Mdx,
            _ => return None,
        })
    }

    /// The code for a file's text, the code's dialect, and the way back to the text.
    pub fn translate(self, text: &str) -> (String, SourceType, PositionMap) {
        let asks_for_jsx = || {
            ["tsx", "jsx"]
                .iter()
                .any(|it| text.contains(&format!("lang=\"{it}\"")) || text.contains(&format!("lang='{it}'")))
        };
        let has_jsx = matches!(self, Self::Astro | Self::Mdx) || asks_for_jsx();
        let dialect = SourceType::ts().with_jsx(has_jsx).with_module(true);
        let mut scanner = markup::Scanner::new(self, text, dialect);
        match self {
            Self::Vue | Self::Svelte => scanner.read_markup(),
            Self::Astro => scanner.read_astro(),
            Self::Mdx => scanner.read_mdx(),
        }
        let (code, positions) = scanner.finish();
        (code, dialect, positions)
    }
}
