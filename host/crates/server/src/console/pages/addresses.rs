//! The console's own addresses, for sending a browser back to a page.

use http::header::REFERER;
use http::{HeaderMap, Uri};

/// The longest address that a browser is sent back to. It must fit in the cookie of a sign-in at the identity provider.
const MAX_ADDRESS: usize = 1024;

/// Gives the text if it is a path on this console, with or without a query. A browser would take `//host` and `/\host`
/// for another site, and drops tabs and line breaks first.
pub fn local(text: &str) -> Option<&str> {
    let is_plain = text.len() <= MAX_ADDRESS && text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    (is_plain && text.starts_with('/') && !text.starts_with("//")).then_some(text)
}

/// The page whose form made this request.
pub fn form_page(uri: &Uri, headers: &HeaderMap) -> String {
    let referrer = headers.get(REFERER).and_then(|value| value.to_str().ok()?.parse::<Uri>().ok());
    let named = referrer.as_ref().and_then(|page| local(page.path_and_query()?.as_str()));
    named.map_or_else(|| nearest_page(uri.path()), str::to_owned)
}

/// A page to show for an address that may only take forms.
pub fn nearest_page(path: &str) -> String {
    let page = match Vec::from_iter(path.split('/').skip(1))[..] {
        ["tenants", tenant, _, ..] => format!("/tenants/{tenant}"),
        ["keys" | "connect", ..] => "/tenants".to_owned(),
        ["sign-out"] | [] => "/".to_owned(),
        [section, ..] => format!("/{section}"),
    };
    local(&page).unwrap_or("/").to_owned()
}

#[cfg(test)]
mod tests {
    use url::Url;

    use super::*;

    #[test]
    fn an_address_that_passes_stays_on_the_console() {
        assert_eq!(local("/audit?tool=a%20b&event=mcp.*"), Some("/audit?tool=a%20b&event=mcp.*"));
        let (base, pieces) =
            (Url::parse("https://console.example/a").unwrap(), ["/", "\\", "\t", "a", ":", ".", "@", " "]);
        for number in 0..8_usize.pow(5) {
            let text = String::from_iter((0..5).map(|place| pieces[(number >> (3 * place)) & 7]));
            assert!(local(&text).is_none_or(|path| base.join(path).unwrap().origin() == base.origin()), "{text:?}");
        }
    }

    #[test]
    fn an_address_that_only_takes_forms_leads_to_a_page() {
        for (path, page) in [
            ("/tenants/acme/connections/1/test", "/tenants/acme"),
            ("/keys/1/revoke", "/tenants"),
            ("/audit/export/csv", "/audit"),
            ("/sign-out", "/"),
        ] {
            assert_eq!(nearest_page(path), page);
        }
    }
}
