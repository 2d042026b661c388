//! Receives a file over HTTP, up to a size.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use bytesize::ByteSize;
use futures::{Stream, StreamExt};
use http::StatusCode;
use indicatif::ProgressBar;
use url::Url;

use crate::config::is_loopback;
use crate::egress::client_builder;

/// How long a server may send nothing.
pub const SILENCE: Duration = Duration::from_secs(30);

/// Gives none if the server has no such file.
pub async fn download(url: &Url, most: ByteSize, progress: &ProgressBar) -> Result<Option<Vec<u8>>> {
    let client = client_builder().read_timeout(SILENCE).referer(false);
    // This covers redirects too.
    let client = if is_loopback(url.host()) { client.no_proxy() } else { client.https_only(true) }.build()?;
    // The URL may hold a token.
    let response = client.get(url.clone()).send().await.map_err(reqwest::Error::without_url)?;
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    ensure!(response.status().is_success(), "the server answered {}", response.status());
    let length = response.content_length();
    let chunks = response.bytes_stream().map(|chunk| chunk.map_err(reqwest::Error::without_url));
    collect(chunks, length, most, progress).await.map(Some)
}

pub async fn collect<E: Into<anyhow::Error>>(
    chunks: impl Stream<Item = Result<Bytes, E>>,
    announced: Option<u64>,
    most: ByteSize,
    progress: &ProgressBar,
) -> Result<Vec<u8>> {
    let (mut chunks, mut bytes) = (std::pin::pin!(chunks), Vec::new());
    check_size(announced.unwrap_or_default(), most)?;
    announced.into_iter().for_each(|length| progress.set_length(length));
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(Into::into)?);
        check_size(bytes.len() as u64, most)?;
        progress.set_position(bytes.len() as u64);
    }
    Ok(bytes)
}

/// A file that is over the size that was allowed for it.
#[derive(Debug, thiserror::Error)]
#[error("it is over {0}")]
pub struct TooLarge(ByteSize);

pub fn check_size(size: u64, most: ByteSize) -> Result<(), TooLarge> {
    if size > most.0 { Err(TooLarge(most)) } else { Ok(()) }
}
