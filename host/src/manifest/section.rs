//! The custom section in which a plugin's manifest travels.

use anyhow::{Context, Result, bail};
use wasmparser::{Encoding, Parser, Payload};

const NAME: &str = "mortise:manifest";

/// The manifest's JSON, if the component has one. The last section wins. Fails on what is not a whole component.
pub fn read(component: &[u8]) -> Result<Option<&[u8]>> {
    if component.is_empty() {
        bail!("the file is empty");
    }
    if !component.starts_with(b"\0asm") {
        bail!("the file is not WebAssembly");
    }
    let (mut manifest, mut depth) = (None, 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload.context("the file is cut short or damaged; copy it again")? {
            Payload::Version { encoding: Encoding::Module, .. } if depth == 0 => bail!(
                "it is a core WebAssembly module, not a component. Build it for wasm32-wasip2, or wrap it with \
                 `wasm-tools component new`"
            ),
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::CustomSection(section) if depth == 1 && section.name() == NAME => manifest = Some(section.data()),
            _ => {}
        }
    }
    Ok(manifest)
}

/// Appends the section.
pub fn write(component: &mut Vec<u8>, manifest: &[u8]) {
    let section = wasm_encoder::CustomSection { name: NAME.into(), data: manifest.into() };
    wasm_encoder::ComponentSection::append_to_component(&section, component);
}
