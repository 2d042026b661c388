//! The custom sections in which a plugin's manifest and its WIT's docs travel.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{Chunk, Encoding, Parser, Payload};

const MANIFEST: &str = "mortise:manifest";
/// The section that holds WIT's doc comments, under the name that WIT's own tools use.
const WIT_DOCS: &str = "package-docs";
/// The most sections in a component. One with an interpreter in it has some thousands.
const MAX_SECTIONS: usize = 100_000;
const DAMAGED: &str = "the file is cut short or damaged; copy it again";

/// The manifest's JSON, if the component has one. The last section wins. Fails on what is not a whole component.
pub fn read(component: &[u8]) -> Result<Option<&[u8]>> {
    find(component, MANIFEST)
}

/// Appends a manifest's section to a component.
pub fn write(component: &mut Vec<u8>, manifest: &[u8]) {
    append(component, MANIFEST, manifest);
}

/// A component with no code, which `id` sets apart from others.
pub fn empty_component(id: &[u8]) -> Vec<u8> {
    let mut component = wasm_encoder::Component::new().finish();
    append(&mut component, "mortise:id", id);
    component
}

pub fn read_wit_docs(component: &[u8]) -> Result<Option<&[u8]>> {
    find(component, WIT_DOCS)
}

pub fn write_wit_docs(component: &mut Vec<u8>, docs: &[u8]) {
    append(component, WIT_DOCS, docs);
}

/// The component less both sections. This is what is compiled, so storing a manifest costs no second compilation.
pub fn code(component: &[u8]) -> Result<Vec<u8>> {
    let mut code = Vec::with_capacity(component.len());
    for (payload, range) in top_level(component)? {
        if !matches!(payload, Payload::CustomSection(section) if [MANIFEST, WIT_DOCS].contains(&section.name())) {
            code.extend_from_slice(&component[range]);
        }
    }
    Ok(code)
}

/// Whether the component has a manifest, or exports an interface of ours.
pub fn is_for_mortise(component: &[u8]) -> Result<bool> {
    Ok(top_level(component)?.into_iter().any(|(payload, _)| match payload {
        Payload::CustomSection(section) => section.name() == MANIFEST,
        Payload::ComponentExportSection(exports) => {
            exports.into_iter().flatten().any(|export| export.name.name.starts_with("mortise:plugin/"))
        }
        _ => false,
    }))
}

fn find<'a>(component: &'a [u8], name: &str) -> Result<Option<&'a [u8]>> {
    Ok(top_level(component)?.into_iter().rev().find_map(|(payload, _)| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    }))
}

fn append(component: &mut Vec<u8>, name: &str, data: &[u8]) {
    let section = wasm_encoder::CustomSection { name: name.into(), data: data.into() };
    wasm_encoder::ComponentSection::append_to_component(&section, component);
}

/// The header and each section, with their bytes. What is inside a nested module is left to the compiler.
pub(crate) fn top_level(component: &[u8]) -> Result<Vec<(Payload<'_>, Range<usize>)>> {
    ensure!(!component.is_empty(), "the file is empty");
    ensure!(component.starts_with(b"\0asm"), "the file is not WebAssembly");
    let (mut parser, mut parts, mut start) = (Parser::new(0), Vec::new(), 0);
    loop {
        let Chunk::Parsed { consumed, payload } = parser.parse(&component[start..], true).context(DAMAGED)? else {
            bail!(DAMAGED)
        };
        let end = match &payload {
            Payload::Version { encoding: Encoding::Module, .. } => bail!(
                "it is a core WebAssembly module, not a component. Build it for wasm32-wasip2, or wrap it with \
                 `wasm-tools component new`"
            ),
            Payload::ModuleSection { unchecked_range, .. } | Payload::ComponentSection { unchecked_range, .. } => {
                unchecked_range.end
            }
            Payload::End(_) => return Ok(parts),
            _ => start + consumed,
        };
        ensure!(end <= component.len(), DAMAGED);
        ensure!(parts.len() < MAX_SECTIONS, "it has over {MAX_SECTIONS} sections");
        parts.push((payload, start..end));
        start = end;
    }
}
