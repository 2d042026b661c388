//! Turns an API's reply into a tool's result. It goes by the type that the reply really has, not by the document.

use std::borrow::Cow;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use mortise_sdk::http::Response;
use mortise_sdk::{Block, Content, Error, ResourceContents, Result};

use crate::media;
use crate::plan::Plan;

/// The most text for a caller that has no result budget.
const MAX_TEXT: usize = 1 << 20;
/// The largest image or sound. As base64 it still fits the default limit on a result.
const MAX_MEDIA: usize = 5 << 20;
const MAX_ERROR_TEXT: usize = 4000;
/// The room that is kept for the note of a cut.
const NOTE_ROOM: usize = 200;
const MAX_HEADERS: usize = 1000;
/// The images that models can read. Clients refuse a result with any other.
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// Headers that say where the rest is, which documents seldom declare.
const ALWAYS_SHOWN: [&str; 4] = ["location", "link", "x-total-count", "x-next-page"];

/// `remark` is a note about the request.
pub fn to_result(
    plan: &Plan,
    url: &str,
    response: &Response,
    budget: Option<u64>,
    remark: Option<String>,
) -> Result<Content> {
    let (budget, size) = (budget.map_or(MAX_TEXT, |budget| budget.min(MAX_TEXT as u64) as usize), response.body.len());
    if !(200..300).contains(&response.status) {
        return Err(to_error(response, budget));
    }
    let headers = shown_headers(plan, response);
    let (room, media_type) = (
        budget.saturating_sub(headers.len() + remark.as_ref().map_or(0, String::len) + NOTE_ROOM),
        response.header("content-type").unwrap_or("application/octet-stream"),
    );
    let essence = media::essence(media_type);
    let (block, note) = match text_of(response) {
        _ if size == 0 => (Block::text(format!("The API answered {}, with no content.", response.status)), None),
        _ if IMAGES.contains(&essence.as_str()) && size <= MAX_MEDIA => (Block::image(&response.body, &essence), None),
        _ if essence.starts_with("audio/") && size <= MAX_MEDIA => (Block::audio(&response.body, &essence), None),
        Some(text) => {
            let shown = &text[..text.floor_char_boundary(room)];
            let note = format!(
                "The reply was cut after {} of its {} bytes. Ask for less, with a filter or a smaller page.",
                shown.len(),
                text.len()
            );
            (Block::text(shown), (shown.len() < text.len()).then_some(note))
        }
        None if size.div_ceil(3) * 4 <= room => {
            let address = url.split('?').next().unwrap_or(url);
            (Block::resource(ResourceContents::blob(address, &essence, &response.body)), None)
        }
        None => (
            Block::text(format!(
                "The API answered {} with {size} bytes of {essence}, too many to show.",
                response.status
            )),
            None,
        ),
    };
    let notes = note.into_iter().chain(remark).chain((!headers.is_empty()).then_some(headers));
    Ok(Content::new([block].into_iter().chain(notes.map(Block::note))))
}

fn to_error(response: &Response, budget: usize) -> Error {
    let status = response.status;
    let start = |text: &str, most: usize| {
        let shown = &text[..text.floor_char_boundary(most)];
        format!("{}{}", shown.trim(), if shown.len() < text.len() { "… (cut)" } else { "" })
    };
    let mut message = format!("The API answered {status}");
    if let Some(location) = response.header("location").filter(|_| (300..400).contains(&status)) {
        message += &format!(", a redirect that was not followed, to {}", start(location, budget / 4));
    }
    // An error is sent as JSON, whose escapes can double its text.
    match text_of(response).filter(|text| !text.trim().is_empty()) {
        Some(text) => message += &format!(": {}", start(&text, MAX_ERROR_TEXT.min(budget / 4))),
        None => message += ".",
    }
    let wait = response.header("retry-after").and_then(|seconds| seconds.trim().parse().ok());
    let error = match (status, wait) {
        (401, _) => Error::reconnect(message),
        (429, Some(seconds)) => Error::rate_limited(message, Duration::from_secs(seconds)),
        (429, None) => Error::new("rate_limited", message),
        _ => Error::new("http_error", message),
    };
    error.with("status", status)
}

/// The body as text, if its type says that it is text, or if it is plainly UTF-8 all the same.
fn text_of(response: &Response) -> Option<Cow<'_, str>> {
    let media_type = response.header("content-type").unwrap_or_default();
    if !media::is_text(media_type) {
        return str::from_utf8(&response.body).ok().filter(|text| !text.contains('\0')).map(Cow::from);
    }
    let charset = media::parameter(media_type, "charset").and_then(|label| Encoding::for_label(label.as_bytes()));
    Some(charset.unwrap_or(UTF_8).decode(&response.body).0)
}

/// A line for each header that a model may need. Cookies are left out, since they can be credentials.
fn shown_headers(plan: &Plan, response: &Response) -> String {
    let is_shown = |name: &String| {
        let is_asked_for = ["HEAD", "OPTIONS"].contains(&plan.method.as_str()) || plan.reply_headers.contains(name);
        name != "set-cookie" && (is_asked_for || ALWAYS_SHOWN.contains(&name.as_str()))
    };
    let lines =
        response.headers.iter().filter(|(name, _)| is_shown(name)).map(|(name, value)| format!("{name}: {value}\n"));
    let text =
        lines.fold(String::new(), |text, line| if text.len() + line.len() > MAX_HEADERS { text } else { text + &line });
    text.trim_end().to_owned()
}
