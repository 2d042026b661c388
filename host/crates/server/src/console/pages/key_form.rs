//! The form that makes a key, or changes what one allows.

use std::collections::BTreeMap;

use admin::AdminError;
use anyhow::anyhow;
use jiff::Timestamp;
use maud::{Markup, html};
use model::{Moment, Scope, Settings, Tenant, User};
use serde::Deserialize;
use serde_json::json;
use store::{ApiKey, KeyChanges, NewKey};

use super::tenants;
use crate::console::view::Faults;
use crate::console::view::format::plain;

/// The option of a [`Question`] that takes what is typed beside it.
const TYPED: &str = "typed";

/// A choice between set answers and one that is typed. `NAME` is its text input, and `NAME.option` its radio buttons.
struct Question {
    name: &'static str,
    title: &'static str,
    /// Each set answer, with its label. The first is the default.
    answers: &'static [(&'static str, &'static str)],
    typed_label: &'static str,
    hint: &'static str,
}

const TOOLS: Question = Question {
    name: "tools",
    title: "Tools",
    answers: &[("*", "All tools")],
    typed_label: "Only these tools",
    hint: "Names or globs, such as get_*, ping. A glob after ! leaves tools out.",
};
const ACCOUNTS: Question = Question {
    name: "accounts",
    title: "Accounts",
    answers: &[("*", "All accounts")],
    typed_label: "Only these accounts",
    hint: "Names or globs of the tenant's connections.",
};
const EXPIRES: Question = Question {
    name: "expires",
    title: "Expires",
    answers: &[("never", "Never"), ("30d", "In 30 days"), ("90d", "In 90 days")],
    typed_label: "At another time",
    hint: "A span such as 12h or 6months, or a date such as 2027-01-31, in UTC.",
};

/// The form's controls, by name: those of each [`Question`], `label`, `user`, `group.NAME`, `search`, `unmatched`, and
/// `was`, which holds what the key allowed when the form was opened to change it.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct KeyForm(BTreeMap<String, String>);

impl KeyForm {
    /// The form for changing this key.
    pub fn of(key: &ApiKey) -> Self {
        let expires = key.expires_at.map_or("never".to_owned(), |end| end.to_string());
        let mut form = BTreeMap::from([("was".to_owned(), limits(key))]);
        for (question, answer) in [(TOOLS, text_of(&key.scope)), (ACCOUNTS, text_of(&key.accounts)), (EXPIRES, expires)]
        {
            form.extend((answer != question.answers[0].0).then(|| (question.name.to_owned(), answer)));
        }
        form.extend(key.user.iter().flat_map(|user| &user.groups).map(|group| (format!("group.{group}"), "on".into())));
        Self(form)
    }

    pub fn new_key(&self, tenant: &Tenant) -> Result<NewKey, Faults> {
        let (user, groups) = (self.filled("user").map(str::parse).transpose(), self.groups());
        let user = user.map_err(|cause: anyhow::Error| Faults::at("user", cause))?;
        if user.is_none() && !groups.is_empty() {
            return Err(Faults::at("user", anyhow!("a key in a group needs a user")));
        }
        Ok(NewKey {
            user: user.map(|id| User::from_id(&id, groups)),
            scope: self.tools()?,
            accounts: self.accounts()?,
            label: self.filled("label").map(str::to_owned),
            expires_at: self.expiry()?,
            searches: self.0.contains_key("search"),
            ..NewKey::unrestricted(Some(tenant.id.clone()))
        })
    }

    /// Whether the key is still as it was when this form was opened. Saving would otherwise undo another's change.
    pub fn is_current(&self, key: &ApiKey) -> bool {
        self.0.get("was") == Some(&limits(key))
    }

    /// Only what was edited, so that the rest is neither read again nor checked again.
    pub fn changes(&self, key: &ApiKey) -> Result<KeyChanges, Faults> {
        let (before, groups) = (Self::of(key), self.groups());
        let is_edited = |question| Ok::<_, Faults>(self.answer(question)? != before.answer(question)?);
        Ok(KeyChanges {
            scope: is_edited(&TOOLS)?.then(|| self.tools()).transpose()?,
            accounts: is_edited(&ACCOUNTS)?.then(|| self.accounts()).transpose()?,
            expires_at: is_edited(&EXPIRES)?.then(|| self.expiry()).transpose()?,
            groups: (groups != before.groups()).then_some(groups),
            role: None,
        })
    }

    pub fn allows_unmatched(&self) -> bool {
        self.0.contains_key("unmatched")
    }

    pub fn tools(&self) -> Result<Scope, Faults> {
        Ok(Scope::typed(&self.globs(&TOOLS)?))
    }

    pub fn groups(&self) -> Vec<String> {
        self.0.keys().filter_map(|name| Some(name.strip_prefix("group.")?.to_owned())).collect()
    }

    fn accounts(&self) -> Result<Scope, Faults> {
        Ok(Scope::of_accounts(&self.globs(&ACCOUNTS)?))
    }

    fn expiry(&self) -> Result<Option<Timestamp>, Faults> {
        let answer = self.answer(&EXPIRES)?;
        if answer.eq_ignore_ascii_case("never") {
            return Ok(None);
        }
        let end = Moment::unambiguous(answer).map_err(|cause| cause.context("the expiry is not valid"));
        Ok(Some(end.map_err(|cause| Faults::at(EXPIRES.name, cause))?.ahead()))
    }

    fn globs(&self, question: &Question) -> Result<Vec<&str>, Faults> {
        let globs = Vec::from_iter(self.answer(question)?.split([',', ' ']).filter(|glob| !glob.is_empty()));
        if globs.is_empty() { Err(question.unanswered()) } else { Ok(globs) }
    }

    /// Text beside a set answer is refused, since either could be what was meant.
    fn answer(&self, question: &Question) -> Result<&str, Faults> {
        match (self.option(question), self.filled(question.name)) {
            (TYPED, typed) => typed.ok_or_else(|| question.unanswered()),
            (answer, None) => Ok(answer),
            (_, Some(_)) => {
                Err(Faults::at(question.name, anyhow!("Choose \"{}\", or clear this.", question.typed_label)))
            }
        }
    }

    fn option(&self, question: &Question) -> &str {
        let unchosen = if self.filled(question.name).is_some() { TYPED } else { question.answers[0].0 };
        self.filled(&format!("{}.option", question.name)).unwrap_or(unchosen)
    }

    fn filled(&self, control: &str) -> Option<&str> {
        self.0.get(control).map(|text| text.trim()).filter(|text| !text.is_empty())
    }

    /// Draws the form for a new key, or for changing `key`.
    pub fn show(&self, settings: &Settings, tenant: &Tenant, key: Option<&ApiKey>, faults: &Faults) -> Markup {
        let home = tenants::link(tenant);
        let action = key.map_or_else(|| format!("{home}/keys"), |key| format!("/keys/{}", key.id));
        let is_unmatched = matches!(
            faults.admin_error(),
            Some(AdminError::UnmatchedGlob(_) | AdminError::UnmatchedAccount(_) | AdminError::UnknownGroup(_))
        );
        html! {
            form .padded .stack method="post" action=(action) data-preview={ (home) "/keys/preview" } autocomplete="off" {
                @if key.is_some() {
                    input type="hidden" name="was" value=[self.0.get("was")];
                } @else {
                    div .fields {
                        (self.text_input("label", "Label", "Who or what will use it.", faults))
                        (self.text_input("user", "User", "The person who holds it, such as ada@example.com.", faults))
                    }
                }
                div .fields { @for question in [TOOLS, ACCOUNTS, EXPIRES] { (self.question(&question, faults)) } }
                @if key.is_none_or(|key| key.user.is_some()) { (self.group_boxes(settings, tenant)) }
                @if key.is_none() { (self.checkbox("search", "List a search in place of the tools, for a long list")) }
                @if is_unmatched || self.allows_unmatched() { (self.checkbox("unmatched", "Accept names that match nothing yet")) }
                div #preview aria-live="polite" {}
                div .row {
                    button .primary { @if key.is_some() { "Save" } @else { "Create key" } }
                    @if key.is_some() { a .button href=(home) { "Cancel" } }
                }
            }
        }
    }

    fn question(&self, question: &Question, faults: &Faults) -> Markup {
        let (name, chosen) = (question.name, self.option(question));
        html! {
            fieldset .field {
                legend { (question.title) }
                @for (value, label) in question.answers.iter().chain(&[(TYPED, question.typed_label)]) {
                    label .row { input type="radio" name={ (name) ".option" } value=(value) checked[*value == chosen]; (label) }
                }
                input name=(name) value=[self.0.get(name)] aria-label=(question.title) aria-invalid=[faults.invalid(name)]
                    data-typed-answer;
                (faults.beside(name))
                small { (question.hint) }
            }
        }
    }

    /// The settings' groups for this tenant, and any other that the key is in.
    fn group_boxes(&self, settings: &Settings, tenant: &Tenant) -> Markup {
        let own =
            settings.groups.iter().filter(|(_, group)| group.tenant.as_ref().is_none_or(|own| *own == tenant.name));
        let names = std::collections::BTreeSet::from_iter(own.map(|(name, _)| name.clone()).chain(self.groups()));
        html! {
            @if !names.is_empty() {
                fieldset .field {
                    legend { "The user's groups " i { "optional" } }
                    div .row { @for name in &names { (self.checkbox(&format!("group.{name}"), &plain(name))) } }
                }
            }
        }
    }

    fn text_input(&self, name: &str, label: &str, hint: &str, faults: &Faults) -> Markup {
        html! {
            label .field {
                span { (label) " " i { "optional" } }
                input name=(name) value=[self.0.get(name)] aria-invalid=[faults.invalid(name)];
                (faults.beside(name))
                small { (hint) }
            }
        }
    }

    fn checkbox(&self, name: &str, label: &str) -> Markup {
        html! { label .row { input type="checkbox" name=(name) checked[self.0.contains_key(name)]; (label) } }
    }
}

impl Question {
    fn unanswered(&self) -> Faults {
        Faults::at(self.name, anyhow!("Fill this in, or choose \"{}\".", self.answers[0].1))
    }
}

/// Puts a refusal by `admin::keys` beside the control that it is about.
pub fn place(cause: anyhow::Error) -> Faults {
    let control = match AdminError::of(&cause) {
        Some(AdminError::UnmatchedGlob(_)) => Some(TOOLS.name),
        Some(AdminError::UnmatchedAccount(_)) => Some(ACCOUNTS.name),
        _ if cause.to_string().starts_with("the expiry") => Some(EXPIRES.name),
        _ if cause.to_string().starts_with("the label") => Some("label"),
        _ => None,
    };
    match control {
        Some(control) => Faults::at(control, cause),
        None => cause.into(),
    }
}

/// A scope as it is typed. One with no globs allows nothing, while a blank in the form stands for all.
pub fn text_of(scope: &Scope) -> String {
    let globs = Vec::<String>::from(scope.clone());
    if globs.is_empty() { "!*".to_owned() } else { globs.join(", ") }
}

fn limits(key: &ApiKey) -> String {
    json!([key.scope, key.accounts, key.user.as_ref().map(|user| &user.groups), key.expires_at]).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_has_one_reading_or_is_refused() {
        for (option, typed, expected) in [
            ("", "", Some("*")),
            ("*", " ", Some("*")),
            ("", "a,b", Some("a, b")),
            (TYPED, " !a ", Some("*, !a")),
            (TYPED, "", None),
            (TYPED, " , ", None),
            ("*", "a", None),
        ] {
            let form = KeyForm([("tools.option".into(), option.into()), ("tools".into(), typed.into())].into());
            assert_eq!(form.tools().ok().as_ref().map(text_of).as_deref(), expected, "{option} {typed}");
        }
    }
}
