//! Opens a session with MySQL or MariaDB: TLS and the login.

use std::sync::Arc;

use bytes::BytesMut;
use model::{Code, Failure};
use mysql_common::auth::plugins::{AuthProc, ChallengeResponsePlugin, Context};
use mysql_common::constants::CapabilityFlags;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;

use super::MysqlSession;
use super::packets::{ERROR, IfTooLong, OK, Packets, ServerError};
use crate::error::{Result, malformed};
use crate::server::{Server, offers_no_tls};
use crate::wire::Wire;

/// It leaves out `CLIENT_LOCAL_FILES`, by which a server reads its client's files, and `CLIENT_MULTI_STATEMENTS`.
const CAPABILITIES: CapabilityFlags = CapabilityFlags::CLIENT_LONG_PASSWORD
    .union(CapabilityFlags::CLIENT_FOUND_ROWS)
    .union(CapabilityFlags::CLIENT_LONG_FLAG)
    .union(CapabilityFlags::CLIENT_CONNECT_WITH_DB)
    .union(CapabilityFlags::CLIENT_PROTOCOL_41)
    .union(CapabilityFlags::CLIENT_TRANSACTIONS)
    .union(CapabilityFlags::CLIENT_SECURE_CONNECTION)
    .union(CapabilityFlags::CLIENT_MULTI_RESULTS)
    .union(CapabilityFlags::CLIENT_PS_MULTI_RESULTS)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA);
const UTF8MB4: u8 = 45;
const LARGEST_PACKET: u32 = 1 << 30;
/// Room for a server's RSA key. A much longer one would take minutes to encrypt with.
const MAX_LOGIN_PACKET_BYTES: usize = 2048;
const MORE_DATA: u8 = 0x01;
const SWITCH_METHOD: u8 = 0xfe;

#[derive(Clone, Copy)]
struct LoginContext<'a> {
    server: &'a Server,
    nonce: &'a [u8],
}

impl MysqlSession {
    pub async fn start(server: &Arc<Server>, wire: Wire) -> Result<Self> {
        let mut packets = Packets { wire, sequence: 0 };
        let first = read(&mut packets).await?;
        let greeting: HandshakePacket<'_> = ParseBuf(&first).parse(()).map_err(|_| malformed())?;
        let mut capabilities = CAPABILITIES & greeting.capabilities();
        if let Some(connector) = &server.tls {
            if !greeting.capabilities().contains(CapabilityFlags::CLIENT_SSL) {
                return Err(offers_no_tls().into());
            }
            capabilities |= CapabilityFlags::CLIENT_SSL;
            packets.send(&bytes_of(&SslRequest::new(capabilities, LARGEST_PACKET, UTF8MB4))).await?;
            packets.wire = server.secure(packets.wire, connector).await?;
        }

        let method = match greeting.auth_plugin() {
            Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
            _ => AuthPlugin::MysqlNativePassword,
        };
        let (mut nonce, mut exchange, url) = (greeting.nonce(), begin(&method, server)?, &server.url);
        let proof = answer(&mut exchange, LoginContext { server, nonce: &nonce }, &nonce)?;
        let (user, database) = (Some(url.user.as_bytes()), Some(url.database.as_bytes()));
        let response =
            HandshakeResponse::new(proof, (5, 7, 0), user, database, Some(method), capabilities, None, LARGEST_PACKET);
        packets.send(&bytes_of(&response)).await?;
        loop {
            let packet = read(&mut packets).await?;
            let challenge = match packet[0] {
                OK => break,
                SWITCH_METHOD => {
                    let request: AuthSwitchRequest<'_> = ParseBuf(&packet).parse(()).map_err(|_| malformed())?;
                    (exchange, nonce) = (begin(&request.auth_plugin(), server)?, request.plugin_data().to_vec());
                    &nonce[..]
                }
                MORE_DATA => &packet[1..],
                _ => return Err(malformed().into()),
            };
            if let Some(proof) = answer(&mut exchange, LoginContext { server, nonce: &nonce }, challenge)? {
                packets.send(&proof).await?;
            }
        }
        let is_mariadb = greeting.server_version_str().contains("MariaDB");
        Ok(Self { packets, server: server.clone(), id: greeting.connection_id(), is_mariadb })
    }
}

async fn read(packets: &mut Packets) -> Result<BytesMut> {
    let packet = packets.read_within(MAX_LOGIN_PACKET_BYTES, IfTooLong::LeaveUnread).await?.ok_or_else(malformed)?;
    if packet[0] == ERROR { Err(ServerError::parse(&packet)?.of_login().into()) } else { Ok(packet) }
}

/// The password itself is sent only over TLS.
fn begin(method: &AuthPlugin<'_>, server: &Server) -> Result<AuthProc> {
    let is_allowed = match method {
        AuthPlugin::MysqlNativePassword | AuthPlugin::CachingSha2Password | AuthPlugin::Sha256Password => true,
        AuthPlugin::MysqlClearPassword => server.tls.is_some(),
        _ => false,
    };
    method.init().ok().filter(|_| is_allowed).ok_or_else(|| {
        let message = format!(
            "The account logs in by {}, which Mortise does not. Use mysql_native_password or caching_sha2_password.",
            String::from_utf8_lossy(method.as_bytes())
        );
        Failure::new(Code::Reconnect, message).into()
    })
}

fn answer(exchange: &mut AuthProc, context: LoginContext<'_>, challenge: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(exchange.run(context, challenge).map_err(|_| malformed())?.data().map(<[u8]>::to_vec))
}

fn bytes_of(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

impl Context for LoginContext<'_> {
    fn pass(&self) -> &[u8] {
        self.server.url.password.as_bytes()
    }

    fn is_ipc_transport(&self) -> bool {
        false
    }

    fn is_tls_transport(&self) -> bool {
        self.server.tls.is_some()
    }

    fn scramble(&self) -> &[u8] {
        self.nonce
    }

    fn server_key_pem(&self) -> Option<&[u8]> {
        None
    }
}
