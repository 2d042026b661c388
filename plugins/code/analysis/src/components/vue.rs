//! Vue's template syntax: `{{ }}`, directives, tags in kebab case, and `v-bind()` in styles.

use std::ops::Range;

use super::markup::{Attribute, Scanner, Tag};
use super::output::Piece;

/// The tags of HTML and SVG that are one lower-case word, and Vue's own. Vue never takes one for a component.
const NATIVE_TAGS: &str = "a abbr address animate area article aside audio b base bdi bdo blockquote body br button \
    canvas caption circle cite code col colgroup component data datalist dd defs del desc details dfn dialog div dl dt \
    ellipse em embed fieldset figcaption figure filter footer form g h1 h2 h3 h4 h5 h6 head header hgroup hr html i \
    iframe image img input ins kbd label legend li line link main map mark marker mask math menu meta meter nav \
    noscript object ol optgroup option output p path pattern picture polygon polyline pre progress q rect rp rt ruby s \
    samp script search section select set slot small source span stop strong style sub summary sup svg switch symbol \
    table tbody td template text textarea tfoot th thead time title tr track tspan u ul use var video view wbr";
const BUILT_IN_DIRECTIVES: [&str; 15] = [
    "bind", "cloak", "else", "else-if", "for", "html", "if", "memo", "model", "on", "once", "pre", "show", "slot",
    "text",
];

/// The variables that Vue tries for a tag or a directive: `my-card` is `myCard` or `MyCard`.
pub(crate) fn names(written: &str) -> Vec<String> {
    let capitalized = |word: &str| {
        let mut letters = word.chars();
        String::from_iter(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters))
    };
    let (first, rest) = written.split_once('-').unwrap_or((written, ""));
    let rest = String::from_iter(rest.split('-').map(capitalized));
    let mut names = vec![format!("{first}{rest}"), capitalized(first) + &rest];
    names.dedup();
    names
}

impl Scanner<'_> {
    pub(super) fn read_vue_interpolation(&mut self) {
        self.position += "{{".len();
        if self.rest().contains("}}") {
            let inner = self.skip_past("}}");
            self.out.expression(inner);
        }
    }

    pub(super) fn vue_tag_name(&mut self, range: Range<usize>) {
        let written = self.slice(&range);
        if NATIVE_TAGS.split(' ').any(|tag| tag == written) {
            return;
        }
        let names = names(written);
        // Nuxt loads `Card` on demand for `<LazyCard>`.
        let eager =
            names.last().and_then(|name| name.strip_prefix("Lazy")).filter(|it| it.starts_with(char::is_uppercase));
        for name in names.iter().map(String::as_str).chain(eager) {
            self.out.name(name, range.clone(), true);
        }
    }

    pub(super) fn vue_element(&mut self, tag: &Tag) {
        if self.open.len() == 1 && self.attribute(tag, "lang").is_some_and(|it| self.slice(&it) != "html") {
            let body = self.skip_past("</template>");
            self.out.guess(body);
            return self.close("template");
        }
        // A loop's variables are visible in the element's other attributes, except `v-if`. A slot's are not.
        let order = |attribute: &&Attribute| match self.slice(&attribute.name) {
            "v-if" | "v-else-if" => 0,
            "v-for" => 1,
            name if is_slot(name) => 3,
            _ => 2,
        };
        let mut attributes = Vec::from_iter(&tag.attributes);
        attributes.sort_by_key(order);
        attributes.into_iter().for_each(|attribute| self.vue_attribute(attribute));
    }

    fn vue_attribute(&mut self, attribute: &Attribute) {
        let name = self.slice(&attribute.name);
        if let (Some(value), "ref") = (&attribute.value, name) {
            return self.out.name(self.slice(value), value.clone(), false);
        } else if !name.starts_with([':', '@', '#', '.']) && !name.starts_with("v-") && !is_slot(name) {
            return;
        }
        if let Some((argument, _)) = name.split_once('[').and_then(|(_, rest)| rest.rsplit_once(']')) {
            self.out.expression(self.range_of(argument));
        }
        let directive = name.split([':', '.']).next().unwrap_or_default();
        if directive.strip_prefix("v-").is_some_and(|it| !BUILT_IN_DIRECTIVES.contains(&it)) {
            self.out.name(&names(directive)[0], self.range_of(directive), false);
        }
        let Some(value) = attribute.value.clone() else {
            // `:user-id` alone stands for `:user-id="userId"`.
            if let Some(bound) =
                name.strip_prefix(':').or(name.strip_prefix("v-bind:")).and_then(|it| it.split('.').next())
            {
                self.out.name(&names(bound)[0], self.range_of(bound), false);
            }
            return;
        };
        let statements = [Piece::Added("{"), Piece::Copied(value.clone()), Piece::Added("\n}")];
        if name == "v-for"
            && let Some((variables, list)) = split_loop(self.slice(&value))
        {
            self.start_loop(list, variables);
        } else if is_slot(name) {
            self.start_parameters(value);
        } else if !self.out.try_expression(value.clone()) && !self.out.try_write(&statements, "") {
            self.out.guess(value);
        }
    }

    pub(super) fn vue_style(&mut self, body: Range<usize>) {
        for call in self.slice(&body).split("v-bind(").skip(1) {
            let inner = match call.trim_start().split_at_checked(1) {
                Some((quote @ ("'" | "\""), rest)) => rest.split(quote).next(),
                _ => call.split(')').next(),
            };
            self.out.expression(self.range_of(inner.unwrap_or(call)));
        }
    }
}

fn is_slot(attribute: &str) -> bool {
    attribute.starts_with('#') || attribute.starts_with("v-slot") || attribute == "slot-scope"
}

/// Splits `(item, index) in list` into `item, index` and `list`.
fn split_loop(value: &str) -> Option<(&str, &str)> {
    let stands_alone = |&at: &usize| {
        value[..at].ends_with(|it: char| it.is_whitespace() || it == ')')
            && value[at + 2..].starts_with(char::is_whitespace)
    };
    let at =
        ["in", "of"].iter().filter_map(|word| value.match_indices(word).map(|(at, _)| at).find(stands_alone)).min()?;
    let variables = value[..at].trim();
    Some((variables.strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(variables), &value[at + 2..]))
}
