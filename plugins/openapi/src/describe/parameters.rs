//! An operation's parameters, as arguments.

use serde_json::{Value, json};

use super::Reason;
use super::document::{Document, Operation, Version, entries, is_true, items, text};
use super::schemas::{Schemas, describe};
use super::security::Security;
use crate::media;
use crate::plan::{Parameter, Place, Style};

/// The standard has these set by other means than parameters, and the host sets the last two itself.
const NOT_PARAMETERS: [&str; 5] = ["accept", "content-type", "authorization", "content-length", "host"];

/// One argument of a tool.
pub struct Argument {
    pub parameter: Parameter,
    pub schema: Value,
    pub required: bool,
}

/// The path's parameters and the operation's own, which win.
pub fn declared<'a>(document: Document<'a>, operation: &Operation<'a>) -> Result<Vec<&'a Value>, Reason> {
    let mut all: Vec<&Value> = Vec::new();
    for parameter in [operation.item, operation.own].into_iter().flat_map(|level| items(&level["parameters"])) {
        let parameter = document.resolve(parameter)?;
        all.retain(|other| other["name"] != parameter["name"] || other["in"] != parameter["in"]);
        all.push(parameter);
    }
    Ok(all)
}

/// The arguments for all that is not in the body. `path` is the path's template.
pub fn arguments<'a>(
    document: Document<'a>,
    declared: &[&'a Value],
    path: &str,
    security: &Security,
    schemas: &mut Schemas<'a>,
) -> Result<Vec<Argument>, Reason> {
    let variables = Vec::from_iter(path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)));
    let mut arguments = Vec::new();
    for declared in declared {
        let name = text(&declared["name"]);
        let place = match text(&declared["in"]).to_lowercase().as_str() {
            "body" | "formdata" => continue,
            "path" if !variables.contains(&name) => continue,
            "header" if NOT_PARAMETERS.contains(&name.to_lowercase().as_str()) => continue,
            "path" => Place::Path,
            "query" => Place::Query,
            "querystring" => Place::QueryString,
            "header" => Place::Header,
            "cookie" => Place::Cookie,
            other => return Err(format!("its parameter {name:?} is in {other:?}, which is no place for one")),
        };
        if name.is_empty() {
            return Err("a parameter of its has no name".to_owned());
        }
        if !security.fills(place, name) {
            arguments.push(argument(document, declared, place, schemas)?);
        }
    }
    // Generators often forget to declare a variable of the path.
    for name in variables {
        if !arguments.iter().any(|Argument { parameter, .. }| parameter.place == Place::Path && parameter.name == name)
        {
            let parameter =
                Parameter { name: name.to_owned(), place: Place::Path, style: Style::Simple, ..Parameter::default() };
            arguments.push(Argument { parameter, schema: json!({ "type": "string" }), required: true });
        }
    }
    Ok(arguments)
}

pub fn argument<'a>(
    document: Document<'a>,
    declared: &'a Value,
    place: Place,
    schemas: &mut Schemas<'a>,
) -> Result<Argument, Reason> {
    let content = entries(&declared["content"]).next();
    // In Swagger, a parameter is its own schema.
    let schema = content.map(|(_, content)| &content["schema"]).or(declared.get("schema")).unwrap_or(declared);
    let mut schema = schemas.convert(schema)?;
    describe(&mut schema, text(&declared["description"]));
    if is_true(&declared["deprecated"]) {
        describe(&mut schema, "Deprecated.");
    }
    let (style, explode) = match (content, document.version) {
        (Some((media_type, _)), _) if media::is_json(media_type) => (Style::Json, false),
        (_, Version::Swagger) => swagger_style(declared, place),
        _ => style_of(declared, place),
    };
    let keeps_reserved = is_true(&declared[if place == Place::Path { "x-multi-segment" } else { "allowReserved" }]);
    let name = text(&declared["name"]).to_owned();
    Ok(Argument {
        parameter: Parameter { name, place, style, explode, keeps_reserved, ..Parameter::default() },
        schema,
        required: place == Place::Path || is_true(&declared["required"]),
    })
}

/// The style of a parameter or of a form's field, and whether it is exploded.
pub fn style_of(declared: &Value, place: Place) -> (Style, bool) {
    let style = match (text(&declared["style"]), place) {
        ("label", Place::Path) => Style::Label,
        ("matrix", Place::Path) => Style::Matrix,
        (_, Place::Path | Place::Header) => Style::Simple,
        ("cookie", Place::Cookie) => Style::Cookie,
        ("spaceDelimited", _) => Style::SpaceDelimited,
        ("pipeDelimited", _) => Style::PipeDelimited,
        ("deepObject", _) => Style::DeepObject,
        _ => Style::Form,
    };
    (style, declared.get("explode").map_or([Style::Form, Style::Cookie].contains(&style), is_true))
}

fn swagger_style(declared: &Value, place: Place) -> (Style, bool) {
    match text(&declared["collectionFormat"]) {
        "ssv" => (Style::SpaceDelimited, false),
        "tsv" => (Style::TabDelimited, false),
        "pipes" => (Style::PipeDelimited, false),
        _ if [Place::Path, Place::Header].contains(&place) => (Style::Simple, false),
        format => (Style::Form, format == "multi"),
    }
}
