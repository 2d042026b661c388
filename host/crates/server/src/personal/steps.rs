//! The steps from a link to a connection.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use admin::connections::{self, AccountChoice, BrowserSignIn, Draft, Saving};
use axum::extract::{Path, Query, RawQuery, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use egress::code_flow::{parameter, random_token};
use http::header::SET_COOKIE;
use http::{HeaderMap, StatusCode};
use model::{Event, Name};
use runtime::links::{ConnectionPlace, Link, pages_url};
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{Actor, AuditEntry};
use url::Url;

use super::Site;
use super::pages::{self, Stop};
use crate::auth::{LoginCallback, LoginError, cookie_value};
use crate::console::view::provider::{account_form, leaving_for, ticked, typed_fields};
use crate::mcp::Peer;

/// How long the user has for each step.
const LIFETIME: Duration = Duration::from_secs(15 * 60);

type Controls = HashMap<String, String>;

/// What a browser whose user has been proven does next.
#[derive(Serialize, Deserialize)]
enum Step {
    Start(Link),
    ComeBack(Link, Box<BrowserSignIn>),
    Choose(Link, Box<AccountChoice>),
}

/// One request of a browser.
struct Visit {
    site: Arc<Site>,
    base: Url,
    browser: String,
}

pub async fn open(State(site): State<Arc<Site>>, Path(id): Path<String>, headers: HeaderMap) -> Response {
    serve(site, &headers, move |visit| async move {
        let (link, login) = (visit.link(&id).await?, visit.site.authenticator.login().ok_or(LoginError::NoClient)?);
        let back = visit.base.join("identity").map_err(anyhow::Error::from)?;
        let start = login.begin(link.user.issuer.as_deref().unwrap_or_default(), &back, &id).await?;
        Ok(([(SET_COOKIE, start.cookie)], Redirect::to(start.location.as_str())).into_response())
    })
    .await
}

pub async fn prove(
    State(site): State<Arc<Site>>,
    Extension(Peer(from)): Extension<Peer>,
    Query(callback): Query<LoginCallback>,
    headers: HeaderMap,
) -> Response {
    serve(site, &headers.clone(), move |mut visit| async move {
        let (authenticator, store) = (visit.site.authenticator.clone(), visit.site.host.store.clone());
        let signed_in = authenticator.login().ok_or(LoginError::NoClient)?.finish(&callback, &headers).await;
        if let Err(LoginError::Token(fault)) = &signed_in {
            authenticator.note_refusal(fault.clone(), from).await;
        }
        let signed_in = signed_in?;
        let link = visit.link(&signed_in.purpose).await?;
        if signed_in.user.id() != link.user.id() {
            let (by, metadata) = (Actor::User(signed_in.user.clone()), json!({ "plugin": link.place.plugin, "linkOf": link.user.id() }));
            store.audit.record(AuditEntry::by(&by, Event::ConnectionLinkRefused, Some(&link.place.tenant), metadata)).await?;
            let message = format!(
                "This link was made for another user, and you are signed in as {}. If somebody sent it to you, tell your \
                 administrator.",
                signed_in.user.name
            );
            return Err(Stop(StatusCode::FORBIDDEN, message));
        }
        if visit.browser.is_empty() {
            visit.browser = random_token();
        }
        let (name, secure) = browser_cookie(&visit.base);
        let cookie = format!("{name}={}; Path=/; HttpOnly; SameSite=Lax{secure}", visit.browser);
        Ok(([(SET_COOKIE, cookie)], visit.form(link, None).await?).into_response())
    })
    .await
}

pub async fn start(State(site): State<Arc<Site>>, headers: HeaderMap, Form(form): Form<Controls>) -> Response {
    serve(site, &headers, move |visit| async move {
        let Step::Start(link) = visit.take("", form.get("step")).await? else { return Err(Stop::stale()) };
        match visit.start(&link, &form).await {
            Ok(response) => Ok(response),
            Err(fault) => visit.form(link, Some(fault)).await,
        }
    })
    .await
}

pub async fn come_back(
    State(site): State<Arc<Site>>,
    Path(plugin): Path<Name>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    serve(site, &headers, move |visit| async move {
        let query = query.unwrap_or_default();
        let step = visit.take(&plugin, parameter(&query, "state").as_ref()).await?;
        let Step::ComeBack(link, sign_in) = step else { return Err(Stop::stale()) };
        let choice = sign_in.finish(&visit.site.host, &query).await?;
        let chosen = if choice.accounts.len() > 1 { Vec::new() } else { vec![0] };
        visit.save_or_offer(link, Box::new(choice), chosen).await
    })
    .await
}

pub async fn choose(State(site): State<Arc<Site>>, headers: HeaderMap, Form(form): Form<Controls>) -> Response {
    serve(site, &headers, move |visit| async move {
        let Step::Choose(link, choice) = visit.take("", form.get("step")).await? else { return Err(Stop::stale()) };
        let chosen = ticked(&form, &choice);
        visit.save_or_offer(link, choice, chosen).await
    })
    .await
}

/// Runs a step as a task of its own, so that a browser which leaves cannot stop it halfway.
async fn serve<Work>(site: Arc<Site>, headers: &HeaderMap, work: impl FnOnce(Visit) -> Work) -> Response
where
    Work: Future<Output = Result<Response, Stop>> + Send + 'static,
{
    let Some(base) = pages_url(&site.host.home.settings) else {
        return (StatusCode::NOT_FOUND, "This host gives no links: `oauth.resource` is not set.\n").into_response();
    };
    let is_ours = |value: &&str| {
        value.len() == 43 && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let browser = cookie_value(headers, browser_cookie(&base).0).filter(is_ours).unwrap_or_default().to_owned();
    let done = site.host.spawn(work(Visit { site: site.clone(), base: base.clone(), browser })).await;
    done.unwrap_or_else(|cause| Err(anyhow::Error::from(cause).into())).unwrap_or_else(|stop| stop.show(&base))
}

/// The name of the cookie that tells one browser from another, and its last attribute. The prefix keeps other hosts of
/// the same domain from setting it.
fn browser_cookie(base: &Url) -> (&'static str, &'static str) {
    if base.scheme() == "https" { ("__Host-mortise-connect", "; Secure") } else { ("mortise-connect", "") }
}

impl Visit {
    async fn draft(&self, link: &Link) -> Result<Draft, Stop> {
        let (mut draft, _) = Draft::at(&self.site.host, &link.place).await?;
        if !draft.has_sign_in() {
            draft.forget_values();
        }
        Ok(draft)
    }

    async fn link(&self, id: &str) -> Result<Link, Stop> {
        let gone =
            || Stop(StatusCode::NOT_FOUND, "This link has expired. Repeat the call to get a new one.".to_owned());
        Link::find(&self.site.host.store.sign_ins, id).await?.ok_or_else(gone)
    }

    async fn form(&self, link: Link, fault: Option<Stop>) -> Result<Response, Stop> {
        let (draft, token) = (self.draft(&link).await?, random_token());
        let page = pages::form(&self.base, &link, &draft, &token, fault.as_ref());
        self.keep(&link.place.clone(), ("", &token), &Step::Start(link)).await.map(|()| page)
    }

    async fn start(&self, link: &Link, form: &Controls) -> Result<Response, Stop> {
        let (host, place, mut given) = (&self.site.host, &link.place, typed_fields(form));
        let draft = self.draft(link).await?;
        // The plugin may have been replaced since the link was made.
        if !draft.is_safe_for_users() {
            return Err(Stop::stale());
        }
        if draft.has_sign_in() {
            // The OAuth client is the operator's to choose.
            given.retain(|name, _| draft.fields_beside_sign_in().any(|field| field.name == *name));
        }
        draft.check_given(&given).map_err(|fault| Stop(StatusCode::UNPROCESSABLE_ENTITY, fault.to_string()))?;
        if !draft.has_sign_in() {
            let saving = Saving { is_confirmed: true, tests_first: true, unblanked: Vec::new() };
            connections::save(host, &Actor::User(link.user.clone().into()), &draft, &given, &saving).await?;
            return Ok(pages::connected(&self.base, &place.plugin));
        }
        let redirect_uri =
            connections::users_redirect_uri(&host.home.settings, &place.plugin).ok_or_else(Stop::stale)?;
        let sign_in =
            BrowserSignIn::begin(host, place.clone(), given, (redirect_uri, link.scopes.clone()), true).await?;
        let ((refresh, body), state) = (leaving_for(&sign_in.waiting.url), sign_in.waiting.state().to_owned());
        self.keep(place, (&place.plugin, &state), &Step::ComeBack(link.clone(), Box::new(sign_in))).await?;
        Ok((refresh, pages::page(&self.base, &format!("Sign in to {}", place.plugin), body)).into_response())
    }

    async fn save_or_offer(
        &self,
        link: Link,
        choice: Box<AccountChoice>,
        chosen: Vec<usize>,
    ) -> Result<Response, Stop> {
        let place = choice.place().clone();
        if chosen.is_empty() || link.takes_one_account && chosen.len() > 1 {
            let (action, token) = (format!("{}accounts", self.base.path()), random_token());
            let (title, form) = match link.takes_one_account {
                true => ("Choose your account", pages::one_account_form(&action, &token, &choice)),
                false => ("Choose your accounts", account_form(&action, &token, &choice)),
            };
            self.keep(&place, ("", &token), &Step::Choose(link, choice)).await?;
            return Ok(pages::page(&self.base, title, form));
        }
        choice.save(&self.site.host, &Actor::User(link.user.into()), &chosen, true).await?;
        Ok(pages::connected(&self.base, &place.plugin))
    }

    /// `plugin` is set for a step that a provider sends the browser to, so that no other provider's answer finds it.
    async fn keep(&self, place: &ConnectionPlace, (plugin, token): (&str, &str), step: &Step) -> Result<(), Stop> {
        let (holder, secret) = ((&place.tenant, place.user.as_ref()), self.secret(plugin, token));
        Ok(self.site.host.store.sign_ins.put_pending(holder, &secret, step, LIFETIME).await?)
    }

    async fn take(&self, plugin: &str, token: Option<&String>) -> Result<Step, Stop> {
        let secret = self.secret(plugin, token.ok_or_else(Stop::stale)?);
        self.site.host.store.sign_ins.take_pending(&secret).await?.ok_or_else(Stop::stale)
    }

    fn secret(&self, plugin: &str, token: &str) -> String {
        format!("user {} {plugin} {token}", self.browser)
    }
}
