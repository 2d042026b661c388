//! The parts of a sign-in at a provider that operators' pages and users' pages share.

use std::collections::HashMap;

use admin::connections::AccountChoice;
use maud::{Markup, html};
use model::Field;
use url::Url;

use super::format::plain;
use super::{Tone, notice};

/// A header and a body that send the browser to the provider. A redirect would not do, since the content security policy
/// lets a form lead only to its own site.
pub fn leaving_for(url: &Url) -> ([(&'static str, String); 1], Markup) {
    let link = html! { a .button .primary href=(url) { "Continue to " (url.host_str().unwrap_or_default()) } };
    ([("refresh", format!("0; url={url}"))], link)
}

/// An input named `field.NAME`. `is_kept` says that a blank keeps a stored value.
pub fn field_input(field: &Field, is_kept: bool) -> Markup {
    refilled_input(field, is_kept, None)
}

/// The same in a form that was refused. A secret that was typed is asked for again, so that a blank does not pass for it.
pub fn refilled_input(field: &Field, is_kept: bool, typed: Option<&str>) -> Markup {
    let must_retype = field.secret && typed.is_some();
    let hint = if must_retype { Some("Type it again") } else { is_kept.then_some("As before") };
    html! {
        label .field {
            span { (plain(&field.name)) @if field.optional { " " i { "optional" } } }
            input type=(if field.secret { "password" } else { "text" }) name={ "field." (field.name) }
                value=[typed.filter(|_| !field.secret)] required[must_retype || !field.optional && !is_kept] placeholder=[hint]
                autocomplete=(if field.secret { "new-password" } else { "off" });
            small { (plain(&field.description)) }
        }
    }
}

/// What was typed into each [`field_input`].
pub fn typed_fields(form: &HashMap<String, String>) -> serde_json::Map<String, serde_json::Value> {
    let typed = form.iter().filter_map(|(name, value)| Some((name.strip_prefix("field.")?, value.trim())));
    typed.filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value.into())).collect()
}

/// A form that posts `step`, and the accounts that were ticked.
pub fn account_form(action: &str, step: &str, choice: &AccountChoice) -> Markup {
    html! {
        form .card .padded .stack .narrow method="post" action=(action) {
            input type="hidden" name="step" value=(step);
            @for note in &choice.notes { (notice(Tone::Warn, note)) }
            @for (index, account) in choice.accounts.iter().enumerate() {
                label .row {
                    input type="checkbox" name={ "account." (index) };
                    (plain(&account.name)) " " code { (plain(&account.id)) }
                }
            }
            div .row { button .primary { "Connect these" } button name="all" { "Connect all" } }
        }
    }
}

/// The indexes of the accounts that were ticked in an [`account_form`].
pub fn ticked(form: &HashMap<String, String>, choice: &AccountChoice) -> Vec<usize> {
    let is_ticked = |index: &usize| form.contains_key("all") || form.contains_key(&format!("account.{index}"));
    (0..choice.accounts.len()).filter(is_ticked).collect()
}
