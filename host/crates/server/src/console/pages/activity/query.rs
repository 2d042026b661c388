//! The Audit page's filter, as its form and its addresses hold it.

use admin::audit::{check_span, parse_since, parse_until};
use anyhow::{Context, Result};
use maud::{Markup, html};
use serde::Deserialize;
use store::{AuditFilter, RowPlace, TenantNames};

use crate::console::view::{address, text_field};

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct AuditQuery {
    pub tenant: String,
    pub user: String,
    pub tool: String,
    pub event: String,
    pub since: String,
    pub until: String,
    pub follow: String,
    /// The last row of the page before. It is no part of the filter, so an export ignores it.
    pub before: String,
}

impl AuditQuery {
    pub fn filter(&self, tenants: &TenantNames) -> Result<AuditFilter> {
        let since = filled(&self.since).map(parse_since).transpose().context("the time in Since is not valid")?;
        let until = filled(&self.until).map(parse_until).transpose().context("the time in Until is not valid")?;
        check_span(since, until)?;
        let Self { user, tool, event, .. } = self.clone();
        Ok(AuditFilter { tenant: tenants.id(&self.tenant), user, tool, event, since, until })
    }

    pub fn place(&self) -> Result<Option<RowPlace>> {
        filled(&self.before).map(str::parse).transpose().context("the address names no page. Press Filter")
    }

    /// The first page of the same filter, not followed.
    pub fn first_page(&self) -> Self {
        Self { follow: String::new(), before: String::new(), ..self.clone() }
    }

    pub fn address(&self, path: &str) -> String {
        let Self { tenant, user, tool, event, since, until, follow, before } = self;
        let names = ["tenant", "user", "tool", "event", "since", "until", "follow", "before"];
        let values = [tenant, user, tool, event, since, until, follow, before].map(String::as_str);
        address(path, &Vec::from_iter(names.into_iter().zip(values)))
    }

    /// The export buttons send this same form, so a file has the rows of what is typed, filtered yet or not.
    pub fn form(&self) -> Markup {
        html! {
            form .filters action="/audit" role="search" {
                (text_field("Tenant", &self.tenant, "Any"))
                (text_field("User", &self.user, "Any"))
                (text_field("Tool", &self.tool, "ping, or github_*"))
                (text_field("Event", &self.event, "key, or tool_failed"))
                (text_field("Since", &self.since, "2h, or 2027-01-31"))
                (text_field("Until", &self.until, "Now"))
                input type="hidden" name="follow" value=(self.follow);
                div .row {
                    button .primary { "Filter" }
                    button formmethod="post" formaction="/audit/export/csv" { "Export CSV" }
                    button formmethod="post" formaction="/audit/export/jsonl" { "Export JSON Lines" }
                }
            }
        }
    }
}

fn filled(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}
