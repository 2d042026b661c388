//! Makes one request from a plan and its arguments. No argument can change the origin, leave its segment of the path,
//! or add a header.

mod body;
mod reply;
mod styles;
#[cfg(test)]
mod tests;

use mortise_sdk::driver::Arguments;
use mortise_sdk::http::Request;
use mortise_sdk::{Content, Error, Result, context};
use serde_json::Value;

use self::styles::Escaping;
use crate::plan::{Parameter, Place, Plan, Style};

pub fn call(plan: Plan, mut arguments: Arguments) -> Result<Content> {
    let never_null = plan.parameters.iter().filter(|field| field.is_never_null).map(Parameter::argument);
    let left_out = Vec::from_iter(never_null.filter(|name| arguments.get(*name).is_some_and(Value::is_null)));
    arguments.retain(|name, _| !left_out.contains(&name.as_str()));
    let note = (!left_out.is_empty())
        .then(|| format!("These were not changed, since the API takes no null for them: {}", left_out.join(", ")));
    let request = request(&plan, &arguments)?;
    reply::to_result(&plan, &request.url, &request.send()?, context::result_budget(), note)
}

fn request(plan: &Plan, arguments: &Arguments) -> Result<Request> {
    let given = |place: Place| {
        let parameters = plan.parameters.iter().filter(move |parameter| parameter.place == place);
        parameters.filter_map(|parameter| {
            Some((parameter, arguments.get(parameter.argument()).filter(|value| !value.is_null())?))
        })
    };
    // A few documents put a fixed query into the path.
    let (path, fixed_query) = plan.path.split_once('?').unwrap_or((&plan.path, ""));
    let mut query =
        Vec::from_iter((!fixed_query.is_empty()).then(|| filled_in(fixed_query, plan, arguments)).transpose()?);
    for (parameter, value) in given(Place::Query) {
        let escaping = if parameter.keeps_reserved { Escaping::Separators } else { Escaping::All };
        query.extend(styles::pairs(parameter, value, escaping));
    }
    query.extend(given(Place::QueryString).flat_map(|(parameter, value)| styles::whole_query(parameter, value)));
    let segments = path.split('/').map(|segment| segment_of(segment, plan, arguments)).collect::<Result<Vec<_>>>()?;
    let mark = if query.is_empty() { "" } else { "?" };
    let mut request =
        Request::new(&plan.method, format!("{}{}{mark}{}", plan.server, segments.join("/"), query.join("&")));

    request = request.header("accept", format!("{}, */*;q=0.8", plan.accept.as_deref().unwrap_or("application/json")));
    for (parameter, value) in given(Place::Header) {
        let value = styles::text(parameter, value, Escaping::None);
        if value.contains(char::is_control) {
            return Err(refused(
                parameter,
                "goes into a header, so it cannot hold a line break or another control character",
            ));
        }
        request = request.header(&parameter.name, value);
    }
    let cookies = Vec::from_iter(given(Place::Cookie).flat_map(|(parameter, value)| {
        styles::pairs(parameter, value, if parameter.style == Style::Cookie { Escaping::Cookie } else { Escaping::All })
    }));
    if !cookies.is_empty() {
        request = request.header("cookie", cookies.join("; "));
    }
    if let Some((media_type, bytes)) = body::write(plan, arguments)? {
        request = Request { body: bytes, ..request.header("content-type", media_type) };
    }
    Ok(request)
}

/// One segment of the path, with its arguments in it.
fn segment_of(template: &str, plan: &Plan, arguments: &Arguments) -> Result<String> {
    let segment = filled_in(template, plan, arguments)?;
    // Some servers decode a path before they resolve it, and so would follow an escaped `../` too.
    let unescaped = segment.replace("%2F", "/").replace("%5C", "/").replace("%3B", ";");
    let goes_up = unescaped.split('/').any(|piece| piece.split(';').next() == Some(".."));
    if template.contains('{') && (goes_up || segment.split('/').any(|piece| piece.is_empty() || piece == ".")) {
        let message = format!("The part {template} of the path cannot be empty or `.`, or have `..` as a step.");
        return Err(Error::invalid_arguments(message));
    }
    Ok(segment)
}

/// Puts the path's arguments, escaped, in place of their `{name}`s.
fn filled_in(template: &str, plan: &Plan, arguments: &Arguments) -> Result<String> {
    let mut text = template.to_owned();
    for parameter in plan.parameters.iter().filter(|parameter| parameter.place == Place::Path) {
        let variable = format!("{{{}}}", parameter.name);
        if template.contains(&variable) {
            let value = arguments.get(parameter.argument()).unwrap_or(&Value::Null);
            if value.is_null() || value == "" {
                return Err(refused(parameter, "is part of the path, so it cannot be empty"));
            }
            let escaping = if parameter.keeps_reserved { Escaping::AllButSlash } else { Escaping::All };
            text = text.replace(&variable, &styles::text(parameter, value, escaping));
        }
    }
    Ok(text)
}

fn refused(parameter: &Parameter, why: &str) -> Error {
    Error::invalid_arguments(format!("`{}` {why}.", parameter.argument()))
}
