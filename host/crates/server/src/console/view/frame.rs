//! The document around a page.

use admin::AdminError;
use axum::response::{Html, IntoResponse, Response};
use http::{Method, StatusCode};
use maud::{DOCTYPE, Markup, html};
use model::{Credential, Role};

use super::format::plain;
use super::{Tone, notice};
use crate::console::roles::least_role;
use crate::console::session::Operator;

pub type PageResult = Result<Response, Problem>;

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Overview,
    Plugins,
    Try,
    Tenants,
    Users,
    Approvals,
    Audit,
}

pub struct Page<'a> {
    section: Section,
    title: &'a str,
    about: &'a str,
    actions: Markup,
    status: StatusCode,
}

/// The error page. Only a signed-in operator reads it, so it gives the cause.
pub struct Problem(StatusCode, String);

impl Section {
    const ALL: [Self; 7] =
        [Self::Overview, Self::Plugins, Self::Try, Self::Tenants, Self::Users, Self::Approvals, Self::Audit];

    /// The section's name, its address, and its icon as an SVG path in a square of 16.
    fn entry(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Overview => ("Overview", "/", "M3 13.5v-5M8 13.5v-11M13 13.5v-8"),
            Self::Plugins => ("Plugins", "/plugins", "M6 2v3M10 2v3M3.5 5h9v2.5a4.5 4.5 0 0 1-9 0zM8 12v2.5"),
            Self::Try => ("Try a tool", "/try", "M4.5 2.5v11l9-5.5z"),
            Self::Tenants => ("Tenants", "/tenants", "M3 14V2.5h7V14M10 6.5h3V14M1.5 14h13M5.5 5.5h2M5.5 8.5h2"),
            Self::Users => ("Users", "/users", "M10.5 5a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0M3 14a5 4.5 0 0 1 10 0"),
            Self::Approvals => {
                ("Approvals", "/approvals", "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0M5.5 8.2l1.8 1.8 3.2-3.6")
            }
            Self::Audit => ("Audit", "/audit", "M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2"),
        }
    }
}

impl<'a> Page<'a> {
    pub fn new(section: Section, about: &'a str) -> Self {
        Self { section, title: section.entry().0, about, actions: html! {}, status: StatusCode::OK }
    }

    pub fn titled(self, title: &'a str) -> Self {
        Self { title, ..self }
    }

    pub fn actions(self, actions: Markup) -> Self {
        Self { actions, ..self }
    }

    pub fn refused_if(self, is_refused: bool) -> Self {
        Self { status: if is_refused { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }, ..self }
    }

    pub fn show(self, operator: &Operator, body: Markup) -> Response {
        let frame = html! {
            a .skip href="#main" { "Skip to the page" }
            (sidebar(operator, self.section))
            main #main tabindex="-1" data-read-only[operator.identity.role < Role::Admin] {
                header {
                    div { h1 { (plain(self.title)) } p .muted { (plain(self.about)) } }
                    div .row { (self.actions) }
                }
                (operator.take_notices())
                (body)
            }
        };
        (self.status, document(self.title, frame)).into_response()
    }
}

impl Problem {
    pub fn not_found(cause: anyhow::Error) -> Self {
        Self(StatusCode::NOT_FOUND, format!("{cause:#}"))
    }

    pub fn forbidden(held: Role, needed: Role) -> Self {
        Self(StatusCode::FORBIDDEN, format!("That needs the role {needed}, and yours is {held}."))
    }

    pub fn wrong_method() -> Self {
        Self(StatusCode::METHOD_NOT_ALLOWED, "That address takes no such request.".to_owned())
    }

    pub fn absent(what: &str) -> Self {
        Self(StatusCode::NOT_FOUND, format!("There is no {what}."))
    }
}

impl<Cause: Into<anyhow::Error>> From<Cause> for Problem {
    fn from(cause: Cause) -> Self {
        let cause = cause.into();
        let status = match AdminError::of(&cause) {
            Some(AdminError::NoTenant(_) | AdminError::NoKey(_) | AdminError::NoConnection { .. }) => {
                StatusCode::NOT_FOUND
            }
            Some(_) => StatusCode::CONFLICT,
            None => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, format!("{cause:#}"))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = html! { (notice(Tone::Bad, &self.1)) a .button href="/" { "Go to the overview" } };
        (self.0, page_without_navigation("That did not work", body)).into_response()
    }
}

/// A page with no navigation.
pub fn page_without_navigation(title: &str, body: Markup) -> Response {
    document(title, html! { main .lone { (brand()) div .card .padded .stack { h1 { (title) } (body) } } })
        .into_response()
}

fn document(title: &str, body: Markup) -> Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (plain(title)) " · Mortise" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/console.css";
                script src="/console.js" {}
                script src="/forms.js" {}
                script src="/live.js" {}
            }
            body { (body) }
        }
    };
    Html(document.into_string())
}

fn brand() -> Markup {
    html! { a .brand href="/" { img src="/icon.svg" alt="" width="26" height="26"; "Mortise" } }
}

fn sidebar(operator: &Operator, current: Section) -> Markup {
    let waiting = operator.host.console_approvals.waiting().len();
    let identity = &operator.identity;
    let sections =
        Section::ALL.into_iter().filter(|section| identity.role >= least_role(&Method::GET, section.entry().1));
    html! {
        header .sidebar {
            (brand())
            nav #sections .menu data-live aria-label="Sections" {
                @for section in sections {
                    @let (name, address, icon) = section.entry();
                    a href=(address) aria-current=[(section == current).then_some("page")] {
                        svg .icon viewBox="0 0 16 16" aria-hidden="true" { path d=(icon) {} }
                        (name)
                        @if section == Section::Approvals && waiting > 0 { span .badge .warn { (waiting) } }
                    }
                }
            }
            div .account {
                @if let Some(user) = &identity.user { p .muted { (plain(&user.name)) } }
                @if let Credential::Key(id) = &identity.credential { p .muted { "Admin key " code { (id) } } }
                p .muted { "Role: " (identity.role) }
                form .row method="post" action="/sign-out" {
                    button .small type="button" data-switch-theme { "Theme" }
                    button .small { "Sign out" }
                }
            }
        }
    }
}
