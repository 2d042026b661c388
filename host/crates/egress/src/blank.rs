//! Platforms echo tokens in errors and paging links. This blanks them before a plugin sees the reply.

use model::{Attach, Code, Failure};
use std::borrow::Cow;
use std::sync::Arc;
use store::Login;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, HeaderValue, header};
use quick_cache::sync::Cache;
use regex::bytes::{NoExpand, Regex, RegexBuilder};

use super::OutboundResponse;
use super::credentials::basic;

/// What replaces a secret. It needs no escaping in a JSON string, a URL or a header.
pub const BLANK: &str = "REDACTED";
/// The shortest secret that is blanked, since blanking a shorter one would damage most data. `connect` refuses somewhat
/// longer secrets too.
const SHORTEST_SECRET: usize = 4;

/// Finds secrets as they stand, in base64, and with their punctuation escaped as URLs, JSON or HTML do it. The
/// default has no secrets to find.
#[derive(Clone, Default)]
pub struct Blanker(Option<Regex>);

/// Marks a reply in which something was blanked.
#[derive(Clone, Copy)]
pub struct Blanked;

/// The blankers of the logins in use, by the secrets that each finds. Making one takes milliseconds.
#[derive(Clone)]
pub struct Blankers(Arc<Cache<Vec<String>, Blanker>>);

impl Default for Blankers {
    fn default() -> Self {
        Self(Arc::new(Cache::new(256)))
    }
}

impl Blankers {
    pub fn of(&self, login: &Login) -> Result<Blanker, Failure> {
        let secrets = Blanker::secrets_of(login);
        self.0.get_or_insert_with(&secrets, || Blanker::new(&secrets))
    }
}

impl Blanker {
    fn secrets_of(login: &Login) -> Vec<String> {
        let blanked = login.secret.iter().filter(|name| !login.unblanked.contains(name));
        let fields = blanked.filter_map(|name| login.fields.get(name).cloned());
        let pairs = login.rules.iter().filter_map(|rule| match &rule.attach {
            Attach::Basic { username, password } => {
                Some(basic(login.fields.get(username)?, login.fields.get(password)?))
            }
            _ => None,
        });
        let kept = login.signed_in.iter().flat_map(|it| it.refresh_token.iter().chain(&it.client.secret)).cloned();
        fields.chain(pairs).chain(kept).chain(login.access_token.iter().map(|token| token.value.clone())).collect()
    }

    fn new(secrets: &[String]) -> Result<Self, Failure> {
        let secrets = secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET);
        let mut forms: Vec<_> = secrets.flat_map(|secret| in_base64(secret).chain([secret.clone()])).collect();
        // The longest come first, so that where one secret is the start of another, all of the longer one is blanked.
        forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        let patterns: Vec<String> = forms.iter().map(|form| form.chars().map(spellings).collect()).collect();
        let regex = (!forms.is_empty()).then(|| RegexBuilder::new(&patterns.join("|")).size_limit(256 << 20).build());
        // The library's error is dropped, since it would quote the pattern and so the secret.
        regex.transpose().map(Self).map_err(|_| Failure::new(Code::Reconnect, "The connection's secrets are too long."))
    }

    pub fn response(&self, response: OutboundResponse) -> Result<OutboundResponse, Failure> {
        let (mut head, body) = response.into_parts();
        if !body.is_empty() {
            check_not_compressed(&head.headers)?;
        }
        head.headers.remove(header::CONTENT_LENGTH);
        for value in head.headers.values_mut() {
            if let Cow::Owned(blanked) = self.bytes(value.as_bytes()) {
                head.extensions.insert(Blanked);
                *value = HeaderValue::try_from(blanked).unwrap_or(HeaderValue::from_static(BLANK));
            }
        }
        let body = match self.bytes(&body) {
            Cow::Owned(blanked) => {
                head.extensions.insert(Blanked);
                blanked.into()
            }
            Cow::Borrowed(_) => body,
        };
        Ok(OutboundResponse::from_parts(head, body))
    }

    pub fn bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.0.as_ref().map_or(text.into(), |regex| regex.replace_all(text, NoExpand(BLANK.as_bytes())))
    }
}

/// Fails for a reply that is still compressed, since no secret could be found in it.
pub fn check_not_compressed(headers: &HeaderMap) -> Result<(), Failure> {
    match headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        true => Err(Failure::new(Code::Network, "The reply is compressed in a way that the host did not ask for.")),
        false => Ok(()),
    }
}

/// The base64 that a secret gives at each of the three offsets, less the digits that its neighbours share.
fn in_base64(secret: &str) -> impl Iterator<Item = String> {
    let forms = [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD].into_iter().flat_map(move |alphabet| {
        (0..3_usize).map(move |offset| {
            let encoded = alphabet.encode([&[0; 2][..offset], secret.as_bytes()].concat());
            encoded[(offset * 4).div_ceil(3)..(offset + secret.len()) * 4 / 3].to_owned()
        })
    });
    // Shorter forms are left out, since they turn up in other data by chance.
    forms.filter(|form| form.len() >= 8)
}

/// A pattern for a character, plain or escaped, once or more.
fn spellings(character: char) -> String {
    if character.is_ascii_alphanumeric() {
        return character.into();
    }
    let (plain, code) = (regex::escape(&character.to_string()), u32::from(character));
    let percent: String = character.to_string().bytes().map(|byte| format!("%(?:25)*{byte:02x}")).collect();
    let json: String = character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let named = match character {
        ' ' => r"|\+",
        '&' => "|&amp;",
        '"' => "|&quot;",
        '<' => "|&lt;",
        '>' => "|&gt;",
        _ => "",
    };
    format!(r"(?:(?i-u:{percent}|{json}|&#x0*{code:x};|&#0*{code};){named}|\\*{plain})")
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    use super::*;

    fn blanked(secret: &str, text: &str) -> String {
        String::from_utf8(Blanker::new(&[secret.to_owned()]).unwrap().bytes(text.as_bytes()).into_owned()).unwrap()
    }

    #[test]
    fn a_secret_is_blanked_however_it_is_escaped() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..15 {
            let middle: String =
                (0..10).map(|_| random.choice("aZ09/+=&|.-_ \"é".chars().collect::<Vec<_>>()).unwrap()).collect();
            let secret = format!("s{middle}t");
            let url = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
            let json = serde_json::to_string(&secret).unwrap();
            let json = &json[1..json.len() - 1];
            let form = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            let forms = [
                secret.clone(),
                url.replace('%', "%25"),
                url.replace("%2F", "%2f"),
                form,
                json.replace('/', r"\/").replace('=', r"\u003d"),
                secret.replace('&', "&amp;").replace('/', "&#x2F;"),
            ];
            assert_eq!(blanked(&secret, &forms.join(" ; ")), ["REDACTED"; 6].join(" ; "), "{secret}");
        }
    }

    #[test]
    fn base64_is_blanked_at_any_offset_and_other_text_is_kept() {
        for before in ["", "u:", "usr:"] {
            let text = blanked("0123456789abcdef", &BASE64_STANDARD.encode(format!("{before}0123456789abcdef!")));
            assert!(text.contains("REDACTED") && text.len() <= 18, "{text}");
        }
        assert_eq!(blanked("0123456789abcdef", "0123456789abcdeX"), "0123456789abcdeX");
    }
}
