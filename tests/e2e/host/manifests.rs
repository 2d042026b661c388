//! The committed manifests, which the build puts into the stock plugins. `make manifests` rewrites them.

use std::path::{Path, PathBuf};

use mortise_tests::{Home, root, write};
use serde_json::Value;

fn manifests_under(folder: &Path) -> Vec<PathBuf> {
    let folders = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir() && !path.ends_with("target"));
    Some(folder.join("manifest.json"))
        .filter(|file| file.exists())
        .into_iter()
        .chain(folders.flat_map(|inner| manifests_under(&inner)))
        .collect()
}

#[tokio::test]
async fn each_stock_plugin_describes_itself_as_its_manifest_does() {
    let (home, files) = (Home::new().await, manifests_under(&root().join("plugins")));
    assert!(files.len() > 15);
    for file in files {
        let name = file.parent().unwrap().file_name().unwrap().to_str().unwrap();
        let built = root().join(format!("target/guests/wasm32-unknown-unknown/guest/{name}.wasm"));
        let is_installed = home.plugins().join(format!("{name}.wasm")).exists();
        let described = home
            .json(&["plugin", "inspect", if is_installed { name } else { built.to_str().unwrap() }, "--describe"])
            .await;
        let committed = serde_json::from_slice::<Value>(&std::fs::read(&file).unwrap()).unwrap_or_default();
        if described != committed {
            assert!(std::env::var_os("UPDATE").is_some(), "{} is out of date: make manifests", file.display());
            write(&file, format!("{described:#}\n"));
        }
    }
}
