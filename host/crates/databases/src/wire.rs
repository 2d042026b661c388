//! A socket to a database server. It holds no more of what arrives than its reader asks for.

use std::io;
use std::net::SocketAddr;

use bytes::{Buf, BytesMut};
use futures::FutureExt;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

const READ_BYTES: usize = 16 << 10;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for T {}

pub struct Wire {
    stream: Box<dyn Stream>,
    incoming: BytesMut,
    /// A name may lead to several servers, and only this one can stop this session's statement.
    pub peer: SocketAddr,
    pub stage: Stage,
}

/// How far a session is with a statement, which decides what becomes of it when its call ends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    /// Nothing runs, and nothing is left of the last statement.
    Ready,
    /// The server has not answered yet, so the session may have been dead all along.
    Sent,
    Running,
    /// Nothing runs, but the session must not be used again.
    Spent,
}

impl Wire {
    pub async fn connect(peer: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(peer).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream: Box::new(stream), incoming: BytesMut::new(), peer, stage: Stage::Spent })
    }

    pub async fn with_tls(self, connector: &TlsConnector, name: ServerName<'static>) -> io::Result<Self> {
        // What came before the handshake could be anybody's, and must not be read as if it came after.
        if !self.incoming.is_empty() {
            return Err(crate::error::malformed());
        }
        Ok(Self { stream: Box::new(connector.connect(name, self.stream).await?), ..self })
    }

    pub async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes).await?;
        self.stream.flush().await
    }

    /// Tells the server that the session ends, if that takes no wait. Otherwise the server logs it as aborted.
    pub fn say_goodbye(&mut self, message: &[u8]) {
        _ = self.send(message).now_or_never();
    }

    /// Waits for the next `count` bytes, and leaves them to be taken.
    pub async fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        while self.incoming.len() < count {
            self.incoming.reserve(READ_BYTES.max(count - self.incoming.len()));
            if self.stream.read_buf(&mut self.incoming).await? == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed it"));
            }
        }
        Ok(&self.incoming[..count])
    }

    pub async fn take(&mut self, count: usize) -> io::Result<BytesMut> {
        self.peek(count).await?;
        Ok(self.incoming.split_to(count))
    }

    /// Drops the next `count` bytes without holding them.
    pub async fn skip(&mut self, mut count: usize) -> io::Result<()> {
        while count > 0 {
            self.peek(1).await?;
            let part = count.min(self.incoming.len());
            self.incoming.advance(part);
            count -= part;
        }
        Ok(())
    }

    /// Sends no more, and waits until the server has closed its end.
    pub async fn close(&mut self) {
        _ = self.stream.shutdown().await;
        _ = self.skip(usize::MAX).await;
    }

    /// Frees the buffer, which a large row may have grown.
    pub fn shrink(&mut self) {
        self.incoming = BytesMut::from(&self.incoming[..]);
    }
}
