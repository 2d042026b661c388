//! MySQL's framing, and the packets that end a command. Each packet states its length, so none that is too large is held.

use std::io;

use bytes::BytesMut;
use model::{Code, Failure};
use mysql_common::constants::StatusFlags;
use mysql_common::io::ParseBuf;

use crate::error::{Result, database_said, malformed};
use crate::wire::Wire;

pub const OK: u8 = 0x00;
pub const END_OF_ROWS: u8 = 0xfe;
pub const ERROR: u8 = 0xff;
/// A part of this length says that the packet goes on.
const FULL_PART: usize = 0xff_ffff;
/// The longest packet that is not a row.
pub const MAX_PACKET_BYTES: usize = 64 << 10;
/// The errors of MariaDB's and of MySQL's timer.
const TIMEOUTS: [u16; 2] = [1969, 3024];
/// Access is denied, the database is unknown, or the server wants TLS.
const LASTING_LOGIN_ERRORS: [u16; 7] = [1044, 1045, 1049, 1130, 1251, 1698, 3159];

pub struct Packets {
    pub wire: Wire,
    /// The number of the next packet within its command.
    pub sequence: u8,
}

/// What the server says when a command has worked.
pub struct Done {
    pub affected_rows: u64,
    pub last_insert_id: u64,
    pub status: StatusFlags,
}

pub struct ServerError {
    number: u16,
    state: String,
    message: String,
}

/// What to do with a packet that is too long to keep.
#[derive(Clone, Copy, PartialEq)]
pub enum IfTooLong {
    Skip,
    /// The session is then of no more use.
    LeaveUnread,
}

impl Packets {
    pub async fn send(&mut self, payload: &[u8]) -> io::Result<()> {
        let mut framed = Vec::with_capacity(payload.len() + 4);
        let needs_empty_part = payload.len().is_multiple_of(FULL_PART);
        for part in payload.chunks(FULL_PART).chain(needs_empty_part.then_some(&[][..])) {
            framed.extend_from_slice(&(part.len() as u32).to_le_bytes()[..3]);
            framed.push(self.sequence);
            framed.extend_from_slice(part);
            self.sequence = self.sequence.wrapping_add(1);
        }
        self.wire.send(&framed).await
    }

    pub async fn send_command(&mut self, command: u8, body: &[u8]) -> io::Result<()> {
        self.sequence = 0;
        self.send(&[&[command], body].concat()).await
    }

    /// The next packet, which is not empty. None if it is over `most` bytes.
    pub async fn read_within(&mut self, most: usize, if_too_long: IfTooLong) -> io::Result<Option<BytesMut>> {
        let mut packet = Some(BytesMut::new());
        loop {
            let header = self.wire.take(4).await?;
            let length = u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize;
            self.sequence = header[3].wrapping_add(1);
            packet = packet.filter(|packet| packet.len() + length <= most);
            match &mut packet {
                Some(packet) => packet.unsplit(self.wire.take(length).await?),
                None if if_too_long == IfTooLong::Skip => self.wire.skip(length).await?,
                None => return Ok(None),
            }
            if length < FULL_PART {
                return if packet.as_ref().is_some_and(BytesMut::is_empty) { Err(malformed()) } else { Ok(packet) };
            }
        }
    }

    /// The next packet of a command's answer, unless it is an error.
    pub async fn read(&mut self) -> Result<BytesMut> {
        let packet = self.read_within(MAX_PACKET_BYTES, IfTooLong::LeaveUnread).await?.ok_or_else(malformed)?;
        if packet[0] == ERROR { Err(ServerError::parse(&packet)?.of_statement().into()) } else { Ok(packet) }
    }

    /// Runs a command that gives no rows.
    pub async fn command(&mut self, command: u8, body: &[u8]) -> Result<Done> {
        self.send_command(command, body).await?;
        Ok(Done::parse(&self.read().await?)?)
    }
}

impl Done {
    pub fn parse(packet: &[u8]) -> io::Result<Self> {
        let mut rest = ParseBuf(&packet[1..]);
        let (affected_rows, last_insert_id) = match packet[0] {
            OK => rest.checked_eat_lenenc_int().zip(rest.checked_eat_lenenc_int()),
            END_OF_ROWS => rest.checked_skip(2).then_some((0, 0)),
            _ => None,
        }
        .ok_or_else(malformed)?;
        let status = StatusFlags::from_bits_truncate(rest.checked_eat_u16_le().ok_or_else(malformed)?);
        Ok(Self { affected_rows, last_insert_id, status })
    }
}

impl ServerError {
    pub fn parse(packet: &[u8]) -> io::Result<Self> {
        let [_, low, high, rest @ ..] = packet else { return Err(malformed()) };
        let (state, message) = rest.strip_prefix(b"#").and_then(|rest| rest.split_at_checked(5)).unwrap_or((&[], rest));
        let [state, message] = [state, message].map(|text| String::from_utf8_lossy(text).into_owned());
        Ok(Self { number: u16::from_le_bytes([*low, *high]), state, message })
    }

    pub fn of_statement(self) -> Failure {
        let code = if TIMEOUTS.contains(&self.number) { Code::Timeout } else { Code::Sql };
        database_said(code, &self.message).with("sqlState", self.state).with("errorNumber", self.number)
    }

    pub fn of_login(self) -> Failure {
        let code = if LASTING_LOGIN_ERRORS.contains(&self.number) { Code::Reconnect } else { Code::Network };
        database_said(code, &self.message)
    }
}
