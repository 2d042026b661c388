fn main() {
    // Extism takes a core module.
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|architecture| architecture == "wasm32") {
        println!("cargo::rustc-link-arg=--skip-wit-component");
    }
}
