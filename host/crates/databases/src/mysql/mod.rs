//! One session with MySQL or MariaDB. Every statement is prepared, and the session is reset after it.

mod packets;
mod start;
mod values;

use std::sync::Arc;

use model::{Code, Failure};
use mysql_common::constants::StatusFlags;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{Column, StmtPacket};

use self::packets::{Done, END_OF_ROWS, ERROR, IfTooLong, MAX_PACKET_BYTES, OK, Packets, ServerError};
use crate::error::{Error, Result, malformed, mixed_placeholders, not_a_query, wrong_parameter_count};
use crate::rows::{Changes, MAX_DROPPED_BYTES, Rows};
use crate::server::Server;
use crate::sql_text::{Dialect, first_word, with_question_marks};
use crate::statement::{Bounds, Parameter, Statement};
use crate::wire::{Stage, Wire};

const QUERY: u8 = 0x03;
const PREPARE: u8 = 0x16;
const EXECUTE: u8 = 0x17;
const RESET_CONNECTION: u8 = 0x1f;
const QUIT: &[u8] = &[1, 0, 0, 0, 1];
/// The most that the descriptions of a result's columns may take. It has room for MySQL's 4,096 columns.
const MAX_COLUMNS_BYTES: usize = 2 << 20;

pub struct MysqlSession {
    pub packets: Packets,
    server: Arc<Server>,
    /// The number by which another session kills this one.
    id: u32,
    is_mariadb: bool,
}

/// One result of a statement. A procedure may give several.
struct ResultSet {
    rows: Rows,
    changes: Changes,
    /// None if the rest of it was left unread, so that the session is of no more use.
    status: Option<StatusFlags>,
}

impl MysqlSession {
    pub async fn run(&mut self, statement: &Statement, bounds: &Bounds) -> Result<String> {
        let status = self.query(&self.settings_for(statement, bounds)).await?.status;
        self.packets.wire.stage = Stage::Running;
        let result = self.transaction(statement, bounds, status).await;
        if !matches!(result, Err(Error::Io(_)) | Ok(ResultSet { status: None, .. })) {
            // A reset rolls back, and frees locks, variables and temporary tables. It keeps a role that a procedure set.
            let is_reset = self.packets.command(RESET_CONNECTION, &[]).await.is_ok();
            let is_call = first_word(&statement.text, Dialect::Mysql).eq_ignore_ascii_case("call");
            self.packets.wire.stage = if is_reset && !is_call { Stage::Ready } else { Stage::Spent };
        }
        result.map(|result| result.rows.finish(statement.changes_data().then_some(result.changes)))
    }

    /// Kills this session from another. Closing it alone would leave the server working.
    pub async fn stop(&mut self) -> Result<()> {
        let mut other = Self::start(&self.server, Wire::connect(self.packets.wire.peer).await?).await?;
        other.query(&format!("KILL CONNECTION {}", self.id)).await.map(drop)
    }

    /// A reset undoes all of these. The server's own timer is never lengthened.
    fn settings_for(&self, statement: &Statement, bounds: &Bounds) -> String {
        let shorter = |timer: &str, time: String| format!("IF(@@{timer} > 0, LEAST(@@{timer}, {time}), {time})");
        let timeout = bounds.server_timeout();
        let timer = if self.is_mariadb {
            format!("max_statement_time = {}", shorter("max_statement_time", format!("{:.3}", timeout.as_secs_f64())))
        } else {
            // MySQL makes a decimal of an unsigned and a signed integer, and then refuses that for this variable.
            let time = shorter("max_execution_time", timeout.as_millis().to_string());
            format!("max_execution_time = CAST({time} AS UNSIGNED)")
        };
        let rows = if statement.writes { "DEFAULT".to_owned() } else { (bounds.rows + 1).to_string() };
        format!("SET NAMES utf8mb4, autocommit = 0, sql_select_limit = {rows}, {timer}")
    }

    async fn query(&mut self, text: &str) -> Result<Done> {
        self.packets.command(QUERY, text.as_bytes()).await
    }

    async fn transaction(&mut self, statement: &Statement, bounds: &Bounds, status: StatusFlags) -> Result<ResultSet> {
        // `START TRANSACTION READ ONLY` would not do, since a statement that changes a table's shape ends it first.
        if !statement.writes {
            self.query("SET SESSION TRANSACTION READ ONLY").await?;
        }
        let has_escapes = !status.contains(StatusFlags::SERVER_STATUS_NO_BACKSLASH_ESCAPES);
        let (text, numbers) = with_question_marks(&statement.text, has_escapes);
        let prepared = self.prepare(&text).await?;
        let parameters = in_order(&statement.parameters, &numbers, prepared.num_params().into())?;
        // `SELECT ... INTO OUTFILE` counts as read-only for the server, and is known by its lack of columns.
        if !statement.writes && prepared.num_columns() == 0 {
            return Err(not_a_query().into());
        }
        if statement.is_prepare_only {
            return Ok(ResultSet {
                rows: Rows::new(&[""; 0], bounds),
                changes: Changes::default(),
                status: Some(status),
            });
        }
        self.packets.send_command(EXECUTE, &values::execution(prepared.statement_id(), &parameters)).await?;
        let if_too_long = if statement.writes { IfTooLong::Skip } else { IfTooLong::LeaveUnread };
        let mut first = self.read_result(bounds, if_too_long).await?;
        while first.status.is_some_and(|status| status.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS)) {
            let further = self.read_result(&Bounds { rows: 0, ..*bounds }, IfTooLong::Skip).await?;
            if further.rows.is_cut() {
                first.rows.cut();
            }
            (first.status, first.changes) = (further.status, further.changes);
        }
        if statement.writes {
            self.query("COMMIT").await?;
        }
        Ok(first)
    }

    async fn prepare(&mut self, text: &str) -> Result<StmtPacket> {
        self.packets.send_command(PREPARE, text.as_bytes()).await?;
        let prepared: StmtPacket = ParseBuf(&self.packets.read().await?).parse(()).map_err(|_| malformed())?;
        // Each list of descriptions that is not empty has a packet that ends it.
        for count in [prepared.num_params(), prepared.num_columns()].into_iter().filter(|count| *count > 0) {
            for _ in 0..=count {
                self.packets.read().await?;
            }
        }
        Ok(prepared)
    }

    async fn read_result(&mut self, bounds: &Bounds, if_too_long: IfTooLong) -> Result<ResultSet> {
        let first = self.packets.read().await?;
        if first[0] == OK {
            let Done { affected_rows, last_insert_id, status } = Done::parse(&first)?;
            let changes = Changes { rows: affected_rows, last_insert_id: Some(last_insert_id).filter(|id| *id > 0) };
            return Ok(ResultSet { rows: Rows::new(&[""; 0], bounds), changes, status: Some(status) });
        }
        let columns = self.read_columns(ParseBuf(&first).checked_eat_lenenc_int().ok_or_else(malformed)?).await?;
        let rows = Rows::new(&Vec::from_iter(columns.iter().map(Column::name_str)), bounds);
        let (mut result, mut dropped_bytes) = (ResultSet { rows, changes: Changes::default(), status: None }, 0);
        loop {
            let packet = self.packets.read_within(bounds.bytes.saturating_add(MAX_PACKET_BYTES), if_too_long).await?;
            match packet.as_deref() {
                Some(error @ [ERROR, ..]) => return Err(ServerError::parse(error)?.of_statement().into()),
                Some(end @ [END_OF_ROWS, ..]) => {
                    return Ok(ResultSet { status: Some(Done::parse(end)?.status), ..result });
                }
                Some(row) if result.rows.is_cut() => dropped_bytes += row.len(),
                Some(row) => values::push_row(row, &columns, &mut result.rows)?,
                None => result.rows.cut(),
            }
            result.changes.rows += 1;
            if if_too_long == IfTooLong::LeaveUnread && (packet.is_none() || dropped_bytes > MAX_DROPPED_BYTES) {
                return Ok(result);
            }
        }
    }

    async fn read_columns(&mut self, count: u64) -> Result<Vec<Column>> {
        let (mut columns, mut bytes_left) = (Vec::new(), MAX_COLUMNS_BYTES);
        for _ in 0..count {
            let packet = self.packets.read().await?;
            bytes_left = bytes_left.checked_sub(packet.len()).ok_or_else(malformed)?;
            columns.push(ParseBuf(&packet).parse(()).map_err(|_| malformed())?);
        }
        self.packets.read().await?;
        Ok(columns)
    }
}

impl Drop for MysqlSession {
    fn drop(&mut self) {
        if matches!(self.packets.wire.stage, Stage::Ready | Stage::Spent) {
            self.packets.wire.say_goodbye(QUIT);
        }
    }
}

/// The value for each of the `marks` that the server found. `numbers` are the `$N` that those were written as, if any.
fn in_order<'a>(given: &'a [Parameter], numbers: &[usize], marks: usize) -> Result<Vec<&'a Parameter>> {
    let needed = numbers.iter().max().copied().unwrap_or(marks);
    if !numbers.is_empty() && numbers.len() != marks {
        return Err(mixed_placeholders().into());
    }
    if needed != given.len() {
        return Err(wrong_parameter_count(needed, given.len()).into());
    }
    let ordered: Vec<_> = match numbers.is_empty() {
        true => given.iter().collect(),
        false => numbers.iter().map(|number| &given[number - 1]).collect(),
    };
    // A parameter is sent once for each place that uses it.
    if ordered.iter().map(|parameter| values::size_of(parameter)).sum::<usize>() > values::MAX_PARAMETER_BYTES {
        return Err(Failure::new(Code::Sql, "The statement's parameters are over 64 MiB.").into());
    }
    Ok(ordered)
}
