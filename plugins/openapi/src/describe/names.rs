//! The names of tools and of their arguments. Grants, keys and prompts rely on these, so the rules never change.

use std::collections::{HashMap, HashSet};

use super::document::{Operation, text};
use crate::plan::{Parameter, Place};

const MAX_ARGUMENT: usize = 64;

/// The `operationId`, or else the method and the path. All that would share a name get a hash of their method and path,
/// so that no name depends on the order of the document. The host shortens a long one.
pub fn of_tools(operations: &[Operation<'_>]) -> Vec<String> {
    let route = |operation: &Operation<'_>| format!("{} {}", operation.method.to_lowercase(), operation.path);
    let names = Vec::from_iter(operations.iter().map(|operation| {
        Some(plain(text(&operation.own["operationId"]), ""))
            .filter(|id| !id.is_empty())
            .unwrap_or_else(|| plain(&route(operation), ""))
    }));
    let counts = counted(&names);
    let distinct = |(name, operation): (&String, _)| match counts[name] {
        1 => name.clone(),
        _ => format!("{name}_{:08x}", hash(&route(operation))),
    };
    names.iter().zip(operations).map(distinct).collect()
}

/// Gives each parameter an argument's name that clients take. On a clash, a field of the body keeps its name, and the
/// others get their place, as in `id__path`.
pub fn name_arguments(parameters: &mut [&mut Parameter]) {
    let wanted = Vec::from_iter(parameters.iter().map(|parameter| {
        let mut name = plain(&parameter.name, ".");
        name.truncate(MAX_ARGUMENT);
        if name.is_empty() { "value".to_owned() } else { name }
    }));
    let (counts, mut taken) = (counted(&wanted), HashSet::new());
    for (parameter, name) in parameters.iter_mut().zip(&wanted) {
        let place = match parameter.place {
            place if counts[name] > 1 && place != Place::Body => format!("__{place:?}").to_lowercase(),
            _ => String::new(),
        };
        let endings = [place.clone()].into_iter().chain((2..).map(|number| format!("{place}_{number}")));
        let mut candidates =
            endings.map(|ending| format!("{}{ending}", &name[..name.len().min(MAX_ARGUMENT - ending.len())]));
        parameter.argument = candidates.find(|name| taken.insert(name.clone())).filter(|name| *name != parameter.name);
    }
}

/// Keeps letters, digits, `_`, `-` and the `others`. Any run of the rest becomes one `_`, or at either end nothing.
pub fn plain(text: &str, others: &str) -> String {
    let is_kept =
        |character: char| character.is_ascii_alphanumeric() || "_-".contains(character) || others.contains(character);
    Vec::from_iter(text.split(|character| !is_kept(character)).filter(|word| !word.is_empty())).join("_")
}

fn counted(names: &[String]) -> HashMap<&String, usize> {
    let mut counts = HashMap::new();
    names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

/// FNV-1a. It is written out because a library's default hash may change, and would rename tools.
fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
