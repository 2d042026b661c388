//! MDX: Markdown with `import` and `export` paragraphs, tags and braces. Code in fences and backticks is only text.

use super::markup::Scanner;
use super::output::Piece;

/// How many blank lines one `export` may hold.
const MAX_PARAGRAPHS: usize = 50;

impl Scanner<'_> {
    pub(super) fn read_mdx(&mut self) {
        let front_matter = self.front_matter().map_or("", |range| self.slice(&range));
        // Astro wraps the page in the component that `layout` names.
        if let Some(layout) = front_matter.lines().find_map(|line| line.strip_prefix("layout:")) {
            let path = Piece::Copied(self.range_of(layout.trim().trim_matches(['"', '\''])));
            self.out.try_write(&[Piece::Added("import(\""), path, Piece::Added("\");")], "");
        }
        while !self.rest().is_empty() {
            let line = self.rest().split_inclusive('\n').next().unwrap_or_default();
            if let Some(fence) = fence_of(line) {
                self.position += line.len();
                self.skip_fenced(fence);
            } else if ["import ", "import{", "export "].iter().any(|start| line.starts_with(start)) {
                self.read_statements();
            } else {
                self.read_line();
            }
        }
    }

    fn skip_fenced(&mut self, fence: &str) {
        for line in self.rest().split_inclusive('\n') {
            self.position += line.len();
            if fence_of(line).is_some_and(|it| it.starts_with(fence) && line.trim_end().ends_with(it)) {
                return;
            }
        }
    }

    /// Reads statements up to the first blank line at which they are whole. Text that never parses is prose that
    /// happens to start with the keyword.
    fn read_statements(&mut self) {
        let blank_lines = self.rest().split_inclusive('\n').filter(|line| line.trim().is_empty());
        let ends = blank_lines.map(|line| self.range_of(line).start).chain([self.text.len()]);
        let ends = Vec::from_iter(ends.take(MAX_PARAGRAPHS));
        let whole = ends.iter().copied().find(|&end| self.out.parses(&self.text[self.position..end]));
        let statements = self.position..whole.unwrap_or(ends[0]);
        self.position = statements.end;
        if whole.is_some() { self.out.script(statements) } else { self.out.guess(statements) }
    }

    /// Reads to the end of the line, or of the last line of a tag or an expression that starts on it.
    fn read_line(&mut self) {
        while let Some(offset) = self.rest().find(['<', '{', '`', '\\', '\n']) {
            self.position += offset;
            let rest = self.rest();
            match rest.as_bytes()[0] {
                b'\n' => return self.position += 1,
                b'\\' => self.position += 1 + usize::from(rest[1..].starts_with(|it: char| it.is_ascii_punctuation())),
                b'`' => {
                    let (ticks, after) = rest.split_at(rest.len() - rest.trim_start_matches('`').len());
                    let mut paragraph = after.split_inclusive('\n').take_while(|line| !line.trim().is_empty());
                    let end = paragraph.find_map(|line| Some(self.range_of(line).start + line.find(ticks)?));
                    self.position = end.unwrap_or(self.position) + ticks.len();
                }
                _ => self.read_tag_or_braces(),
            }
        }
        self.position = self.text.len();
    }
}

/// The run of three or more backticks or tildes that makes a line a fence.
fn fence_of(line: &str) -> Option<&str> {
    let line = line.trim_start_matches([' ', '\t', '>']);
    let mark = line.chars().next().filter(|it| matches!(it, '`' | '~'))?;
    let (fence, after) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && (mark == '~' || !after.contains('`'))).then_some(fence)
}
