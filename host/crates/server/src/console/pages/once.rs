//! Makes every form act once, with no help from its page.
//!
//! Each page that is served gets a new token in its forms. The same form with the same token and values is carried out
//! the first time, and after that only gets the same answer. That answer is always a redirect: a page that a form is
//! answered with is kept in the session and fetched with a GET, so reloading it sends nothing again.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{FromRequestParts, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use egress::code_flow::random_token;
use http::header::{CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE, LOCATION, REFRESH};
use http::{HeaderMap, Method, StatusCode};
use model::{Digest, Role};
use parking_lot::Mutex;

use super::addresses::{form_page, local};
use crate::console::commands::in_other_task;
use crate::console::session::{Operator, SignIns};
use crate::console::view::{Tone, notice};

/// The name of the hidden input that holds a page's token.
const TOKEN: &str = "once";
/// Names a kept page. It is the last parameter of an address.
const ANSWER: &str = "answer=";
/// The newest forms that a session remembers.
const MAX_FORMS: usize = 256;
/// The newest pages that a session keeps. Each may be as large as a tool's result.
const MAX_PAGES: usize = 8;

/// Where a form led, once it has been carried out. It is locked until then, so a repeat waits for the first.
type Destination = Arc<tokio::sync::Mutex<Option<String>>>;

/// The forms that one session has sent.
#[derive(Default)]
pub struct SentForms {
    destinations: Mutex<VecDeque<(Digest, Destination)>>,
    pages: Mutex<VecDeque<KeptPage>>,
}

#[derive(Clone)]
struct KeptPage {
    id: String,
    /// The role that it was made for.
    role: Role,
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

pub async fn act_once(State(sessions): State<Arc<SignIns>>, request: Request, next: Next) -> Response {
    let is_form = request.method() == Method::POST && has_type(request.headers(), "application/x-www-form-urlencoded");
    let response = if is_form && request.uri().path() != "/sign-in" {
        submit(&sessions, request, next).await
    } else if request.method() == Method::GET && split_answer(&request.uri().to_string()).is_some() {
        show_kept(&sessions, request).await
    } else {
        next.run(request).await
    };
    // A page with a policy of its own is a tool's view, which is not the console's to change.
    if !has_type(response.headers(), "text/html") || response.headers().contains_key(CONTENT_SECURITY_POLICY) {
        return response;
    }
    let (mut head, body) = response.into_parts();
    head.headers.remove(CONTENT_LENGTH);
    let page = with_token(&String::from_utf8_lossy(&page_bytes(body).await), &random_token());
    Response::from_parts(head, page.into())
}

async fn submit(sessions: &Arc<SignIns>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let operator = match Operator::from_request_parts(&mut head, sessions).await {
        Ok(operator) => operator,
        Err(refusal) => return refusal,
    };
    let Ok(body) = to_bytes(body, operator.host.home.settings.server.max_body.0 as usize).await else {
        return (StatusCode::PAYLOAD_TOO_LARGE, "The form is cut short, or over `server.max_body`.").into_response();
    };
    let has_token = url::form_urlencoded::parse(&body).any(|(name, _)| name == TOKEN);
    let digest = Digest::of(&[head.uri.to_string().as_bytes(), b" ", &body[..]].concat());
    let (page, request) = (form_page(&head.uri, &head.headers), Request::from_parts(head, body.into()));
    // Without a token it comes from a script, which neither reloads nor clicks twice.
    if !has_token {
        return next.run(request).await;
    }
    // It is a task of its own, since a second click makes the browser drop the first request.
    let task = tokio::spawn(in_other_task(async move {
        let forms = operator.sent_forms();
        let mut destination = forms.destination(digest).lock_owned().await;
        if let Some(address) = &*destination {
            if !forms.has_page_at(address) {
                operator.notify_unless_pending(notice(Tone::Warn, "That form was sent already, and was not repeated."));
            }
            return Redirect::to(address).into_response();
        }
        let mut response = next.run(request).await;
        if has_type(response.headers(), "text/html") {
            response = Redirect::to(&forms.keep(&page, operator.identity.role, response).await).into_response();
        }
        // A download leads nowhere, and so may be asked for again.
        *destination = response.headers().get(LOCATION).and_then(|value| Some(value.to_str().ok()?.to_owned()));
        response
    }));
    task.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// Shows the page that the address names. Once that is gone, the address leads to the form's own page.
async fn show_kept(sessions: &Arc<SignIns>, request: Request) -> Response {
    let (mut head, _) = request.into_parts();
    let operator = match Operator::from_request_parts(&mut head, sessions).await {
        Ok(operator) => operator,
        Err(refusal) => return refusal,
    };
    let address = head.uri.to_string();
    let (page, id) = split_answer(&address).unwrap_or_default();
    match operator.sent_forms().show(id).filter(|kept| kept.role <= operator.identity.role) {
        Some(kept) => (kept.status, kept.headers, kept.body).into_response(),
        None => Redirect::to(local(page).unwrap_or("/")).into_response(),
    }
}

impl SentForms {
    fn destination(&self, form: Digest) -> Destination {
        let mut all = self.destinations.lock();
        if let Some((_, known)) = all.iter().find(|(sent, _)| *sent == form) {
            return known.clone();
        }
        let new = Destination::default();
        all.truncate(MAX_FORMS - 1);
        all.push_front((form, new.clone()));
        new
    }

    /// Keeps the answer to a form of this page, and gives its address.
    async fn keep(&self, page: &str, role: Role, answer: Response) -> String {
        let (id, (head, body)) = (random_token(), answer.into_parts());
        let page = split_answer(page).map_or(page, |(page, _)| page);
        let address = format!("{page}{}{ANSWER}{id}", if page.contains('?') { '&' } else { '?' });
        let kept = KeptPage { id, role, status: head.status, headers: head.headers, body: page_bytes(body).await };
        let mut pages = self.pages.lock();
        pages.truncate(MAX_PAGES - 1);
        pages.push_front(kept);
        address
    }

    fn has_page_at(&self, address: &str) -> bool {
        split_answer(address).is_some_and(|(_, id)| self.pages.lock().iter().any(|kept| kept.id == id))
    }

    /// A result stays, to be reloaded. A refusal is shown once, since the rest of its page goes out of date, and so is a
    /// page that leads on to another site.
    fn show(&self, id: &str) -> Option<KeptPage> {
        let mut pages = self.pages.lock();
        let index = pages.iter().position(|kept| kept.id == id)?;
        let stays = pages[index].status.is_success() && !pages[index].headers.contains_key(REFRESH);
        if stays { Some(pages[index].clone()) } else { pages.remove(index) }
    }
}

/// Splits the address of a kept page into the address of its form's page, and its id.
fn split_answer(address: &str) -> Option<(&str, &str)> {
    let (page, last) = address.rsplit_once(['?', '&']).filter(|_| address.contains('?'))?;
    Some((page, last.strip_prefix(ANSWER)?))
}

/// Adds the token to each form that posts. Templates escape `<` and `>` in all text, so each one here belongs to a tag.
fn with_token(page: &str, token: &str) -> String {
    let input = format!(r#"<input type="hidden" name="{TOKEN}" value="{token}"></form>"#);
    let posts = |piece: &str| {
        let tag = piece.rsplit_once("<form").and_then(|(_, form)| form.split_once('>'));
        tag.is_some_and(|(attributes, _)| attributes.contains(r#" method="post""#))
    };
    let pieces = page.split_inclusive("</form>");
    pieces.map(|piece| if posts(piece) { piece.replace("</form>", &input) } else { piece.to_owned() }).collect()
}

fn has_type(headers: &HeaderMap, kind: &str) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|given| given.as_bytes().starts_with(kind.as_bytes()))
}

/// A page is whole in memory, so reading it cannot fail.
async fn page_bytes(body: Body) -> Bytes {
    to_bytes(body, usize::MAX).await.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use maud::html;

    use super::*;

    #[test]
    fn only_forms_that_post_get_the_token() {
        let hostile = r#"<form method="post"></form>"#;
        let page = html! { form title=(hostile) { (hostile) } form .row method="post" { b {} } (hostile) };
        let expected = page.0.replace("</b>", r#"</b><input type="hidden" name="once" value="t">"#);
        assert_eq!(with_token(&page.0, "t"), expected);
    }

    #[test]
    fn only_the_last_parameter_names_a_kept_page() {
        assert_eq!(split_answer("/try?tool=a&answer=1"), Some(("/try?tool=a", "1")));
        assert_eq!(split_answer("/tenants?answer=1"), Some(("/tenants", "1")));
        assert_eq!(["/a&answer=1", "/a?search=answer=1", "/a"].map(split_answer), [None; 3]);
    }
}
