//! Leases: named locks that hold across processes, and lapse when their holder dies.

use std::time::Duration;

use anyhow::Result;
use sqlx::AnyPool;
use tokio_util::task::AbortOnDropHandle;

use crate::{new_id, now};

const TERM: Duration = Duration::from_secs(6);
const RETRY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Leases(pub(crate) AnyPool);

/// Renews itself until it is released or dropped.
pub struct Lease {
    pool: AnyPool,
    name: String,
    holder: String,
    renewal: AbortOnDropHandle<()>,
}

impl Leases {
    /// Waits until nobody else holds `name`.
    pub async fn acquire(&self, name: &str) -> Result<Lease> {
        let (pool, name, holder) = (self.0.clone(), name.to_owned(), new_id());
        while !take(&pool, &name, &holder, TERM).await? {
            tokio::time::sleep(RETRY).await;
        }
        let renewal = AbortOnDropHandle::new(tokio::spawn(keep_renewing(pool.clone(), name.clone(), holder.clone())));
        Ok(Lease { pool, name, holder, renewal })
    }

    /// True for only the first who asks within `term`.
    pub async fn claim_once(&self, name: &str, term: Duration) -> Result<bool> {
        sqlx::query("DELETE FROM leases WHERE expires_at < $1").bind(now()).execute(&self.0).await?;
        take(&self.0, name, &new_id(), term).await
    }
}

impl Lease {
    pub async fn release(self) {
        drop(self.renewal);
        let delete =
            sqlx::query("DELETE FROM leases WHERE name = $1 AND holder = $2").bind(self.name).bind(self.holder);
        // If this fails, the lease lapses.
        let _ = delete.execute(&self.pool).await;
    }
}

async fn take(pool: &AnyPool, name: &str, holder: &str, term: Duration) -> Result<bool> {
    let take = "INSERT INTO leases (name, holder, expires_at) VALUES ($1, $2, $3) ON CONFLICT (name) \
                DO UPDATE SET holder = $2, expires_at = $3 WHERE leases.expires_at < $4";
    let take = sqlx::query(take).bind(name).bind(holder).bind(now() + term.as_millis() as i64).bind(now());
    Ok(take.execute(pool).await?.rows_affected() == 1)
}

async fn keep_renewing(pool: AnyPool, name: String, holder: String) {
    loop {
        tokio::time::sleep(TERM / 4).await;
        let renew = sqlx::query("UPDATE leases SET expires_at = $3 WHERE name = $1 AND holder = $2");
        let _ = renew.bind(&name).bind(&holder).bind(now() + TERM.as_millis() as i64).execute(&pool).await;
    }
}
