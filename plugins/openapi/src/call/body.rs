//! Writes a request's body.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use mortise_sdk::driver::Arguments;
use mortise_sdk::{Error, Result};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::styles::{self, Escaping};
use crate::media;
use crate::plan::{BodyFormat, Parameter, Place, Plan, Style};

/// One part of a multipart body, or a whole binary one.
struct Part {
    name: String,
    file_name: Option<String>,
    media_type: Option<String>,
    bytes: Vec<u8>,
}

/// The body's media type and bytes. None if there is nothing to send.
pub fn write(plan: &Plan, arguments: &Arguments) -> Result<Option<(String, Vec<u8>)>> {
    let Some(body) = &plan.body else { return Ok(None) };
    let whole = body.argument.as_ref().and_then(|name| Some((name, arguments.get(name)?)));
    let fields: Vec<(Parameter, &Value)> = match whole {
        Some((_, value)) => {
            value.as_object().into_iter().flatten().map(|(name, field)| (undeclared(name, field), field)).collect()
        }
        None => {
            let declared = plan.parameters.iter().filter(|parameter| parameter.place == Place::Body);
            declared.filter_map(|parameter| Some((parameter.clone(), arguments.get(parameter.argument())?))).collect()
        }
    };
    if whole.is_none() && fields.is_empty() && !body.required {
        return Ok(None);
    }
    let set_fields = || fields.iter().filter(|(_, value)| !value.is_null());
    let bytes = match (body.format, whole) {
        (BodyFormat::Json, Some((_, value))) => serde_json::to_vec(value)?,
        (BodyFormat::Json, None) => {
            Value::from_iter(fields.iter().map(|(field, value)| (field.name.clone(), (*value).clone())))
                .to_string()
                .into()
        }
        (BodyFormat::Binary, Some((name, value))) => file(name, value)?.bytes,
        (BodyFormat::Text, Some((_, value))) | (BodyFormat::Form, Some((_, value @ Value::String(_)))) => {
            styles::plain(value).into()
        }
        (BodyFormat::Multipart, _) => {
            let parts = set_fields().map(|(field, value)| parts_of(field, value)).collect::<Result<Vec<_>>>()?;
            let (boundary, bytes) = multipart(&Vec::from_iter(parts.into_iter().flatten()));
            return Ok(Some((format!("{}; boundary={boundary}", media::essence(&body.media_type)), bytes)));
        }
        _ => Vec::from_iter(set_fields().flat_map(|(field, value)| styles::pairs(field, value, Escaping::All)))
            .join("&")
            .into(),
    };
    Ok(Some((body.media_type.clone(), bytes)))
}

/// A field of a body that is given whole, written as the standard does by default.
fn undeclared(name: &str, value: &Value) -> Parameter {
    let style = if value.is_object() { Style::Json } else { Style::Form };
    Parameter { name: name.to_owned(), style, explode: style == Style::Form, ..Parameter::default() }
}

fn parts_of(field: &Parameter, value: &Value) -> Result<Vec<Part>> {
    if field.style == Style::File {
        let files = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(|value| {
            let file = file(field.argument(), value)?;
            Ok(Part {
                name: field.name.clone(),
                file_name: file.file_name.or_else(|| Some(field.name.clone())),
                media_type: file
                    .media_type
                    .or(field.media_type.clone())
                    .or_else(|| Some("application/octet-stream".to_owned())),
                bytes: file.bytes,
            })
        });
        return files.collect();
    }
    let is_json =
        field.style == Style::Json || value.as_array().is_some_and(|items| items.iter().any(Value::is_object));
    let media_type = field.media_type.clone().or_else(|| is_json.then(|| "application/json".to_owned()));
    let part = |(name, text): (String, String)| Part {
        name,
        file_name: None,
        media_type: media_type.clone(),
        bytes: text.into(),
    };
    Ok(styles::named_values(field, value, Escaping::None).into_iter().map(part).collect())
}

/// Reads base64, or a `data:` URL that also gives a type and a name.
fn file(argument: &str, value: &Value) -> Result<Part> {
    let text = value.as_str().unwrap_or_default().trim();
    let (about, data) = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")).unwrap_or(("", text));
    // Line breaks, missing padding and the alphabet for URLs are all common.
    let data = data.replace(|character: char| character.is_ascii_whitespace(), "").replace('-', "+").replace('_', "/");
    let bytes = BASE64_STANDARD_NO_PAD.decode(data.trim_end_matches('='));
    Ok(Part {
        name: argument.to_owned(),
        file_name: media::parameter(about, "name")
            .map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned()),
        media_type: Some(media::essence(about)).filter(|media_type| media::is_concrete(media_type)),
        bytes: bytes
            .map_err(|error| Error::invalid_arguments(format!("`{argument}` must be base64, and is not: {error}")))?,
    })
}

/// Gives a boundary that is in none of the parts, and the body.
fn multipart(parts: &[Part]) -> (String, Vec<u8>) {
    let quoted = |name: &str| {
        format!("\"{}\"", name.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A"))
    };
    let is_unused = |boundary: &String| {
        !parts.iter().any(|part| part.bytes.windows(boundary.len()).any(|window| window == boundary.as_bytes()))
    };
    let boundary =
        (0_u64..).map(|number| format!("mortise-{number:016x}-boundary")).find(is_unused).unwrap_or_default();
    let mut body = Vec::new();
    for Part { name, file_name, media_type, bytes } in parts {
        let file_name = file_name.as_deref().map(|name| format!("; filename={}", quoted(name))).unwrap_or_default();
        let media_type =
            media_type.as_ref().map(|media_type| format!("Content-Type: {media_type}\r\n")).unwrap_or_default();
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name={}{file_name}\r\n{media_type}\r\n",
            quoted(name)
        );
        body.extend([head.as_bytes(), bytes, b"\r\n"].concat());
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    (boundary, body)
}
