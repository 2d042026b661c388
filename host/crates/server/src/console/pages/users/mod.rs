//! The pages that show tenants' users: those who have a key, or a connection of their own.

mod list;
mod user;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query};
use axum::routing::{get, post};
use model::{Tenant, UserId};
use serde::Deserialize;

use crate::console::session::{Operator, SignIns};
use crate::console::view::{PageResult, Problem, address};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    /// A user's id is no part of the path, since it may be a URL, or `..`.
    user: String,
    tenant: String,
    search: String,
    /// The last user of the page before, as `TENANT ID`.
    after: String,
}

pub fn routes() -> Router<Arc<SignIns>> {
    Router::new()
        .route("/users", get(of_any_tenant))
        .route("/users/{tenant}", get(of_tenant))
        .route("/users/{tenant}/remove", post(user::remove))
}

async fn of_any_tenant(operator: Operator, Query(choice): Query<Choice>) -> PageResult {
    list::show(&operator, &choice).await
}

async fn of_tenant(operator: Operator, Path(tenant): Path<String>, Query(choice): Query<Choice>) -> PageResult {
    match choice.user.trim() {
        "" => list::show(&operator, &Choice { tenant, ..choice }).await,
        id => user::show(&operator, &*find_tenant(&operator, &tenant).await?, &parse_id(id)?).await,
    }
}

fn link(tenant: &str, user: &UserId) -> String {
    address(&format!("/users/{tenant}"), &[("user", user)])
}

async fn find_tenant(operator: &Operator, name: &str) -> Result<Arc<Tenant>, Problem> {
    Ok(admin::tenants::find(&operator.host.store.tenants, &name.parse().map_err(Problem::not_found)?).await?)
}

fn parse_id(id: &str) -> Result<UserId, Problem> {
    id.parse().map_err(Problem::not_found)
}
