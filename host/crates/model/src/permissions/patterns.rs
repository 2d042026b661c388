//! The patterns that permissions are written in.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use url::Url;
use wildmatch::WildMatchPattern;

/// Makes a type cross JSON and TOML as its text.
macro_rules! written_as_text {
    ($($name:ty),*) => {$(
        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}
written_as_text!(OriginPattern, crate::RequestPattern, CommandPattern, AddressRange, crate::UriTemplate);

/// `https://api.example.com`, `https://*.example.com` for its subdomains, or `https://*` for any host and port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OriginPattern {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl OriginPattern {
    /// The pattern that matches only this URL's origin.
    pub fn of(url: &Url) -> Self {
        Self { scheme: url.scheme().to_owned(), host: url.host_str().unwrap_or_default().to_owned(), port: url.port() }
    }

    pub fn matches(&self, url: &Url) -> bool {
        self.covers(&Self::of(url))
    }

    /// Whether all that `other` matches, this does too.
    pub fn covers(&self, other: &Self) -> bool {
        let host_matches = match self.host.strip_prefix('*') {
            Some(suffix) => other.host.len() > suffix.len() && other.host.ends_with(suffix),
            None => self.host == other.host,
        };
        self.scheme == other.scheme && host_matches && (self.port == other.port || self.host == "*")
    }
}

impl FromStr for OriginPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let wrong = || format!("{text:?} is no origin: write it as https://api.example.com or https://*.example.com");
        let with_scheme = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
        let url = Url::parse(&with_scheme).with_context(wrong)?;
        let host = url.host_str().with_context(wrong)?;
        let is_origin = url.as_str() == format!("{}/", url.origin().ascii_serialization());
        let wildcard_leads = host == "*" && url.port().is_none() || !host.trim_start_matches("*.").contains('*');
        ensure!(is_origin && wildcard_leads && ["http", "https"].contains(&url.scheme()), wrong());
        Ok(Self::of(&url))
    }
}

impl fmt::Display for OriginPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.scheme, self.host)?;
        self.port.iter().try_for_each(|port| write!(formatter, ":{port}"))
    }
}

/// Words, in which `*` is any text. The word `<name>` is one plain name, which cannot be an option or a path. A last
/// word `...` is any further words, or none.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommandPattern {
    words: Vec<String>,
    open_ended: bool,
}

impl CommandPattern {
    const NAME: &str = "<name>";

    /// Whether all that `other` matches, this does too.
    pub fn covers(&self, other: &Self) -> bool {
        let is_name = |word: &str| {
            let is_first = |character: char| character.is_alphanumeric() || "_@".contains(character);
            word.starts_with(is_first)
                && word.chars().all(|character| is_first(character) || ":.+-".contains(character))
        };
        let fits = |(pattern, word): (&String, &String)| match pattern.as_str() {
            Self::NAME => word == Self::NAME || is_name(word),
            _ => WildMatchPattern::<'*', '\0'>::new(pattern).matches(word),
        };
        let length_fits = match self.open_ended {
            true => other.words.len() >= self.words.len(),
            false => other.words.len() == self.words.len() && !other.open_ended,
        };
        length_fits && self.words.iter().zip(&other.words).all(fits)
    }

    /// The pattern of one command.
    pub fn exactly(command: &[String]) -> Self {
        Self { words: command.to_vec(), open_ended: false }
    }
}

impl FromStr for CommandPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let words = shlex::split(text).filter(|words| !words.is_empty());
        let mut words =
            words.with_context(|| format!("{text:?} is no command pattern: write it as `npm run <name> -- ...`"))?;
        let open_ended = words.pop_if(|last| last == "...").is_some();
        Ok(Self { words, open_ended })
    }
}

impl fmt::Display for CommandPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |character: char| character.is_alphanumeric() || "*-_./:=@,+".contains(character);
        let quoted = |word: &String| match word == Self::NAME || !word.is_empty() && word.chars().all(is_plain) {
            true => word.clone(),
            false => format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"")),
        };
        let words: Vec<_> = self.words.iter().map(quoted).chain(self.open_ended.then(|| "...".to_owned())).collect();
        formatter.write_str(&words.join(" "))
    }
}

/// One IP address, or a CIDR range.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct AddressRange(IpNet);

impl AddressRange {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.contains(&address.to_canonical())
    }

    pub(super) fn covers(&self, other: &Self) -> bool {
        self.contains(other.0.network()) && self.contains(other.0.broadcast())
    }
}

impl From<IpAddr> for AddressRange {
    fn from(address: IpAddr) -> Self {
        Self(address.into())
    }
}

impl FromStr for AddressRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let range = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        range.map(Self).ok().with_context(|| format!("{text:?} is no address: write it as 10.0.0.7 or 10.0.0.0/24"))
    }
}

impl fmt::Display for AddressRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.prefix_len() == self.0.max_prefix_len() {
            true => self.0.addr().fmt(formatter),
            false => self.0.fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(pattern: &str, url: &str) -> bool {
        pattern.parse::<OriginPattern>().unwrap().matches(&url.parse().unwrap())
    }

    #[test]
    fn an_origin_matches_by_scheme_host_and_port() {
        assert!(allows(" API.example.com ", "https://api.example.com:443/path"));
        assert!(allows("https://*.example.com/", "https://a.b.example.com"));
        assert!(allows("https://*", "https://a.example:8443"));
        for url in ["http://a.example.com", "https://a.example.com:444", "https://example.com", "https://aexample.com"]
        {
            assert!(!allows("https://*.example.com", url), "{url}");
        }
    }

    #[test]
    fn what_is_not_an_origin_is_refused() {
        for text in ["", "https://a.example/v1", "ftp://a.example", "https://a*.example", "https://u@a.example", "*:1"]
        {
            assert!(text.parse::<OriginPattern>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_wildcard_matches_only_at_a_label_boundary() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let parts = ["a", "b", ".", "a.b", "-"];
            let host: String = (0..random.usize(1..6)).map(|_| random.choice(parts).unwrap()).collect();
            let Ok(url) = Url::parse(&format!("https://{host}/")) else { continue };
            let labels: Vec<_> = host.split('.').collect();
            let is_subdomain = labels.ends_with(&["a", "b"]) && labels.len() > 2 && host != ".a.b";
            assert_eq!(allows("*.a.b", url.as_str()), is_subdomain, "{host}");
        }
    }

    #[test]
    fn a_command_matches_word_by_word() {
        let matches = |pattern: &str, command: &str| {
            pattern.parse::<CommandPattern>().unwrap().covers(&CommandPattern::exactly(&shlex::split(command).unwrap()))
        };
        assert!(matches("npm run * ...", "npm run build") && matches("npm run * ...", "npm run build -- --x"));
        assert!(matches("npm run test:*", "npm run test:unit") && matches("...", "anything at all"));
        assert!(!matches("npm run *", "npm run a b") && !matches("npm run * ...", "npm run"));
        assert!(!matches("npm ...", "./npm run") && !matches("npm t?st", "npm test"));
        for name in ["build", "test:unit", "@scope", "_a-1.2+x"] {
            assert!(matches("npm run <name>", &format!("npm run {name}")), "{name}");
        }
        for other in ["--prefix=..", "-w", "../a.ts", "a/b", ".", "''", "'a b'"] {
            assert!(!matches("npm run <name>", &format!("npm run {other}")), "{other}");
        }
    }

    #[test]
    fn a_command_pattern_covers_only_narrower_ones() {
        let covers =
            |wide: &str, narrow: &str| wide.parse::<CommandPattern>().unwrap().covers(&narrow.parse().unwrap());
        for (wide, narrow) in [("a * ...", "a <name> -- ..."), ("a ...", "a"), ("a *", "a b*"), ("a <name>", "a b")] {
            assert!(covers(wide, narrow) && !covers(narrow, wide) && covers(narrow, narrow), "{wide} {narrow}");
        }
    }

    #[test]
    fn a_command_written_as_a_pattern_reads_back_the_same() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let mut word = || (0..random.usize(0..5)).map(|_| random.choice(*b"a '\"\\#$;").unwrap() as char).collect();
            let pattern = CommandPattern::exactly(&[word(), word()]);
            assert_eq!(pattern.to_string().parse::<CommandPattern>().unwrap(), pattern);
        }
    }
}
