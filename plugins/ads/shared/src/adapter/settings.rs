//! A connection's fields, taken as people paste them. What comes out is safe in a path or a header.

use std::collections::BTreeMap;

use mortise_sdk::{Error, Field, Result};

use crate::campaigns::normalised;

/// The field that [`id`] reads. Its pattern lets `mortise connect` refuse a name or a link at once.
pub fn id_field(name: &str, description: &str) -> Field {
    Field::new(name, description).pattern("^[^A-Za-z]*([Aa][Cc][Tt])?[^A-Za-z]*$")
}

/// The digits of an id such as `123-456-7890` or `act_123`.
pub fn id(field: &str, pasted: &str) -> Result<String> {
    // Web pages put their own dashes, and marks of no width, into copied text.
    let is_filler = |c: char| {
        c.is_whitespace() || matches!(c, '-' | '\u{200b}'..='\u{2015}' | '\u{202a}'..='\u{202e}' | '\u{feff}')
    };
    let bare = pasted.replace(is_filler, "").to_ascii_lowercase();
    let digits = bare.trim_start_matches("act_").trim_start_matches("act=");
    if !is_number(digits) {
        return Err(unusable(field, pasted, "an account's number"));
    }
    Ok(digits.to_owned())
}

/// The field that [`version`] reads.
pub fn version_field(default: &str) -> Field {
    Field::new("api_version", &format!("The API version, if not {default}")).optional().shared()
}

/// An API version with as many parts as `default` has: `27` becomes `v27.0` where that is `v26.0`.
pub fn version(pasted: Option<&str>, default: &str) -> Result<String> {
    let pasted = pasted.unwrap_or(default);
    let parts = pasted.trim().trim_start_matches(['v', 'V']).split('.');
    if !parts.clone().all(is_number) {
        return Err(unusable("api_version", pasted, &format!("a version such as {default}")));
    }
    let parts: Vec<&str> = parts.chain(["0"]).take(default.split('.').count()).collect();
    Ok(format!("v{}", parts.join(".")))
}

/// The [`version`] of a connection that may not name its account yet.
pub fn connected_version(default: &str) -> Result<String> {
    let settings: BTreeMap<String, String> = mortise_sdk::context::settings()?;
    version(settings.get("api_version").map(String::as_str), default)
}

/// The field that [`groups`] reads.
pub fn groups_field() -> Field {
    let description = "Campaigns to compare only with each other, by parts of their names, such as `brand` or \
                       `brand = brand, acme; retargeting = rt`";
    Field::new("campaign_groups", description).optional().pattern("^[^=;]+(=[^=;]+)?(;[^=;]+(=[^=;]+)?)*;?$")
}

/// Each group's name and texts. `a = b, c; d` is two groups, and so is `a, d`: a text alone is a group of its own.
pub fn groups(pasted: &str) -> Result<BTreeMap<String, Vec<String>>> {
    let texts = |list: &str| Vec::from_iter(list.split(',').map(normalised).filter(|text| !text.is_empty()));
    let mut groups = BTreeMap::<String, Vec<String>>::new();
    for entry in pasted.split(';') {
        match entry.split_once('=').map(|(name, list)| (normalised(name), texts(list))) {
            None => texts(entry).into_iter().for_each(|text| groups.entry(text.clone()).or_default().push(text)),
            Some((name, list)) if !name.is_empty() && !list.is_empty() => groups.entry(name).or_default().extend(list),
            Some(_) => return Err(unusable("campaign_groups", pasted, "groups such as `brand = brand, acme; video`")),
        }
    }
    Ok(groups)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn unusable(field: &str, pasted: &str, expected: &str) -> Error {
    Error::reconnect(format!("The connection's {field} is {pasted:?}, not {expected}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_taken_as_pasted() {
        for pasted in
            ["123456", " 123-456\r\n", "act_123456", "ACT_ 123 456", "act=123456", "\u{202a}123\u{2011}456\u{a0}"]
        {
            assert_eq!(id("id", pasted).unwrap(), "123456", "{pasted:?}");
        }
    }

    #[test]
    fn what_is_no_id_is_refused_by_name() {
        for pasted in ["", "act_", "My shop", "123/../456", "1.23457E+18", "123?fields=x"] {
            assert!(id("customer_id", pasted).unwrap_err().message().contains("customer_id"), "{pasted:?}");
        }
    }

    #[test]
    fn groups_are_named_or_stand_for_themselves() {
        for (pasted, expected) in [
            ("", "{}"),
            (" Brand ,video;", r#"{"brand": ["brand"], "video": ["video"]}"#),
            ("Own  name= Brand, ACME ; rt", r#"{"own name": ["brand", "acme"], "rt": ["rt"]}"#),
        ] {
            assert_eq!(format!("{:?}", groups(pasted).unwrap()), expected);
        }
        assert!(["brand = ,", " = brand"].iter().all(|pasted| groups(pasted).is_err()));
    }

    #[test]
    fn versions_take_the_platforms_form() {
        for (pasted, default, expected) in [
            (None, "v26", "v26"),
            (Some(" V25.1"), "v26", "v25"),
            (Some("26"), "v27.0", "v26.0"),
            (Some("1.4"), "v1.3", "v1.4"),
        ] {
            assert_eq!(version(pasted, default).unwrap(), expected);
        }
        assert!(["latest", "v", "v26/..", "26."].iter().all(|pasted| version(Some(pasted), "v26").is_err()));
    }
}
