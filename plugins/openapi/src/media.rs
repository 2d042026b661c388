//! Media types, such as `application/problem+json; charset=utf-8`.

/// The type without its parameters, in lower case.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json")
}

pub fn is_text(media_type: &str) -> bool {
    let essence = essence(media_type);
    let endings = ["json", "jsonl", "json-seq", "xml", "yaml", "javascript", "graphql", "sql", "x-www-form-urlencoded"];
    essence.starts_with("text/") || endings.iter().any(|ending| essence.ends_with(ending))
}

/// Whether it names one type, in characters that are safe in a header.
pub fn is_concrete(media_type: &str) -> bool {
    let is_safe = |byte: u8| byte == b' ' || byte.is_ascii_graphic() && !b"*,".contains(&byte);
    essence(media_type).contains('/') && media_type.bytes().all(is_safe)
}

pub fn parameter<'a>(media_type: &'a str, name: &str) -> Option<&'a str> {
    let mut parameters = media_type.split(';').filter_map(|parameter| parameter.split_once('='));
    parameters.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim().trim_matches('"'))
}
