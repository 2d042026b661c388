//! Which HTTP requests a permission is for: their methods, their origin and their path.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::Url;
use wildmatch::WildMatchPattern;

use crate::OriginPattern;

const SAFE_METHODS: [&str; 4] = ["GET", "HEAD", "OPTIONS", "QUERY"];
const ANY_REST: &str = "**";
/// What would be read as something else in a pattern's text.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'/').add(b'\\').add(b'?').add(b'#');

/// Such as `GET,HEAD https://api.example.com/v1/repos/*/issues/**`. Without methods it is for any method, and without a
/// path for any path. In the path, `*` is any text within one segment, and a last `**` is any further segments, or none.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequestPattern {
    /// Empty for any.
    methods: Vec<String>,
    origin: OriginPattern,
    path: PathPattern,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct PathPattern {
    /// Decoded.
    segments: Vec<String>,
    open_ended: bool,
}

impl RequestPattern {
    /// The two ways in which a server may read a request: by its segments as written, and by the path that is left once
    /// everything is decoded and resolved. A permission must cover both, so that no encoding leads out of a granted path.
    pub fn readings_of(method: &str, url: &Url) -> [Self; 2] {
        [segments_of(url.path()), resolved_segments(url.path())].map(|segments| Self {
            methods: vec![method.to_ascii_uppercase()],
            origin: OriginPattern::of(url),
            path: PathPattern { segments, open_ended: false },
        })
    }

    pub fn origin(&self) -> &OriginPattern {
        &self.origin
    }

    /// Whether all that `other` matches, this does too.
    pub fn covers(&self, other: &Self) -> bool {
        let has_methods = self.methods.is_empty()
            || !other.methods.is_empty() && other.methods.iter().all(|method| self.methods.contains(method));
        has_methods && self.origin.covers(&other.origin) && self.path.covers(&other.path)
    }

    /// The requests that both match, where of each part one covers the other.
    pub fn overlap(&self, other: &Self) -> Option<Self> {
        let methods = match (self.methods.is_empty(), other.methods.is_empty()) {
            (true, _) => other.methods.clone(),
            (_, true) => self.methods.clone(),
            _ => Some(Vec::from_iter(self.methods.iter().filter(|method| other.methods.contains(method)).cloned()))
                .filter(|common| !common.is_empty())?,
        };
        let origin = narrower(&self.origin, &other.origin, OriginPattern::covers)?;
        Some(Self { methods, origin, path: narrower(&self.path, &other.path, PathPattern::covers)? })
    }

    /// Keeps a pattern for any method to the safe ones. One that names its methods, as for a token's URL, stays.
    pub fn for_reading(mut self) -> Self {
        if self.methods.is_empty() {
            self.methods = SAFE_METHODS.map(str::to_owned).into();
        }
        self
    }

    /// A phrase that follows "The plugin may".
    pub(super) fn phrase(&self) -> String {
        let methods = if self.methods.is_empty() { String::new() } else { format!("{} ", self.methods.join(", ")) };
        format!("send {methods}requests to {}{}", self.origin, self.path)
    }
}

fn narrower<T: Clone>(one: &T, other: &T, covers: fn(&T, &T) -> bool) -> Option<T> {
    [(one, other), (other, one)]
        .into_iter()
        .find(|(wide, narrow)| covers(wide, narrow))
        .map(|(_, narrow)| narrow.clone())
}

impl PathPattern {
    const ANY: Self = Self { segments: Vec::new(), open_ended: true };

    fn covers(&self, other: &Self) -> bool {
        let length_fits = match self.open_ended {
            true => other.segments.len() >= self.segments.len(),
            false => other.segments.len() == self.segments.len() && !other.open_ended,
        };
        let fits = |(glob, segment): (&String, &String)| WildMatchPattern::<'*', '\0'>::new(glob).matches(segment);
        length_fits && self.segments.iter().zip(&other.segments).all(fits)
    }
}

/// A path's decoded segments. Empty ones are left out, so a doubled or last `/` changes nothing.
fn segments_of(path: &str) -> Vec<String> {
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect()
}

/// The segments as the most lenient server reads them. It decodes up to three times, takes `\` for `/`, drops what
/// follows a `;`, and follows `..`.
fn resolved_segments(path: &str) -> Vec<String> {
    let decoded = (0..3).fold(path.to_owned(), |path, _| percent_decode_str(&path).decode_utf8_lossy().into_owned());
    let mut resolved = Vec::new();
    for segment in decoded.split(['/', '\\']) {
        match segment.split(';').next().unwrap_or_default() {
            ".." => _ = resolved.pop(),
            "" | "." => {}
            _ => resolved.push(segment.to_owned()),
        }
    }
    resolved
}

impl From<OriginPattern> for RequestPattern {
    fn from(origin: OriginPattern) -> Self {
        Self { methods: Vec::new(), origin, path: PathPattern::ANY }
    }
}

impl FromStr for RequestPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let (methods, address) = text.rsplit_once(char::is_whitespace).unwrap_or(("", text));
        let methods = methods.split([',', ' ', '\t']).filter(|method| !method.is_empty());
        let methods = Vec::from_iter(methods.map(str::to_ascii_uppercase));
        let host_start = address.find("://").map_or(0, |at| at + 3);
        let (origin, path) =
            address.split_at(address[host_start..].find('/').map_or(address.len(), |at| host_start + at));

        let mut segments = segments_of(path);
        let open_ended = segments.is_empty() || segments.pop_if(|last| last == ANY_REST).is_some();
        let is_method = |method: &String| method.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-');
        let is_segment = |segment: &String| !segment.contains(ANY_REST) && ![".", ".."].contains(&segment.as_str());
        ensure!(
            methods.iter().all(is_method) && segments.iter().all(is_segment) && !path.contains(['?', '#']),
            "{text:?} names no requests: write it as https://api.example.com or GET,POST https://api.example.com/v1/**, \
             with `**` only at the end, and no query"
        );
        let origin = origin.parse().with_context(|| format!("{text:?} names no requests"))?;
        Ok(Self { methods, origin, path: PathPattern { segments, open_ended } })
    }
}

impl fmt::Display for RequestPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.methods.is_empty() {
            write!(formatter, "{} ", self.methods.join(","))?;
        }
        write!(formatter, "{}{}", self.origin, self.path)
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segments.iter().try_for_each(|segment| write!(formatter, "/{}", utf8_percent_encode(segment, ESCAPED)))?;
        match self.open_ended && !self.segments.is_empty() {
            true => write!(formatter, "/{ANY_REST}"),
            false => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> RequestPattern {
        text.parse().unwrap()
    }

    fn allows(text: &str, request: &str) -> bool {
        let (method, path) = request.split_once(' ').unwrap();
        let readings = RequestPattern::readings_of(method, &format!("https://a.example{path}").parse().unwrap());
        readings.iter().all(|reading| pattern(text).covers(reading))
    }

    #[test]
    fn a_request_must_fit_the_methods_and_the_path_however_it_is_read() {
        for (text, request, is_allowed) in [
            ("a.example", "DELETE /x/..%2F..", true),
            ("https://a.example/", "POST /x", true),
            ("get, head a.example", "HEAD /x", true),
            ("GET,HEAD a.example", "POST /x", false),
            ("a.example/v1/**", "GET /v1", true),
            ("a.example/v1/**", "GET /v1/group%2Fproject/issues", true),
            ("a.example/v1/**", "GET /v10", false),
            ("a.example/v1/**", "GET /V1", false),
            ("a.example/v1/**", "GET /v1/../admin", false),
            ("a.example/v1/**", "GET /v1/%2e%2e/admin", false),
            ("a.example/v1/**", "GET /v1/..%2Fadmin", false),
            ("a.example/v1/**", "GET /v1/..%5Cadmin", false),
            ("a.example/v1/**", "GET /v1/%252e%252e%252fadmin", false),
            ("a.example/v1/**", "GET /v1/..;x/admin", false),
            ("a.example/v1/**", "GET /v1%2Fx", false),
            ("a.example/repos/*/issues", "GET /repos/a%20b/issues/?state=open", true),
            ("a.example/repos/*/issues", "GET /%72epos/a/issues", true),
            ("a.example/repos/*/issues", "GET /repos/a/b/issues", false),
            ("a.example/repos/*/issues", "GET /repos/a%2Fhooks%2F1/issues", false),
            ("a.example/repos/*/issues", "GET /repos//issues", false),
            ("a.example/*.json", "GET /a.json", true),
        ] {
            assert_eq!(allows(text, request), is_allowed, "{text}: {request}");
        }
    }

    #[test]
    fn no_spelling_of_a_path_leads_out_of_a_granted_one() {
        let mut random = fastrand::Rng::with_seed(19);
        let (ups, slashes) = (["..", "%2e%2e", ".%2E", "..;a", "%252e."], ["/", "%2f", "%5C", "%252F", "//"]);
        for _ in 0..2000 {
            let (mut path, mut depth) = ("/open/a".to_owned(), 2);
            while depth > 0 {
                let goes_up = random.u8(..4) > 0;
                path += random.choice(slashes).unwrap();
                path += if goes_up { random.choice(ups).unwrap() } else { "b" };
                depth += if goes_up { -1 } else { 1 };
            }
            let url: Url = format!("https://a.example{path}/closed").parse().unwrap();
            // What is sent is the parsed URL, whose plain `..` are already followed.
            let sent = resolved_segments(url.path());
            assert!(sent[0] == "open" || !allows("a.example/open/**", &format!("GET {path}/closed")), "{path}");
        }
    }

    #[test]
    fn a_pattern_reads_back_as_it_is_written_and_a_wrong_one_is_refused() {
        for text in ["https://a.example", "GET,POST http://*.a.example:81/a%20b/*/**", "PUT https://a.example/a%2Fb"] {
            assert_eq!(pattern(text).to_string(), text);
        }
        for text in
            ["a.example/**/x", "a.example/x?y=1", "a.example/../x", "G3T a.example", "GET /x", "a.example b.example"]
        {
            assert!(text.parse::<RequestPattern>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_overlap_has_the_narrower_of_each_part() {
        for (one, other, common) in [
            ("GET,PUT *.a.example", "x.a.example/v1/**", Some("GET,PUT x.a.example/v1/**")),
            ("GET,PUT a.example/v1/*", "PUT,POST a.example/v1/x", Some("PUT a.example/v1/x")),
            ("GET a.example", "PUT a.example", None),
            ("a.example/v1/**", "a.example/v2/**", None),
        ] {
            assert_eq!(pattern(one).overlap(&pattern(other)), common.map(pattern), "{one}");
        }
    }
}
