//! Accepts HTTP connections, within the limits on their number and on how long each may be silent.

mod limit;
mod socket;
mod tls;

use model::ServerSettings;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures::TryFutureExt;
use http_body_util::BodyExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::limit::{ConnectionLimit, ConnectionPermit};
use self::socket::Socket;
pub use self::tls::Tls;

/// The largest request head, which has room for a large JWT beside the usual headers.
const MAX_HEAD: usize = 64 << 10;
/// How many connections the kernel holds until they are accepted. A client past that waits a second and retries.
const BACKLOG: u32 = 4096;
/// What the kernel holds of a request that has not been read. Linux doubles it. Left to itself it would take whole bodies,
/// outside the memory budget, until it drops the packets of every connection.
const RECEIVE_BUFFER: u32 = 128 << 10;

/// The address that a request came from.
#[derive(Debug, Clone, Copy)]
pub struct Peer(pub IpAddr);

pub struct Listener {
    socket: TcpListener,
    tls: Option<Tls>,
    /// Where the listener is reached, such as `http://127.0.0.1:3001`.
    pub origin: String,
}

struct Accepted {
    peer: Peer,
    router: Router,
    permit: Arc<ConnectionPermit>,
    patience: Duration,
    closing: CancellationToken,
}

impl Listener {
    pub fn bind(address: SocketAddr, tls: Option<Tls>) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        let origin = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, socket.local_addr()?);
        Ok(Self { socket, tls, origin })
    }
}

/// Serves until `closing`, and then until every open request has its reply.
pub async fn serve_connections(
    listener: Listener,
    router: Router,
    settings: &ServerSettings,
    closing: &CancellationToken,
) {
    let (connections, mut limit) = (TaskTracker::new(), ConnectionLimit::new(settings.max_connections.get()));
    while let Some(accepted) = closing.run_until_cancelled(listener.socket.accept()).await {
        match accepted {
            Ok((stream, from)) => {
                let Some(permit) = closing.run_until_cancelled(limit.take()).await else { break };
                let (router, patience, closing) = (router.clone(), settings.read_timeout, closing.child_token());
                let connection = Accepted { peer: Peer(from.ip()), router, permit: permit.clone(), patience, closing };
                let (served, idle_timeout) = (connection.open(stream, listener.tls.clone()), settings.idle_timeout);
                connections.spawn(async move {
                    tokio::select! {
                     biased;
                     () = served => {}
                     () = permit.until_unwanted(patience, idle_timeout) => {}
                    }
                });
            }
            Err(cause) => {
                tracing::warn!("A connection could not be accepted: {cause}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

impl Accepted {
    async fn open(self, stream: TcpStream, tls: Option<Tls>) {
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(self.patience));
        let stream = Box::pin(stream);
        let Some(tls) = tls else { return self.serve(stream).await };
        if let Some(Ok(stream)) = self.closing.run_until_cancelled(tls.acceptor().accept(stream)).await {
            Box::pin(self.serve(stream)).await;
        }
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let Self { peer, router, permit, closing, .. } = self;
        let stream = Socket { stream, permit: permit.clone() };
        let router = TowerToHyperService::new(router);
        let service = service_fn(move |mut request: http::Request<_>| {
            request.extensions_mut().insert(peer);
            let busy = permit.occupy();
            // The closure owns `busy`, so the connection counts as busy until the last byte of the body.
            let holding = move |error| (&busy, error).1;
            router.call(request).map_ok(|response| response.map(|body| body.map_err(holding)))
        });
        let mut builder = http1::Builder::new();
        // The permit times a request's head. hyper would count the wait for it too, and so close idle connections.
        builder.header_read_timeout(None).max_buf_size(MAX_HEAD);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
        if closing.run_until_cancelled(&mut connection).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}
