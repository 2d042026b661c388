//! What one replica tells the others about a client's session, such as an answer for a call that runs elsewhere.
//!
//! Notes are numbered in the order of their commits, so a reader that remembers the last number misses none.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use model::TenantId;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::database::Database;
use crate::{new_id, now};

const SEALED_AS: &[u8] = b"session note";
/// The least time between two notes of a tenant's, and how many of its newest are kept.
const PACE: Duration = Duration::from_millis(10);
const KEPT_OF_A_TENANT: i64 = 10_000;

#[derive(Clone)]
pub struct SessionNotes {
    database: Arc<Database>,
    /// Tells this process's notes from the others'.
    writer: Arc<str>,
    /// One note is written at a time, so that a flood of them takes only one of the pool's connections.
    turn: Arc<Mutex<()>>,
    /// When each tenant may write its next note.
    next_turns: Arc<parking_lot::Mutex<HashMap<TenantId, Instant>>>,
}

pub struct SessionNote<'a> {
    pub tenant: &'a TenantId,
    pub session: &'a str,
    /// A note replaces the session's earlier one on the same topic.
    pub topic: &'a str,
    pub body: Vec<u8>,
}

impl SessionNotes {
    pub(crate) fn new(database: Arc<Database>) -> Self {
        Self { database, writer: new_id().into(), turn: Arc::default(), next_turns: Arc::default() }
    }

    /// The session and the topic are stored as digests, and the body encrypted, since it may hold what a person typed.
    pub async fn write(&self, note: SessionNote<'_>, kept: Duration) -> Result<()> {
        tokio::time::sleep_until(self.next_turn(note.tenant)).await;
        let (keyring, _turn) = (&self.database.keyring, self.turn.lock().await);
        self.database.revisions.ensure_reachable()?;
        let mut write = self.database.pool.begin().await?;
        let number = sqlx::query_scalar("UPDATE revision SET last_note = last_note + 1 RETURNING last_note");
        let number: i64 = number.fetch_one(&mut *write).await?;
        sqlx::query(
            "INSERT INTO session_notes (session, topic, number, writer, expires_at, sealed, tenant_id) \
             VALUES ($1, $2, $3, $4, $5, $6, $7) \
             ON CONFLICT (session, topic) DO UPDATE SET number = $3, writer = $4, expires_at = $5, sealed = $6",
        )
        .bind(keyring.digest(note.session))
        .bind(keyring.digest(note.topic))
        .bind(number)
        .bind(&*self.writer)
        .bind(now() + kept.as_millis() as i64)
        .bind(keyring.state.seal(&note.body, SEALED_AS))
        .bind(&**note.tenant)
        .execute(&mut *write)
        .await?;
        Ok(write.commit().await?)
    }

    /// The bodies of one session's notes, oldest first.
    pub async fn of_session(&self, session: &str) -> Result<Vec<Vec<u8>>> {
        let select = sqlx::query_scalar("SELECT sealed FROM session_notes WHERE session = $1 ORDER BY number");
        let sealed: Vec<Vec<u8>> =
            select.bind(self.database.keyring.digest(session)).fetch_all(&self.database.pool).await?;
        Ok(sealed.iter().filter_map(|sealed| self.open(sealed)).collect())
    }

    /// The bodies of the notes that other processes have written since the number `seen`, which this advances. With no
    /// number yet, it starts from now.
    pub async fn from_others(&self, seen: &mut Option<i64>) -> Result<Vec<Vec<u8>>> {
        self.database.revisions.ensure_reachable()?;
        let Some(seen) = seen else {
            *seen = Some(sqlx::query_scalar("SELECT last_note FROM revision").fetch_one(&self.database.pool).await?);
            return Ok(Vec::new());
        };
        let select =
            sqlx::query_as("SELECT number, writer, sealed FROM session_notes WHERE number > $1 ORDER BY number");
        let notes: Vec<(i64, String, Vec<u8>)> = select.bind(*seen).fetch_all(&self.database.pool).await?;
        *seen = notes.last().map_or(*seen, |(number, ..)| *number);
        Ok(notes
            .iter()
            .filter(|(_, writer, _)| *writer != *self.writer)
            .filter_map(|(.., sealed)| self.open(sealed))
            .collect())
    }

    /// Also removes the oldest notes of a tenant that has too many.
    pub async fn remove_expired(&self) -> Result<()> {
        self.next_turns.lock().retain(|_, turn| *turn > Instant::now());
        sqlx::query(
            "DELETE FROM session_notes WHERE number IN (SELECT number FROM (SELECT number, \
             ROW_NUMBER() OVER (PARTITION BY tenant_id ORDER BY number DESC) AS place FROM session_notes) AS ranked \
             WHERE place > $1)",
        )
        .bind(KEPT_OF_A_TENANT)
        .execute(&self.database.pool)
        .await?;
        sqlx::query("DELETE FROM session_notes WHERE expires_at < $1").bind(now()).execute(&self.database.pool).await?;
        Ok(())
    }

    fn next_turn(&self, tenant: &TenantId) -> Instant {
        let (mut turns, now) = (self.next_turns.lock(), Instant::now());
        *turns.entry(tenant.clone()).and_modify(|turn| *turn = now.max(*turn + PACE)).or_insert(now)
    }

    fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        self.database.keyring.state.open(sealed, SEALED_AS)
    }
}
