//! `plugin upgrade-sdk`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use home::{read_text, write_atomically};
use serde_json::Value;

use super::language::Language;
use super::template;
use crate::cli::output::{say, say_section};

/// Replace a project's `mortise` folder with this binary's SDK, and take the toolchain's versions that it needs
#[derive(Args)]
#[command(after_help = "Example:\n  mortise plugin upgrade-sdk greeter")]
pub struct UpgradeSdkCommand {
    /// The project's folder
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
}

impl UpgradeSdkCommand {
    pub fn run(self) -> Result<()> {
        let (language, sdk) = (Language::of(&self.folder)?, self.folder.join("mortise"));
        ensure!(
            !sdk.is_symlink() && (!sdk.exists() || sdk.join("wit").is_dir()),
            "{} is not a copy of the SDK, so it stays as it is. Move it away, and run this again",
            sdk.display()
        );
        // All that can fail for what the project holds comes before the first change.
        let packages = packages_of(&self.folder, language)?;
        let staging = tempfile::Builder::new().prefix(".mortise-").tempdir_in(&self.folder)?;
        let (new, old) = (staging.path().join("new"), staging.path().join("old"));
        template::write_sdk(&new, language)?;
        if sdk.exists() {
            std::fs::rename(&sdk, old).with_context(|| format!("cannot replace {}", sdk.display()))?;
        }
        std::fs::rename(new, &sdk).with_context(|| format!("cannot replace {}", sdk.display()))?;

        say(format!("{} now holds the SDK of Mortise {}.", sdk.display(), env!("CARGO_PKG_VERSION")));
        if let Some((file, text)) = packages {
            let before = read_text(&file)?.unwrap_or_default();
            let entry = |line: &str| line.trim().trim_end_matches(',').to_owned();
            let new = text.lines().map(entry).filter(|line| !before.lines().map(entry).any(|old| old == *line));
            say_section(&format!("New in {}", file.display()), &Vec::from_iter(new));
            write_atomically(&file, text.as_bytes(), 0o644)?;
            let install = language.install_command().unwrap_or_default();
            say(format!("In the project, run: {install}"));
        }
        Ok(())
    }
}

/// The project's list of packages with the template's in it, if that is a change.
fn packages_of(folder: &Path, language: Language) -> Result<Option<(PathBuf, String)>> {
    let name = match language {
        Language::Python => "requirements.txt",
        Language::TypeScript => "package.json",
        Language::Rust | Language::C => return Ok(None),
    };
    let (file, wanted) = (folder.join(name), template::common_file(language, name)?);
    let own = read_text(&file)?.unwrap_or_default();
    let merged = match language {
        Language::Python => with_requirements(&own, wanted),
        _ => with_dev_dependencies(&own, wanted).with_context(|| format!("{} is not valid", file.display()))?,
    };
    Ok(merged.map(|text| (file, text)))
}

/// Adds each wanted package that is missing. One that the template pins takes the template's version.
fn with_requirements(own: &str, wanted: &str) -> Option<String> {
    let package = |line: &str| {
        let name = line.trim().split(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter)).next();
        name.unwrap_or_default().to_lowercase().replace('_', "-")
    };
    let mut lines = Vec::from_iter(own.lines());
    for line in wanted.lines().filter(|line| !package(line).is_empty()) {
        match lines.iter().position(|own| package(own) == package(line)) {
            Some(index) if line.contains("==") && lines[index].split_whitespace().next() != Some(line) => {
                lines[index] = line
            }
            Some(_) => {}
            None => lines.push(line),
        }
    }
    (!own.lines().eq(lines.iter().copied())).then(|| lines.join("\n") + "\n")
}

fn with_dev_dependencies(own: &str, wanted: &str) -> Result<Option<String>> {
    let (own, wanted): (Value, Value) = (serde_json::from_str(own)?, serde_json::from_str(wanted)?);
    let mut merged = own.clone();
    for section in ["imports", "devDependencies"] {
        let entries =
            merged.as_object_mut().context("it is no object")?.entry(section).or_insert(serde_json::json!({}));
        let entries = entries.as_object_mut().with_context(|| format!("its `{section}` is no object"))?;
        for (name, version) in wanted[section].as_object().into_iter().flatten() {
            // The SDK depends on a version only where the template names it exactly.
            let is_exact = version.as_str().is_some_and(|version| !version.starts_with(['^', '~']));
            if is_exact || !entries.contains_key(name) {
                entries.insert(name.clone(), version.clone());
            }
        }
    }
    Ok((merged != own).then(|| format!("{merged:#}\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_toolchain_is_pinned_anew_and_the_authors_packages_stay() {
        let wanted = "tool-py==2\n# A remark.\ntzdata\n";
        for (own, merged) in [
            ("Tool_py >= 1\r\nhttpx\r\n", Some("tool-py==2\nhttpx\ntzdata\n")),
            ("# Mine.\ntool-py==2\ntzdata==2024.1", None),
            ("tool-py==2 \\\n  --hash=sha256:0\ntzdata", None),
            ("", Some("tool-py==2\ntzdata\n")),
        ] {
            assert_eq!(with_requirements(own, wanted).as_deref(), merged, "{own:?}");
        }
    }
}
