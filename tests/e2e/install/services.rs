//! What plugins are fetched from and signed with: a file server, a real registry and real cosign, all on loopback.

use std::path::PathBuf;
use std::process::Stdio;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use mortise_tests::{Home, http, root, write};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

use crate::production::platform::serve;

/// The user `ada`, with the password `sesame`.
const PASSWORDS: &str = "ada:$2b$04$YAB4btIzBiWiw.08Kv/21uUsy8viPqtklY3a4kMFHJi7cwZLboUc6\n";
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json";

/// Serves the files beside a home, and gives its origin. `/latest/NAME` redirects to one, and `/endless.wasm` never ends.
pub async fn file_server(home: &Home) -> String {
    let folder = home.beside("");
    let answer = async move |uri: Uri| match (uri.path().strip_prefix("/latest"), uri.path()) {
        (Some(path), _) => Redirect::temporary(path).into_response(),
        (_, "/endless.wasm") => {
            Body::from_stream(futures::stream::repeat(Ok::<_, String>(vec![0; 1 << 16]))).into_response()
        }
        (_, "/private.wasm") => StatusCode::FORBIDDEN.into_response(),
        (_, path) => std::fs::read(folder.join(&path[1..])).map_err(|_| StatusCode::NOT_FOUND).into_response(),
    };
    serve(Router::new().fallback(answer)).await
}

/// Serves the files beside a home to those who fetch a token first, as public registries do. Gives its address.
pub async fn token_registry(home: &Home) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (folder, address) = (home.beside(""), listener.local_addr().unwrap());
    let answer = async move |uri: Uri, headers: HeaderMap| match uri.path() {
        "/token" => json!({ "token": "sesame" }).to_string().into_response(),
        path if headers.get("authorization").is_some_and(|sent| sent == "Bearer sesame") => {
            std::fs::read(folder.join(&path[1..])).map_err(|_| StatusCode::NOT_FOUND).into_response()
        }
        _ => {
            let challenge = format!(r#"Bearer realm="http://{address}/token""#);
            (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response()
        }
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    address.to_string()
}

/// Killed when dropped.
pub struct Registry {
    pub address: String,
    storage: PathBuf,
    _child: Child,
}

impl Registry {
    pub async fn open(home: &Home) -> Self {
        Self::start(home, json!({})).await
    }

    pub async fn with_password(home: &Home) -> Self {
        write(home.beside("passwords"), PASSWORDS);
        Self::start(home, json!({ "auth": { "htpasswd": { "realm": "tests", "path": home.beside("passwords") } } }))
            .await
    }

    async fn start(home: &Home, mut settings: Value) -> Self {
        let storage = home.beside("registry");
        settings["version"] = "0.1".into();
        settings["storage"] = json!({ "filesystem": { "rootdirectory": storage } });
        settings["http"] = json!({ "addr": "127.0.0.1:0" });
        write(home.beside("registry.yml"), settings.to_string());
        let unpacked = root().join(".tools/servers/bin/docker-registry");
        let mut command = Command::new(if unpacked.exists() { unpacked } else { "docker-registry".into() });
        command.arg("serve").arg(home.beside("registry.yml")).kill_on_drop(true);
        let mut child =
            command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().expect("scripts/setup test has run");
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let address = loop {
            let line = lines.next_line().await.unwrap().expect("the registry starts");
            if let Some((_, rest)) = line.split_once("listening on ") {
                break rest.split('"').next().unwrap().to_owned();
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        Self { address, storage, _child: child }
    }

    /// `oci://`, the registry, and this name with its tag.
    pub fn place(&self, name: &str) -> String {
        format!("oci://{}/{name}", self.address)
    }

    pub async fn get(&self, path: &str) -> Value {
        let request = http().get(format!("http://{}/v2/{path}", self.address)).header("accept", MANIFEST_TYPES);
        request.send().await.unwrap().error_for_status().unwrap().json().await.unwrap()
    }

    pub async fn put(&self, path: &str, manifest: &Value) {
        let kind = manifest["mediaType"].as_str().unwrap();
        let request = http().put(format!("http://{}/v2/{path}", self.address)).header("content-type", kind);
        request.body(manifest.to_string()).send().await.unwrap().error_for_status().unwrap();
    }

    /// Where the registry keeps the blob or manifest with this digest.
    pub fn file_of(&self, digest: &str) -> PathBuf {
        let hex = digest.rsplit(':').next().unwrap();
        self.storage.join(format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }
}

/// A key pair that cosign made.
pub struct Signer {
    folder: PathBuf,
}

impl Signer {
    pub async fn new(home: &Home, name: &str) -> Self {
        let signer = Self { folder: home.beside(name) };
        std::fs::create_dir(&signer.folder).unwrap();
        signer.cosign(&["generate-key-pair"]).await;
        signer
    }

    pub fn public_key(&self) -> String {
        self.folder.join("cosign.pub").to_str().unwrap().to_owned()
    }

    /// Runs a signing command with no transparency log, and no list of services to fetch.
    pub async fn sign(&self, arguments: &[&str]) {
        let offline = ["--key", "cosign.key", "--yes", "--tlog-upload=false", "--use-signing-config=false"];
        self.cosign(&[arguments, &offline].concat()).await;
    }

    async fn cosign(&self, arguments: &[&str]) {
        // Go sends all but loopback through a proxy, so with this one nothing can leave the machine unnoticed.
        let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", proxy.local_addr().unwrap());
        let mut command = Command::new(root().join(".tools/cosign/bin/cosign"));
        command.args(arguments).current_dir(&self.folder).env_clear().kill_on_drop(true);
        command.env("HOME", &self.folder).envs([("COSIGN_PASSWORD", ""), ("HTTPS_PROXY", &url), ("HTTP_PROXY", &url)]);
        let output = tokio::select! {
            output = command.output() => output.expect("scripts/setup test has run"),
            _ = proxy.accept() => panic!("cosign {arguments:?} asked for an outside service"),
        };
        assert!(output.status.success(), "cosign {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    }
}
