//! One session with PostgreSQL.
//!
//! A query takes one round trip, which also opens its transaction and cleans up after it. It runs as a cursor, since the
//! server admits nothing but a query there, and works out no more rows than are fetched. Parameters and values travel as
//! text, so the server itself converts every type.

mod reply;
mod start;
mod values;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::frontend;
use postgres_protocol::{IsNull, Oid};

use self::reply::{Reply, RowBudget};
use self::values::Format;
use crate::error::{Result, malformed, wrong_parameter_count};
use crate::rows::{Changes, Rows};
use crate::server::Server;
use crate::statement::{Bounds, Parameter, Statement};
use crate::wire::{Stage, Wire};

const DECLARE: &str = "DECLARE mortise NO SCROLL CURSOR FOR ";
/// Gives the type of an array's items, or the base of that if it is a domain, and the sign between them.
const ARRAY_ITEM: &str = "SELECT coalesce(nullif(item.typbasetype, 0), item.oid), item.typdelim \
    FROM pg_catalog.pg_type item WHERE item.typarray = $1 \
    AND item.oid = (SELECT typelem FROM pg_catalog.pg_type WHERE oid = $1)";
const MAX_KNOWN_TYPES: usize = 2048;
/// A request to cancel is lost if it comes between two of the session's messages, so it is sent again.
const CANCEL_INTERVAL: Duration = Duration::from_millis(300);
const TERMINATE: &[u8] = b"X\0\0\0\x04";

pub struct PostgresSession {
    pub wire: Wire,
    server: Arc<Server>,
    /// The process and the secret by which another connection cancels this one's statement.
    cancel_key: (i32, i32),
    /// The account's own `statement_timeout`, which the host never lengthens.
    own_timeout: Option<Duration>,
    /// Whether the server is set to print floats with too few digits.
    rounds_floats: bool,
    /// The types that are not built in, as far as they have been met.
    known_types: HashMap<Oid, Format>,
}

/// Messages that are sent at once. After an error, the server skips the rest of them.
#[derive(Default)]
struct Batch(BytesMut);

impl PostgresSession {
    pub async fn run(&mut self, statement: &Statement, bounds: &Bounds) -> Result<String> {
        let mut reply = self.exchange(self.batch_for(statement, bounds)?, RowBudget::of(statement, bounds)).await?;
        if let Some(error) = reply.error.take() {
            _ = self.end_transaction("ROLLBACK").await;
            let offset = if statement.writes { 0 } else { DECLARE.len() };
            return match reply.parameter_count {
                Some(needed) if needed != statement.parameters.len() => {
                    Err(wrong_parameter_count(needed, statement.parameters.len()).into())
                }
                // The statement is sound, and only the values that stood in for its parameters were not.
                Some(_) if statement.is_prepare_only && error.is_about_data() => {
                    Ok(Rows::new(&reply.names, bounds).finish(None))
                }
                _ => Err(error.of_statement(offset).into()),
            };
        }
        if let Some(needed) = reply.parameter_count.filter(|needed| *needed != statement.parameters.len()) {
            self.wire.stage = Stage::Spent;
            return Err(wrong_parameter_count(needed, statement.parameters.len()).into());
        }
        let rows = self.rows_of(&reply, bounds).await?;
        if statement.changes_data() {
            self.end_transaction("COMMIT").await?;
        } else if !reply.is_abandoned {
            self.wire.stage = Stage::Ready;
        }
        Ok(rows.finish(statement.changes_data().then_some(Changes { rows: reply.last_count, last_insert_id: None })))
    }

    /// Cancels the statement from another connection. Closing this one alone would leave the server working.
    pub async fn stop(&mut self) -> Result<()> {
        let mut request = BytesMut::new();
        frontend::cancel_request(self.cancel_key.0, self.cancel_key.1, &mut request);
        loop {
            let mut other = start::secured(&self.server, Wire::connect(self.wire.peer).await?).await?;
            other.send(&request).await?;
            if tokio::time::timeout(CANCEL_INTERVAL, self.wire.close()).await.is_ok() {
                return Ok(());
            }
        }
    }

    /// A write is left uncommitted, so that one whose caller has gone by the time it ends is rolled back.
    fn batch_for(&self, statement: &Statement, bounds: &Bounds) -> io::Result<Batch> {
        let mut batch = Batch::default();
        batch.command(if statement.changes_data() { "BEGIN" } else { "BEGIN READ ONLY" })?;
        let timeout = bounds.server_timeout().min(self.own_timeout.unwrap_or(Duration::MAX));
        batch.command(&format!("SET LOCAL statement_timeout = {}", timeout.as_millis()))?;
        if self.rounds_floats {
            batch.command("SET LOCAL extra_float_digits = 3")?;
        }
        batch.prepare(&[if statement.writes { "" } else { DECLARE }, &statement.text].concat())?;
        // Declaring a cursor runs nothing of its query, and does check the account's privileges.
        if !(statement.writes && statement.is_prepare_only) {
            batch.execute(&statement.parameters)?;
        }
        if !statement.writes && !statement.is_prepare_only {
            frontend::parse("", &format!("FETCH {} FROM mortise", bounds.rows + 1), [], &mut batch.0)?;
            batch.bind(&[])?;
            frontend::describe(b'P', "", &mut batch.0)?;
            frontend::execute("", 0, &mut batch.0)?;
        }
        if !statement.changes_data() {
            batch.end_transaction("ROLLBACK")?;
        }
        Ok(batch)
    }

    async fn exchange(&mut self, mut batch: Batch, budget: RowBudget) -> io::Result<Reply> {
        frontend::sync(&mut batch.0);
        self.wire.send(&batch.0).await?;
        Reply::read(&mut self.wire, budget).await
    }

    async fn end_transaction(&mut self, command: &str) -> Result<()> {
        let mut batch = Batch::default();
        batch.end_transaction(command)?;
        let reply = self.exchange(batch, RowBudget::ONE_SMALL_ROW).await?;
        self.wire.stage = if reply.error.is_none() { Stage::Ready } else { Stage::Spent };
        // Once the transaction has ended, a failure to clean up only costs the session.
        reply.error.filter(|_| reply.commands == 0).map_or(Ok(()), |error| Err(error.of_statement(0).into()))
    }

    /// The values of a small query's one row, if it has one.
    async fn look_up(&mut self, query: &str, parameters: &[Parameter]) -> Result<Option<Vec<String>>> {
        let mut batch = Batch::default();
        batch.prepare(query)?;
        batch.execute(parameters)?;
        let reply = self.exchange(batch, RowBudget::ONE_SMALL_ROW).await?;
        if let Some(error) = reply.error {
            return Err(error.of_statement(0).into());
        }
        let Some(row) = reply.rows.first() else { return Ok(None) };
        let text = |range: Option<_>| Ok(String::from_utf8_lossy(&row.buffer()[range.unwrap_or(0..0)]).into_owned());
        Ok(Some(row.ranges().map(text).collect()?))
    }

    async fn rows_of(&mut self, reply: &Reply, bounds: &Bounds) -> Result<Rows> {
        let mut rows = Rows::new(&reply.names, bounds);
        let formats = if reply.rows.is_empty() { Vec::new() } else { self.formats_of(reply).await? };
        for row in &reply.rows {
            let mut ranges = row.ranges();
            rows.push(formats.len(), |index, output| {
                match ranges.next()?.ok_or_else(malformed)? {
                    Some(range) => formats[index].write(&row.buffer()[range], output),
                    None => output.null(),
                }
                Ok(())
            })?;
        }
        if reply.is_cut {
            rows.cut();
        }
        Ok(rows)
    }

    async fn formats_of(&mut self, reply: &Reply) -> Result<Vec<Format>> {
        if self.known_types.len() > MAX_KNOWN_TYPES {
            self.known_types.clear();
        }
        let (mut formats, mut spare_session) = (Vec::new(), None);
        for oid in &reply.types {
            let format = match Format::built_in(*oid).or(self.known_types.get(oid).copied()) {
                Some(format) => format,
                None => {
                    // This session cannot be asked while the rest of a result is on its way.
                    if reply.is_abandoned && spare_session.is_none() {
                        let wire = Wire::connect(self.wire.peer).await?;
                        spare_session = Some(Box::pin(Self::start(&self.server, wire)).await?);
                    }
                    let session = spare_session.as_mut().unwrap_or(&mut *self);
                    let item = session.look_up(ARRAY_ITEM, &[Parameter::Number(oid.to_string())]).await?;
                    *self.known_types.entry(*oid).or_insert(Format::of_other(item.as_deref()))
                }
            };
            formats.push(format);
        }
        Ok(formats)
    }
}

impl Drop for PostgresSession {
    fn drop(&mut self) {
        if matches!(self.wire.stage, Stage::Ready | Stage::Spent) {
            self.wire.say_goodbye(TERMINATE);
        }
    }
}

impl Batch {
    fn command(&mut self, text: &str) -> io::Result<()> {
        frontend::parse("", text, [], &mut self.0)?;
        self.execute(&[])
    }

    /// `DISCARD ALL` takes away what outlasts a transaction, such as advisory locks and temporary tables.
    fn end_transaction(&mut self, command: &str) -> io::Result<()> {
        self.command(command)?;
        self.command("DISCARD ALL")
    }

    /// The server refuses text that holds several statements, and works out the parameters' types.
    fn prepare(&mut self, text: &str) -> io::Result<()> {
        frontend::parse("", text, [], &mut self.0)?;
        frontend::describe(b'S', "", &mut self.0)
    }

    fn execute(&mut self, parameters: &[Parameter]) -> io::Result<()> {
        self.bind(parameters)?;
        frontend::execute("", 0, &mut self.0)
    }

    fn bind(&mut self, parameters: &[Parameter]) -> io::Result<()> {
        let write = |parameter: &Parameter, buffer: &mut BytesMut| {
            let text = values::text_of(parameter);
            buffer.extend_from_slice(text.as_deref().unwrap_or_default().as_bytes());
            Ok(if text.is_some() { IsNull::No } else { IsNull::Yes })
        };
        frontend::bind("", "", [], parameters, write, [], &mut self.0)
            .map_err(|_| io::Error::other("the parameters are too large"))
    }
}
