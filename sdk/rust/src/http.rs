//! Outbound HTTP, to granted origins. The host attaches the tenant's credentials.

use serde::{Serialize, de::DeserializeOwned};

pub use crate::sys::http::{Request, Response};
use crate::{Error, Result, sys};

impl Request {
    /// A request with no headers or body.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self { method: method.to_owned(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    /// A GET request.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// A POST request.
    pub fn post(url: impl Into<String>) -> Self {
        Self::new("POST", url)
    }

    /// Appends a query parameter, encoded.
    pub fn query(mut self, name: &str, value: impl AsRef<str>) -> Self {
        let (start, separator) = (self.url.len() + 1, if self.url.contains('?') { '&' } else { '?' });
        self.url.push(separator);
        form_urlencoded::Serializer::for_suffix(&mut self.url, start).append_pair(name, value.as_ref());
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    /// Sets a JSON body and its content type.
    pub fn json(mut self, body: &impl Serialize) -> Result<Self> {
        self.body = serde_json::to_vec(body)?;
        Ok(self.header("content-type", "application/json"))
    }

    /// Sends the request and waits for the whole reply. Any status is `Ok`, and redirects are not followed.
    pub fn send(&self) -> Result<Response> {
        sys::http::send(self).map_err(Error::from_host)
    }
}

impl Response {
    /// The first header with this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(candidate, _)| candidate.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body as text.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            Error::upstream(format!("the HTTP {} reply is not the JSON expected: {error}", self.status))
        })
    }
}
