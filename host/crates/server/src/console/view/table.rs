//! Tables. On a phone each row becomes a block, in which every cell shows its own heading.

use maud::{Markup, PreEscaped, html};

/// A table. A heading that starts with `>` is aligned to the right, for a column of numbers.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    if rows.0.is_empty() {
        return html! { p .padded .muted { "None." } };
    }
    let names = Vec::from_iter(headings.iter().map(|heading| heading.strip_prefix('>').unwrap_or(heading)));
    html! {
        div .scroll tabindex="0" {
            table {
                thead { tr { @for (heading, name) in headings.iter().zip(&names) {
                    th .number[heading.starts_with('>')] scope="col" { (name) }
                } } }
                tbody { (with_labels(&rows, &names)) }
            }
        }
    }
}

/// Gives each `td` its column's heading as `data-label`, and leaves alone any table within a cell. The rows' text is
/// escaped already, so each `<` and `>` in them belongs to a tag.
fn with_labels(rows: &Markup, headings: &[&str]) -> Markup {
    let (mut labelled, mut column, mut depth) = (String::new(), 0, 0);
    for piece in rows.0.split_inclusive('>') {
        let tag = piece.rsplit('<').next().unwrap_or_default();
        labelled.push_str(piece);
        match tag.split([' ', '>']).next().unwrap_or_default() {
            "table" => depth += 1,
            "/table" => depth -= 1,
            "tr" if depth == 0 => column = 0,
            "th" if depth == 0 => column += 1,
            "td" if depth == 0 => {
                if let Some(heading) = headings.get(column).filter(|_| !tag.contains(" colspan=\"")) {
                    labelled.pop();
                    labelled.push_str(&format!(" data-label=\"{}\">", html! { (heading) }.0));
                }
                column += 1;
            }
            _ => {}
        }
    }
    PreEscaped(labelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cell_gets_the_heading_of_its_own_column() {
        let rows = html! { @for _ in 0..2 { tr { th { "<td>" } td { table { tr { td {} } } } td .number { "1" } } } };
        let row = "<tr><th>&lt;td&gt;</th><td data-label=\"&quot;B\"><table><tr><td></td></tr></table></td>\
                   <td class=\"number\" data-label=\"C\">1</td></tr>";
        assert_eq!(with_labels(&rows, &["A", "\"B", "C"]).0, row.repeat(2));
    }
}
