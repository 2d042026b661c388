//! Why a form was refused, with each cause beside the control that it is about.

use admin::AdminError;
use anyhow::Error;
use maud::{Markup, html};

use super::format::sentence;
use super::refusal;

/// Causes, each with the name of its control. One with no control is about the whole form.
#[derive(Default)]
pub struct Faults(Vec<(Option<String>, Error)>);

impl Faults {
    pub fn at(control: &str, cause: impl Into<Error>) -> Self {
        Self(vec![(Some(control.to_owned()), cause.into())])
    }

    pub fn add(&mut self, control: &str, cause: Error) {
        self.0.push((Some(control.to_owned()), cause));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn admin_error(&self) -> Option<&AdminError> {
        self.0.iter().find_map(|(_, cause)| AdminError::of(cause))
    }

    /// The value of the control's `aria-invalid`. The page's script brings the first such control into view.
    pub fn invalid(&self, control: &str) -> Option<&'static str> {
        self.of(Some(control)).next().map(|_| "true")
    }

    /// What to show after the control, within its label.
    pub fn beside(&self, control: &str) -> Markup {
        html! { @for cause in self.of(Some(control)) { strong .fault role="alert" { (sentence(&format!("{cause:#}"))) } } }
    }

    /// What to show at the top of the page.
    pub fn general(&self) -> Markup {
        html! { @for cause in self.of(None) { (refusal(cause)) } }
    }

    fn of(&self, wanted: Option<&str>) -> impl Iterator<Item = &Error> {
        self.0.iter().filter(move |(control, _)| control.as_deref() == wanted).map(|(_, cause)| cause)
    }
}

impl From<Error> for Faults {
    fn from(cause: Error) -> Self {
        Self(vec![(None, cause)])
    }
}
