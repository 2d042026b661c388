//! A connection's stream, as hyper reads it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::limit::ConnectionPermit;

/// hyper doubles a connection's buffers whenever a read fills one, and keeps several of them outside the memory budget.
/// Reads of no more than this hold them at 16 KiB.
const LONGEST_READ: usize = 15 << 10;

/// Keeps reads short, and tells the permit of each.
pub struct Socket<Stream> {
    pub stream: Stream,
    pub permit: Arc<ConnectionPermit>,
}

impl<Stream: AsyncRead + Unpin> AsyncRead for Socket<Stream> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let (stream, before) = (Pin::new(&mut self.stream), buffer.filled().len());
        if buffer.remaining() <= LONGEST_READ {
            ready!(stream.poll_read(context, buffer))?;
        } else {
            let mut part = ReadBuf::new(buffer.initialize_unfilled_to(LONGEST_READ));
            ready!(stream.poll_read(context, &mut part))?;
            let length = part.filled().len();
            buffer.advance(length);
        }
        self.permit.note_received(&buffer.filled()[before..]);
        Poll::Ready(Ok(()))
    }
}

impl<Stream: AsyncWrite + Unpin> AsyncWrite for Socket<Stream> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
