//! The list of users, filtered and a page at a time.

use admin::users::{ListedUser, UserPage, UserQuery};
use maud::{Markup, html};

use super::{Choice, link};
use crate::console::session::Operator;
use crate::console::view::format::{count, plain};
use crate::console::view::{Page, PageResult, Section, Tone, address, notice, table};

/// How many users a page has.
const PAGE: u32 = 50;
const ABOUT: &str = "Those who have a key, or a connection of their own. Someone who only calls with a token has nothing \
    stored, and is found in the audit log.";

pub(super) async fn show(operator: &Operator, choice: &Choice) -> PageResult {
    let (store, typed) = (&operator.host.store, choice.tenant.trim());
    let tenant = match typed.parse() {
        Ok(name) => store.tenants.find(&name).await?,
        Err(_) => None,
    };
    let found = if tenant.is_none() && !typed.is_empty() {
        html! { div .padded { (notice(Tone::Bad, &format!("There is no tenant {typed}."))) } }
    } else {
        let (tenant, after) =
            (tenant.as_ref().map(|tenant| &tenant.id), choice.after.split_once(' ').unwrap_or_default());
        let query = UserQuery { tenant, search: &choice.search, after, most: PAGE };
        users(&admin::users::list(store, query).await?, choice)
    };
    let body = html! {
        section .card aria-label="Users" {
            form .filters action="/users" role="search" {
                label .field { span { "Tenant" } input name="tenant" value=(typed); }
                label .field { span { "Part of the id" } input type="search" name="search" value=(choice.search); }
                button { "Filter" }
            }
            (found)
        }
    };
    Ok(Page::new(Section::Users, ABOUT).show(operator, body))
}

fn users(UserPage { users, has_more }: &UserPage, choice: &Choice) -> Markup {
    let page_after =
        |after: &str| address("/users", &[("tenant", &choice.tenant), ("search", &choice.search), ("after", after)]);
    let rows = html! {
        @for ListedUser { tenant, id, groups, active_keys, connections } in users {
            tr {
                th .wide scope="row" { a href=(link(tenant, id)) { (plain(id)) } }
                td { a href={ "/tenants/" (tenant) } { (tenant) } }
                td { @if groups.is_empty() { span .muted { "None" } } @else { (plain(&groups.join(", "))) } }
                td .number { (count(*active_keys)) }
                td .number { (count(*connections)) }
            }
        }
    };
    html! {
        (table(&["User", "Tenant", "Groups of their keys", ">Active keys", ">Connections"], rows))
        @if *has_more || !choice.after.is_empty() {
            nav .foot aria-label="Pages of users" {
                @if !choice.after.is_empty() { a .button href=(page_after("")) { "First" } }
                @if let Some(last) = users.last().filter(|_| *has_more) {
                    a .button href=(page_after(&format!("{} {}", last.tenant, last.id))) { "Next" }
                }
            }
        }
    }
}
