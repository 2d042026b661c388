//! Opens a session with PostgreSQL: TLS, the login, and the settings that decide how values are printed.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use model::{Code, Failure, ServerUrl};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::PostgresSession;
use super::reply::{ServerError, next_message};
use crate::error::{Result, malformed};
use crate::server::{Server, offers_no_tls};
use crate::wire::Wire;

/// Poolers such as PgBouncer pass these on and refuse most others, so any other is set for each transaction.
const SETTINGS: [(&str, &str); 4] =
    [("application_name", "mortise"), ("client_encoding", "UTF8"), ("DateStyle", "ISO"), ("IntervalStyle", "iso_8601")];
const OWN_SETTINGS: &str = "SELECT extract(epoch FROM pg_catalog.current_setting('statement_timeout')::interval), \
    pg_catalog.current_setting('extra_float_digits')::int < 1";

impl PostgresSession {
    pub async fn start(server: &Arc<Server>, wire: Wire) -> Result<Self> {
        let mut wire = secured(server, wire).await?;
        let cancel_key = log_in(&mut wire, &server.url).await?;
        let (server, known_types) = (server.clone(), HashMap::new());
        let mut session = Self { wire, server, cancel_key, own_timeout: None, rounds_floats: false, known_types };
        let settings = session.look_up(OWN_SETTINGS, &[]).await?.unwrap_or_default();
        let [timeout, rounds_floats] = <[String; 2]>::try_from(settings).map_err(|_| malformed())?;
        let timeout = timeout.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        (session.own_timeout, session.rounds_floats) = (timeout.filter(|time| !time.is_zero()), rounds_floats == "t");
        Ok(session)
    }
}

/// Starts TLS, if the connection uses it. It never falls back to plain text.
pub async fn secured(server: &Server, mut wire: Wire) -> io::Result<Wire> {
    let Some(connector) = &server.tls else { return Ok(wire) };
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    wire.send(&request).await?;
    match wire.take(1).await?[0] {
        b'S' => server.secure(wire, connector).await,
        b'N' => Err(offers_no_tls()),
        _ => Err(malformed()),
    }
}

/// Gives the session's key for cancelling.
async fn log_in(wire: &mut Wire, url: &ServerUrl) -> Result<(i32, i32)> {
    let (mut outgoing, password) = (BytesMut::new(), url.password.as_bytes());
    let names = [("user", url.user.as_str()), ("database", url.database.as_str())];
    frontend::startup_message(names.into_iter().chain(SETTINGS), &mut outgoing)?;
    let (mut scram, mut cancel_key) = (None, (0, 0));
    loop {
        wire.send(&outgoing.split()).await?;
        match (next_message(wire).await?, &mut scram) {
            (Message::AuthenticationCleartextPassword, None) => frontend::password_message(password, &mut outgoing)?,
            (Message::AuthenticationMd5Password(body), None) => {
                let hash = md5_hash(url.user.as_bytes(), password, body.salt());
                frontend::password_message(hash.as_bytes(), &mut outgoing)?;
            }
            (Message::AuthenticationSasl(_), None) => {
                let begun = scram.insert(ScramSha256::new(password, ChannelBinding::unsupported()));
                frontend::sasl_initial_response(SCRAM_SHA_256, begun.message(), &mut outgoing)?;
            }
            (Message::AuthenticationSaslContinue(body), Some(begun)) => {
                begun.update(body.data())?;
                frontend::sasl_response(begun.message(), &mut outgoing)?;
            }
            (Message::AuthenticationSaslFinal(body), Some(begun)) => {
                begun.finish(body.data())?;
                scram = None;
            }
            (Message::BackendKeyData(body), None) => cancel_key = (body.process_id(), body.secret_key()),
            (Message::AuthenticationOk | Message::ParameterStatus(_), None) | (Message::NoticeResponse(_), _) => {}
            (Message::ReadyForQuery(_), None) => return Ok(cancel_key),
            (Message::ErrorResponse(body), _) => return Err(ServerError::parse(&body)?.of_login().into()),
            _ => {
                let message =
                    "The server wants a way of logging in that Mortise lacks. Use an account with a password.";
                return Err(Failure::new(Code::Reconnect, message).into());
            }
        }
    }
}
