//! Reads PostgreSQL's answer to a batch of messages. Each message states its length, so none that is too large is held.

use std::io;

use fallible_iterator::FallibleIterator;
use model::{Code, Failure};
use postgres_protocol::Oid;
use postgres_protocol::message::backend::{DATA_ROW_TAG, DataRowBody, ErrorResponseBody, Message};

use crate::error::{database_said, malformed};
use crate::rows::MAX_DROPPED_BYTES;
use crate::statement::{Bounds, Statement};
use crate::wire::{Stage, Wire};

const HEADER_BYTES: usize = 5;
/// The longest message that is not a row. An error may quote a parameter.
const MAX_MESSAGE_BYTES: usize = 8 << 20;
const QUERY_CANCELED: &str = "57014";

/// How many rows to keep. They become JSON only once their types are known, and are then cut to the exact size.
#[derive(Clone, Copy)]
pub struct RowBudget {
    rows: usize,
    bytes: usize,
    /// How much to read and drop after those. A write's rows are all read, since it must run to its end.
    dropped_bytes: usize,
}

#[derive(Default)]
pub struct Reply {
    pub parameter_count: Option<usize>,
    pub names: Vec<String>,
    pub types: Vec<Oid>,
    pub rows: Vec<DataRowBody>,
    /// Whether rows were left out.
    pub is_cut: bool,
    /// Whether the rest of the answer was left unread, so that the session is of no more use.
    pub is_abandoned: bool,
    /// How many of the batch's statements ran to their end.
    pub commands: usize,
    /// The rows that the last of those affected.
    pub last_count: u64,
    pub error: Option<ServerError>,
}

#[derive(Default)]
pub struct ServerError {
    state: String,
    message: String,
    /// Its detail and its hint.
    notes: Vec<String>,
    position: Option<usize>,
    is_fatal: bool,
}

impl RowBudget {
    pub const ONE_SMALL_ROW: Self = Self { rows: 1, bytes: 1024, dropped_bytes: usize::MAX };

    /// A row of one digit takes three times as much on the wire as in JSON, and hardly any other takes more.
    pub fn of(statement: &Statement, bounds: &Bounds) -> Self {
        let dropped_bytes = if statement.writes { usize::MAX } else { MAX_DROPPED_BYTES };
        Self { rows: bounds.rows, bytes: bounds.bytes.saturating_mul(3), dropped_bytes }
    }
}

impl Reply {
    pub async fn read(wire: &mut Wire, mut budget: RowBudget) -> io::Result<Self> {
        let mut reply = Self::default();
        loop {
            let (tag, length) = next_header(wire).await?;
            let message = if tag == DATA_ROW_TAG {
                reply.is_cut |= reply.rows.len() == budget.rows || length > budget.bytes;
                if reply.is_cut {
                    let Some(left) = budget.dropped_bytes.checked_sub(length) else {
                        return Ok(Self { is_abandoned: true, ..reply });
                    };
                    budget.dropped_bytes = left;
                    wire.skip(length).await?;
                    continue;
                }
                budget.bytes -= length;
                take_message(wire, length).await?
            } else {
                next_message(wire).await?
            };
            match message {
                Message::ParseComplete => wire.stage = Stage::Running,
                Message::ParameterDescription(body) => reply.parameter_count = Some(body.parameters().count()?),
                Message::RowDescription(body) => {
                    let columns = body.fields().map(|field| Ok((field.name().to_owned(), field.type_oid())));
                    (reply.names, reply.types) = columns.unzip()?;
                }
                Message::DataRow(row) => reply.rows.push(row),
                Message::CommandComplete(body) => {
                    reply.commands += 1;
                    reply.last_count = body.tag()?.rsplit(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0);
                }
                Message::ErrorResponse(body) => match ServerError::parse(&body)? {
                    error if error.is_fatal => return Err(io::Error::other(error.message)),
                    error => reply.error = Some(error),
                },
                Message::ReadyForQuery(_) => return Ok(reply),
                _ => {}
            }
        }
    }
}

impl ServerError {
    pub fn parse(body: &ErrorResponseBody) -> io::Result<Self> {
        let (mut error, mut fields) = (Self::default(), body.fields());
        while let Some(field) = fields.next()? {
            let value = String::from_utf8_lossy(field.value_bytes()).into_owned();
            match field.type_() {
                b'C' => error.state = value.chars().take(5).collect(),
                b'M' => error.message = value,
                b'D' | b'H' => error.notes.push(value),
                b'P' => error.position = value.parse().ok(),
                b'V' => error.is_fatal = value != "ERROR",
                _ => {}
            }
        }
        Ok(error)
    }

    /// Whether it is of the classes "data exception" and "integrity constraint violation".
    pub fn is_about_data(&self) -> bool {
        self.state.starts_with("22") || self.state.starts_with("23")
    }

    /// `offset` is how many characters the host put before the statement.
    pub fn of_statement(self, offset: usize) -> Failure {
        let position = self.position.and_then(|position| position.checked_sub(offset));
        let mut message = self.message + &position.map(|at| format!(", at character {at}")).unwrap_or_default();
        self.notes.iter().for_each(|note| message += &format!(". {}", note.trim_end_matches('.')));
        let code = if self.state == QUERY_CANCELED { Code::Timeout } else { Code::Sql };
        database_said(code, &message).with("sqlState", self.state)
    }

    /// A wrong account or database needs a new `connect`. Anything else, such as a server that is starting, may pass.
    pub fn of_login(self) -> Failure {
        let is_lasting = ["28", "3D", "42"].iter().any(|class| self.state.starts_with(class));
        database_said(if is_lasting { Code::Reconnect } else { Code::Network }, &self.message)
    }
}

/// The next message, which must not be a row.
pub async fn next_message(wire: &mut Wire) -> io::Result<Message> {
    match next_header(wire).await? {
        (_, length) if length > MAX_MESSAGE_BYTES => Err(malformed()),
        (_, length) => take_message(wire, length).await,
    }
}

/// The next message's tag, and its length with its header.
async fn next_header(wire: &mut Wire) -> io::Result<(u8, usize)> {
    let header = wire.peek(HEADER_BYTES).await?;
    let length = u32::from_be_bytes([header[1], header[2], header[3], header[4]]) as usize + 1;
    if length < HEADER_BYTES { Err(malformed()) } else { Ok((header[0], length)) }
}

async fn take_message(wire: &mut Wire, length: usize) -> io::Result<Message> {
    Message::parse(&mut wire.take(length).await?).ok().flatten().ok_or_else(malformed)
}
