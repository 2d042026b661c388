//! Turns a project into something that runs, as quickly as its language allows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use home::Home;
use model::Digest;
use runtime::{Executor, Loader};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::spawn_blocking;
use wasm::{Caching, ComponentLoader};

use super::engines::{Engines, python_key, typescript_key};
use super::loader::Build;
use super::sources::Sources;
use crate::cli::author::language::Language;
use crate::cli::author::toolchain;
use crate::cli::output::say;

const PYTHON_ENTRY: &str = "mortise/_dev_component.py";
const TYPESCRIPT_BUILDER: &str = "mortise/build/dev.ts";

pub struct Builder {
    pub project: PathBuf,
    language: Language,
    scratch: PathBuf,
    /// Compiles into the user's cache, so that the next session starts at once and `plugin build` compiles little.
    interpreters: Arc<ComponentLoader>,
    /// Adds nothing to the cache, since what it compiles differs after each save.
    whole_plugins: Arc<ComponentLoader>,
    engines: Engines,
    /// The engine in use, with its key.
    engine: Option<(Digest, Arc<dyn Executor>)>,
    node: Option<NodeBuilder>,
}

/// The SDK's `build/dev.ts`, running.
struct NodeBuilder {
    sdk: Digest,
    requests: ChildStdin,
    replies: Lines<BufReader<ChildStdout>>,
    _child: Child,
}

impl Builder {
    pub fn new(home: &Home, language: Language, project: &Path, scratch: &Path) -> Self {
        Self {
            project: project.to_owned(),
            language,
            scratch: scratch.to_owned(),
            interpreters: ComponentLoader::new(home, Caching::ComponentsAndFunctions),
            whole_plugins: ComponentLoader::new(home, Caching::Nothing),
            engines: Engines::in_cache(&home.cache),
            engine: None,
            node: None,
        }
    }

    pub fn interpreters(&self) -> &Arc<ComponentLoader> {
        &self.interpreters
    }

    pub async fn build(&mut self, sources: &Sources) -> Result<Build> {
        match self.language {
            Language::Python if self.project.join(PYTHON_ENTRY).exists() => self.python(sources).await,
            Language::TypeScript if self.project.join(TYPESCRIPT_BUILDER).exists() => self.typescript(sources).await,
            Language::Python | Language::TypeScript => {
                say(
                    "The project's SDK is an older one, so each save takes a whole build. Run: mortise plugin upgrade-sdk",
                );
                self.whole().await
            }
            Language::Rust | Language::C => self.whole().await,
        }
    }

    async fn whole(&self) -> Result<Build> {
        let (language, project) = (self.language, self.project.clone());
        let component = spawn_blocking(move || toolchain::compile(language, &project)).await??;
        Ok(Build::new(self.whole_plugins.load(component.into()).await?, BTreeMap::new()))
    }

    async fn python(&mut self, sources: &Sources) -> Result<Build> {
        let mut files = sources.read(&self.project, |path| !is_of_sdk(path))?;
        let (key, project) = (python_key(&self.project, &self.sdk(sources)?, &files), self.project.clone());
        let engine =
            self.engine(key, async |_| spawn_blocking(move || toolchain::python_engine(&project)).await?).await?;
        files.insert(String::new(), serde_json::to_vec(&Vec::from_iter(files.keys()))?);
        Ok(Build::new(engine, files))
    }

    async fn typescript(&mut self, sources: &Sources) -> Result<Build> {
        let sdk = self.sdk(sources)?;
        self.node.take_if(|node| node.sdk != sdk);
        let (needs, script) = self.ask_node(&sdk, "script").await?;
        let key = typescript_key(&self.project, &sdk, &needs);
        let engine = self.engine(key, async |builder| Ok(builder.ask_node(&sdk, "engine").await?.1)).await?;
        Ok(Build::new(engine, BTreeMap::from([("script.json".to_owned(), script)])))
    }

    /// The engine of this key, which `make` builds if no earlier save or session did.
    async fn engine(
        &mut self,
        key: Digest,
        make: impl AsyncFnOnce(&mut Self) -> Result<Vec<u8>>,
    ) -> Result<Arc<dyn Executor>> {
        if let Some((_, engine)) = self.engine.as_ref().filter(|(known, _)| *known == key) {
            return Ok(engine.clone());
        }
        let component = match self.engines.get(&key) {
            Some(kept) => kept,
            None => {
                say("Building an interpreter with what the project needs. This takes a while, once.");
                let made = make(self).await?;
                self.engines.put(&key, &made)?;
                made
            }
        };
        let engine = self.interpreters.load(component.into()).await?;
        Ok(self.engine.insert((key, engine)).1.clone())
    }

    /// Has Node take a step. Gives what the script needs of an engine, and the file that the step made.
    async fn ask_node(&mut self, sdk: &Digest, step: &str) -> Result<(String, Vec<u8>)> {
        // It is put back only once it has answered, so that one which has ended is started again.
        let mut node = self.node.take().map_or_else(|| NodeBuilder::start(&self.project, sdk), Ok)?;
        let output = self.scratch.join(format!("{step}.wasm"));
        node.requests.write_all(format!("{}\n", json!({ "step": step, "output": output })).as_bytes()).await?;
        let reply = node.replies.next_line().await?.context("`node` failed. Its own message is above")?;
        let reply: Value = serde_json::from_str(&reply).with_context(|| format!("`node` printed: {reply}"))?;
        self.node = Some(node);
        if let Some(error) = reply["error"].as_str() {
            bail!("{}", error.trim_end());
        }
        Ok((reply["needs"].to_string(), std::fs::read(output)?))
    }

    fn sdk(&self, sources: &Sources) -> Result<Digest> {
        let files = sources.read(&self.project, is_of_sdk)?;
        Ok(Digest::of(&Vec::from_iter(files.into_iter().flat_map(|(path, bytes)| [path.into_bytes(), bytes])).concat()))
    }
}

impl NodeBuilder {
    fn start(project: &Path, sdk: &Digest) -> Result<Self> {
        toolchain::check_node(project)?;
        let mut command = Command::new("node");
        command.arg(TYPESCRIPT_BUILDER).current_dir(project).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().context("cannot run `node`")?;
        let (requests, replies) = child.stdin.take().zip(child.stdout.take()).context("`node` has no pipes")?;
        Ok(Self { sdk: sdk.clone(), requests, replies: BufReader::new(replies).lines(), _child: child })
    }
}

fn is_of_sdk(path: &str) -> bool {
    path.starts_with("mortise/")
}
