//! The host's imports: the real ones in wasm, and stand-ins with the same signatures elsewhere.

#[allow(missing_docs, clippy::all)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "
            package mortise:sdk;
            world every-export {
                include mortise:plugin/plugin@0.1.1;
                export mortise:plugin/driver@0.1.1;
            }
        ",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_plugin",
        default_bindings_module: "::mortise_sdk::sys::bindings",
        additional_derives: [PartialEq],
    });
}

pub use bindings::mortise::plugin::types;

#[cfg(not(target_arch = "wasm32"))]
mod native;
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use native::*;

#[cfg(target_arch = "wasm32")]
mod wasm;
#[cfg(target_arch = "wasm32")]
pub(crate) use wasm::*;

/// Replaces std's allocator, an older dlmalloc that ignores the heap which the linker reserves. With that one, every
/// call would grow its memory, and growing stalls all of the host's threads.
#[cfg(all(target_arch = "wasm32", feature = "allocator"))]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;
