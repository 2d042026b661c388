//! Changes to WebAssembly that `plugin build` makes. A host that only serves plugins runs none of this.

mod component;
mod emscripten;
mod linker;
mod module;

pub use self::component::merge_modules;
pub use self::emscripten::library_for_wasi;
