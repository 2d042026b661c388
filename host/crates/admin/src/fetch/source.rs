//! Where a plugin comes from: a file, a URL or a registry.

use home::Home;
use model::{Digest, Name, is_private_channel};
use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use indicatif::ProgressBar;
use runtime::catalog::DOCUMENT_EXTENSIONS;
use tokio::io::AsyncReadExt;
use url::{Position, Url};

use super::download::{TooLarge, check_size, client_for, download};
use super::signatures::{MAX_SIGNATURE, Signature};
use super::{Artifact, TrustedKeys};

/// The extension that is added to a file's name to find its signature.
const BUNDLE: &str = "sigstore.json";

#[derive(Debug, Clone)]
pub enum PluginSource {
    File(PathBuf),
    Url(Url),
    Registry(Artifact),
}

/// A plugin's bytes. If there are trusted keys, one of them signed these.
pub struct Fetched {
    pub bytes: Vec<u8>,
    pub signed_by: Option<PathBuf>,
}

impl PluginSource {
    /// The plugin's name, taken from what the user typed. A plugin cannot name itself, since it could then take
    /// another's name and inherit its grant and connections.
    pub fn name(&self) -> Result<Name> {
        let last = self.file_name().to_lowercase();
        let name = match last.rsplit_once('.') {
            Some((stem, "wasm")) => stem,
            Some((stem, extension)) if DOCUMENT_EXTENSIONS.contains(&extension) => {
                stem.split('.').next().unwrap_or(stem)
            }
            _ => &last,
        };
        name.parse().context("name the plugin with --name")
    }

    /// The last part of what the user typed. A registry holds only components.
    pub fn file_name(&self) -> String {
        let last = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match self {
            Self::File(path) => last(path),
            Self::Url(url) => last(Path::new(url.path())),
            Self::Registry(artifact) => {
                format!("{}.wasm", last(Path::new(artifact.repository())).trim_end_matches(".wasm"))
            }
        }
    }

    pub async fn fetch(&self, home: &Home, progress: &ProgressBar) -> Result<Fetched> {
        let keys = TrustedKeys::read(home)?;
        let (keys, most, hidden) = (keys.as_ref(), home.settings.sandbox.max_plugin_size.into(), ProgressBar::hidden());
        let fetch = async {
            match self {
                Self::File(file) => {
                    let bundle = file.with_added_extension(BUNDLE);
                    verified(keys, read(file, most).await?, read(&bundle, MAX_SIGNATURE)).await
                }
                Self::Url(url) => {
                    let (client, mut bundle) = (client_for(url)?, url.clone());
                    bundle.set_path(&format!("{}.{BUNDLE}", url.path()));
                    let bytes = download(client.get(url.clone()), most, progress).await?;
                    verified(keys, bytes, download(client.get(bundle), MAX_SIGNATURE, &hidden)).await
                }
                Self::Registry(artifact) => artifact.pull(keys, most, progress).await,
            }
        };
        let fetched = fetch.await.map_err(|error| match error.is::<TooLarge>() {
            true => anyhow!("{error}; `sandbox.max_plugin_size` raises that"),
            false => error,
        });
        fetched.with_context(|| format!("cannot take {self}"))
    }
}

/// Checks a file's signature. The bundle is fetched only if the settings name trusted keys.
async fn verified(
    keys: Option<&TrustedKeys>,
    bytes: Option<Vec<u8>>,
    bundle: impl Future<Output = Result<Option<Vec<u8>>>>,
) -> Result<Fetched> {
    let bytes = bytes.context("there is no such file")?;
    let Some(keys) = keys else { return Ok(Fetched { bytes, signed_by: None }) };
    let bundle = bundle.await.map_err(|error| anyhow!("cannot read its signature: {error:#}"))?;
    let signature = bundle.map_or(Ok(None), |bundle| Signature::in_bundle(&bundle, &bytes))?;
    let how = format!("cosign sign-blob --key KEY --bundle FILE.{BUNDLE} FILE");
    let signer = keys.signer(signature.as_slice(), &Digest::of(&bytes), &how)?;
    Ok(Fetched { bytes, signed_by: Some(signer) })
}

/// Reads a file of at most `most`. Returns `None` if there is no such file.
async fn read(file: &Path, most: ByteSize) -> Result<Option<Vec<u8>>> {
    let file = match tokio::fs::File::open(file).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let mut bytes = Vec::new();
    file.take(most.0.saturating_add(1)).read_to_end(&mut bytes).await?;
    check_size(bytes.len() as u64, most)?;
    Ok(Some(bytes))
}

impl FromStr for PluginSource {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let Some((scheme, _)) = text.split_once("://") else { return Ok(Self::File(text.into())) };
        match scheme.to_ascii_lowercase().as_str() {
            "oci" => text.parse().map(Self::Registry),
            "https" | "http" => {
                let url: Url = text.parse()?;
                ensure!(is_private_channel(&url), "plain HTTP is only for loopback; use https://");
                Ok(Self::Url(url))
            }
            _ => bail!("write a file's path, an https:// URL, or oci://REGISTRY/NAME:TAG"),
        }
    }
}

/// Leaves out a URL's password and query, which may be secrets.
impl fmt::Display for PluginSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => std::path::absolute(path).as_ref().unwrap_or(path).display().fmt(formatter),
            Self::Url(url) => {
                write!(formatter, "{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
            }
            Self::Registry(artifact) => write!(formatter, "oci://{artifact}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_is_the_last_part_as_typed() {
        for (text, shown) in [
            (" /srv/Weather.WASM ", "/srv/Weather.WASM"),
            ("HTTPS://me:secret@a.example/v1/weather.wasm?token=secret", "https://a.example/v1/weather.wasm"),
            ("/srv/Weather.openapi.YML", "/srv/Weather.openapi.YML"),
            ("http://[::1]:8000/weather", "http://[::1]:8000/weather"),
            ("OCI://a.example/team/weather:1.2", "oci://a.example/team/weather:1.2"),
        ] {
            let location: PluginSource = text.parse().unwrap();
            assert_eq!((&*location.name().unwrap(), &*location.to_string()), ("weather", shown));
        }
    }

    #[test]
    fn what_is_unclear_or_open_to_tampering_is_refused() {
        for (text, cause) in [
            ("http://a.example/weather.wasm", "use https://"),
            ("http://localhost.a.example/weather.wasm", "use https://"),
            ("ftp://a.example/weather.wasm", "write a file's path"),
            ("oci://weather:1", "REGISTRY/NAME:TAG"),
            ("oci://team/weather", "REGISTRY/NAME:TAG"),
            ("oci://a.example/Weather", "lower case"),
        ] {
            let error = format!("{:#}", text.parse::<PluginSource>().unwrap_err());
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
