//! Replies to requests that never reach MCP.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use model::{Code, Failure};

use crate::auth::{OAuth, Refusal};

pub fn refuse(status: StatusCode, code: Code, message: &str) -> Response {
    let should_retry = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE].contains(&status);
    (status, should_retry.then_some([(header::RETRY_AFTER, "1")]), Json(Failure::new(code, message).to_json()))
        .into_response()
}

pub fn refuse_credential(refusal: &Refusal, oauth: Option<&OAuth>) -> Response {
    let message = refusal.to_string();
    let (status, code, error) = match refusal {
        Refusal::Missing => (StatusCode::UNAUTHORIZED, Code::Unauthorized, None),
        Refusal::Invalid { .. } => (StatusCode::UNAUTHORIZED, Code::Unauthorized, Some("invalid_token")),
        Refusal::Token(fault) if fault.reason == "insufficient_scope" => {
            (StatusCode::FORBIDDEN, Code::Forbidden, Some("insufficient_scope"))
        }
        Refusal::Token(fault) if !fault.is_forbidden() => {
            (StatusCode::UNAUTHORIZED, Code::Unauthorized, Some("invalid_token"))
        }
        Refusal::Token(_) | Refusal::Forbidden { .. } => {
            return refuse(StatusCode::FORBIDDEN, Code::Forbidden, &message);
        }
        Refusal::Unavailable => return refuse(StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable, &message),
    };
    let mut parameters = vec![("realm", "mortise".to_owned())];
    parameters.extend(error.map(|error| ("error", error.to_owned())));
    parameters.extend(oauth.into_iter().flat_map(OAuth::challenge));
    let parameters = Vec::from_iter(parameters.iter().map(|(name, value)| format!("{name}={value:?}")));
    ([(header::WWW_AUTHENTICATE, format!("Bearer {}", parameters.join(", ")))], refuse(status, code, &message))
        .into_response()
}
