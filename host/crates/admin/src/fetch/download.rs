//! Receives a file over HTTP, up to a size.

use egress::client_builder_for;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use http::StatusCode;
use indicatif::ProgressBar;
use reqwest::{Client, RequestBuilder, Response};
use url::Url;

/// How long a server may send nothing.
pub const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// The bytes that must have come for each second past [`READ_TIMEOUT`], so that a trickle ends too.
const LEAST_PACE: u64 = 16 << 10;

/// A file that is over the size that was allowed for it.
#[derive(Debug, thiserror::Error)]
#[error("it is over {0}")]
pub struct TooLarge(ByteSize);

/// An answer that is neither the file nor "not found".
#[derive(Debug, thiserror::Error)]
#[error("the server answered {0}")]
pub struct UnexpectedStatus(pub StatusCode);

pub fn client_for(url: &Url) -> Result<Client> {
    Ok(client_builder_for(url).read_timeout(READ_TIMEOUT).referer(false).build()?)
}

/// Downloads a file of at most `most`. Returns `None` if the server has no such file.
pub async fn download(request: RequestBuilder, most: ByteSize, progress: &ProgressBar) -> Result<Option<Vec<u8>>> {
    // The URL is taken out of the error, since it may hold a token.
    receive(request.send().await.map_err(reqwest::Error::without_url)?, most, progress).await
}

/// The same for a reply that has begun.
pub async fn receive(mut response: Response, most: ByteSize, progress: &ProgressBar) -> Result<Option<Vec<u8>>> {
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    ensure!(response.status().is_success(), UnexpectedStatus(response.status()));
    if let Some(length) = response.content_length() {
        check_size(length, most)?;
        progress.set_length(length);
    }
    let (mut bytes, started) = (Vec::new(), Instant::now());
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        bytes.extend_from_slice(&chunk);
        check_size(bytes.len() as u64, most)?;
        ensure!(keeps_pace(bytes.len() as u64, started.elapsed()), "the server sends it at under 16 KiB a second");
        progress.set_position(bytes.len() as u64);
    }
    Ok(Some(bytes))
}

pub fn check_size(size: u64, most: ByteSize) -> Result<(), TooLarge> {
    if size > most.0 { Err(TooLarge(most)) } else { Ok(()) }
}

fn keeps_pace(received: u64, elapsed: Duration) -> bool {
    received >= elapsed.saturating_sub(READ_TIMEOUT).as_secs() * LEAST_PACE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_line_is_waited_for_and_a_trickle_is_not() {
        for (received, seconds, expected) in
            [(1, 30, true), (31, 31, false), (20 << 20, 1200, true), (1 << 20, 120, false)]
        {
            assert_eq!(keeps_pace(received, Duration::from_secs(seconds)), expected, "{received} in {seconds} s");
        }
    }
}
