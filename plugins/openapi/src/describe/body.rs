//! An operation's body, as arguments: one for each field of a plain object, or else one named `body`.

use serde_json::{Value, json};

use super::Reason;
use super::document::{Document, Operation, Version, entries, is_true, items, text};
use super::parameters::{Argument, argument, style_of};
use super::schemas::{Schemas, choices_of, describe, or_null, required_names};
use crate::media;
use crate::plan::{Body, BodyFormat, Parameter, Place, Style};

pub const WHOLE_BODY: &str = "body";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const JSON: &str = "application/json";
const AS_FILE: &str = "A file: base64, or with its type and name data:image/png;name=a.png;base64,DATA";
const MAX_INHERITANCE: usize = 16;

/// One media type that an operation takes, with its schema and the encoding of its fields.
struct Offer<'a> {
    media_type: &'a str,
    schema: &'a Value,
    encoding: &'a Value,
}

/// The body, and its arguments. None if the operation takes no body.
pub fn read<'a>(
    document: Document<'a>,
    operation: &Operation<'a>,
    parameters: &[&'a Value],
    schemas: &mut Schemas<'a>,
) -> Result<Option<(Body, Vec<Argument>)>, Reason> {
    let placed = |place: &'static str| {
        parameters.iter().copied().filter(move |declared| text(&declared["in"]).eq_ignore_ascii_case(place))
    };
    let consumed =
        Vec::from_iter(items(operation.own.get("consumes").unwrap_or(&document.root["consumes"])).iter().map(text));
    if placed("formData").next().is_some() {
        return swagger_form(document, placed("formData"), &consumed, schemas).map(Some);
    }
    let (declared, offers) = match placed("body").next() {
        Some(declared) => {
            let types = if consumed.is_empty() { vec![JSON] } else { consumed };
            let offer = |media_type| Offer { media_type, schema: &declared["schema"], encoding: &Value::Null };
            (declared, Vec::from_iter(types.into_iter().map(offer)))
        }
        None => {
            let declared = document.resolve(&operation.own["requestBody"])?;
            let offers = entries(&declared["content"]).map(|(media_type, content)| {
                let content = document.resolve(content)?;
                Ok(Offer { media_type, schema: &content["schema"], encoding: &content["encoding"] })
            });
            (declared, offers.collect::<Result<_, Reason>>()?)
        }
    };
    let formats = offers.iter().map(|offer| (format_of(document, offer), offer));
    let Some((format, offer)) =
        formats.min_by_key(|(format, offer)| (*format, media::essence(offer.media_type) != JSON))
    else {
        return Ok(None);
    };
    let media_type = match format {
        _ if media::is_concrete(offer.media_type) => offer.media_type,
        BodyFormat::Json => JSON,
        BodyFormat::Multipart => MULTIPART,
        BodyFormat::Text => "text/plain",
        _ => "application/octet-stream",
    };
    let mut body =
        Body { media_type: media_type.to_owned(), format, argument: None, required: is_true(&declared["required"]) };
    let mut fields = Fields::default();
    if format < BodyFormat::Text && fields.add(document, offer.schema, schemas, 0)? && !fields.properties.is_empty() {
        let arguments = fields.into_arguments(document, &body, offer, &operation.method, schemas)?;
        return Ok(Some((body, arguments)));
    }

    let mut schema = match format {
        BodyFormat::Text => json!({ "type": "string", "description": format!("The body, as {media_type}.") }),
        BodyFormat::Binary => {
            json!({ "type": "string", "description": format!("The body, as base64 of {media_type}.") })
        }
        _ => schemas.convert(offer.schema)?,
    };
    describe(&mut schema, text(&declared["description"]));
    body.argument = Some(WHOLE_BODY.to_owned());
    let whole = Argument {
        parameter: Parameter { name: WHOLE_BODY.to_owned(), ..Parameter::default() },
        schema,
        required: body.required,
    };
    Ok(Some((body, vec![whole])))
}

fn format_of<'a>(document: Document<'a>, offer: &Offer<'a>) -> BodyFormat {
    let (essence, schema) = (media::essence(offer.media_type), document.resolve(offer.schema).unwrap_or(&Value::Null));
    match essence.as_str() {
        FORM => BodyFormat::Form,
        _ if essence.starts_with("multipart/") => BodyFormat::Multipart,
        _ if is_file(document, schema) && !media::is_text(&essence) => BodyFormat::Binary,
        _ if media::is_json(&essence) && !is_file(document, schema) => BodyFormat::Json,
        // Some generators write `*/*` for JSON.
        "*/*" if schema["type"] == "string" => BodyFormat::Text,
        "*/*" if !schema.is_null() => BodyFormat::Json,
        _ if media::is_text(&essence) => BodyFormat::Text,
        _ => BodyFormat::Binary,
    }
}

/// Whether a schema stands for bytes that are sent as they are.
fn is_file<'a>(document: Document<'a>, schema: &'a Value) -> bool {
    let is_bytes = |schema: &'a Value| {
        let schema = document.resolve(schema).unwrap_or(&Value::Null);
        let has_media_type = schema["contentMediaType"].as_str().is_some_and(|media_type| !media::is_text(media_type));
        schema["type"] == "file"
            || schema["format"] == "binary"
            || has_media_type && schema.get("contentEncoding").is_none()
    };
    // An optional file is often a choice of a file and null.
    is_bytes(schema) || choices_of(schema).any(is_bytes)
}

/// The schema of an argument for a file or a list of files, if the field is one.
fn file_schema<'a>(document: Document<'a>, field: &'a Value) -> Option<Value> {
    let field = document.resolve(field).ok()?;
    let file = json!({ "type": "string", "description": AS_FILE });
    let is_list = [field].into_iter().chain(choices_of(field)).any(|list| is_file(document, &list["items"]));
    let mut schema =
        if is_list { json!({ "type": "array", "items": file }) } else { is_file(document, field).then_some(file)? };
    describe(&mut schema, text(&field["description"]));
    Some(schema)
}

fn swagger_form<'a>(
    document: Document<'a>,
    fields: impl Iterator<Item = &'a Value>,
    consumed: &[&str],
    schemas: &mut Schemas<'a>,
) -> Result<(Body, Vec<Argument>), Reason> {
    let mut arguments = Vec::new();
    for field in fields {
        let mut argument = argument(Document { version: Version::Swagger, ..document }, field, Place::Body, schemas)?;
        if let Some(schema) = file_schema(document, field) {
            (argument.schema, argument.parameter.style) = (schema, Style::File);
        }
        arguments.push(argument);
    }
    let takes = |wanted: &str| consumed.iter().any(|media_type| media::essence(media_type) == wanted);
    let has_file = arguments.iter().any(|argument| argument.parameter.style == Style::File);
    let (media_type, format) = match has_file || takes(MULTIPART) && !takes(FORM) {
        true => (MULTIPART, BodyFormat::Multipart),
        false => (FORM, BodyFormat::Form),
    };
    Ok((Body { media_type: media_type.to_owned(), format, argument: None, required: false }, arguments))
}

/// The properties of an object and of all that it inherits from.
#[derive(Default)]
struct Fields<'a> {
    /// A property has several schemas where several parts declare it.
    properties: Vec<(&'a str, Vec<&'a Value>)>,
    required: Vec<&'a str>,
}

impl<'a> Fields<'a> {
    /// Says whether the schema is a plain object, all of whose fields have names that are known.
    fn add(
        &mut self,
        document: Document<'a>,
        schema: &'a Value,
        schemas: &Schemas<'a>,
        depth: usize,
    ) -> Result<bool, Reason> {
        let schema = document.resolve(schema)?;
        let is_open = schema["additionalProperties"] == true
            || schema["additionalProperties"].is_object()
            || schema.get("patternProperties").is_some();
        let has_choices = choices_of(schema).next().is_some() && !(depth > 0 && schemas.lists_its_children(schema));
        if is_open || has_choices || schema["type"] == "array" || depth > MAX_INHERITANCE {
            return Ok(false);
        }
        for part in items(&schema["allOf"]) {
            if !self.add(document, part, schemas, depth + 1)? {
                return Ok(false);
            }
        }
        for (name, property) in entries(&schema["properties"]) {
            match self.properties.iter_mut().find(|(other, _)| *other == name) {
                Some((_, declared)) => declared.push(property),
                None => self.properties.push((name, vec![property])),
            }
        }
        self.required.extend(required_names(schema));
        // A parent that is told from its children by a discriminator is sent with their fields too.
        Ok(depth > 0 || schema.get("discriminator").is_none())
    }

    fn into_arguments(
        mut self,
        document: Document<'a>,
        body: &Body,
        offer: &Offer<'a>,
        method: &str,
        schemas: &mut Schemas<'a>,
    ) -> Result<Vec<Argument>, Reason> {
        // A field that is required and never described must still be given.
        for name in &self.required {
            if !self.properties.iter().any(|(other, _)| other == name) {
                self.properties.push((name, vec![&Value::Null]));
            }
        }
        let mut arguments = Vec::new();
        for (name, declared) in &self.properties {
            if declared.iter().any(|property| schemas.is_read_only(property)) {
                continue;
            }
            let mut parameter = Parameter { name: (*name).to_owned(), ..Parameter::default() };
            let file = file_schema(document, declared[0]).filter(|_| body.format == BodyFormat::Multipart);
            if body.format != BodyFormat::Json {
                encode(&mut parameter, &offer.encoding[*name], file.is_some(), document.resolve(declared[0])?);
            }
            let mut parts = declared.iter().map(|property| schemas.convert(property)).collect::<Result<Vec<_>, _>>()?;
            let mut schema =
                file.unwrap_or_else(|| if parts.len() == 1 { parts.remove(0) } else { json!({ "allOf": parts }) });
            // In a merge patch, null removes any field.
            if media::essence(&body.media_type) == "application/merge-patch+json" {
                schema = or_null(schema);
            }
            // Clients are shown one type for each field, so a model would not otherwise know that it can clear one.
            let takes_null = items(&schema["type"]).contains(&json!("null"))
                || choices_of(&schema).any(|choice| choice["type"] == "null");
            if takes_null && method == "PATCH" {
                describe(&mut schema, "May be null.");
            }
            let is_listed = self.required.contains(name);
            // The host would drop a null that the schema does not allow, and the caller would think the field cleared.
            if method == "PATCH" && !is_listed && schema["type"].is_string() && !takes_null {
                (parameter.is_never_null, schema) = (true, or_null(schema));
            }
            if is_listed && !body.required {
                describe(&mut schema, "Required whenever a body is sent.");
            }
            arguments.push(Argument { parameter, schema, required: is_listed && body.required });
        }
        Ok(arguments)
    }
}

/// Sets how a field of a form or of a multipart body is written. With no style given, an object goes as JSON.
fn encode(parameter: &mut Parameter, encoding: &Value, is_file: bool, schema: &Value) {
    let media_type =
        text(&encoding["contentType"]).split(',').map(str::trim).find(|media_type| media::is_concrete(media_type));
    let has_style = ["style", "explode"].iter().any(|key| encoding.get(key).is_some());
    let is_object = schema["type"] == "object" || schema.get("properties").is_some();
    (parameter.style, parameter.explode) = match () {
        _ if is_file => (Style::File, true),
        _ if !has_style && media_type.map_or(is_object, media::is_json) => (Style::Json, false),
        _ => style_of(encoding, Place::Body),
    };
    parameter.media_type = media_type.map(str::to_owned);
}
