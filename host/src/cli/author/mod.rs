//! The commands of a plugin's author: `plugin new`, `plugin build` and `plugin check`.

mod build;
mod check;
mod language;
mod template;
mod toolchain;

use model::Name;
use std::path::Path;

use anyhow::Result;
use clap::Args;

pub use self::build::BuildCommand;
pub use self::check::CheckCommand;
use self::language::Language;
use self::template::ProjectKind;
use super::output::say;

/// Make a plugin project, with a test and its own copy of the SDK
#[derive(Args)]
#[command(after_help = "Examples:
  mortise plugin new greeter --lang python
  mortise plugin new acme --lang ts --adapter")]
pub struct NewCommand {
    /// The plugin's name, and the new folder's
    name: Name,
    /// The language to write it in
    #[arg(long, value_enum, ignore_case = true)]
    lang: Language,
    /// Start from an ad platform's adapter, in place of a tool
    #[arg(long)]
    adapter: bool,
}

impl NewCommand {
    pub fn run(self) -> Result<()> {
        let Self { name, lang, adapter } = self;
        template::create(
            Path::new(&*name),
            &name,
            lang,
            if adapter { ProjectKind::Adapter } else { ProjectKind::Tool },
        )?;
        let enter = format!("cd {name}");
        let last = match adapter {
            true => format!("mortise plugin add {name}.wasm"),
            false => format!(r#"mortise call --plugin {name}.wasm greet '{{"name": "Ada"}}'"#),
        };
        let steps = [Some(&*enter), lang.install_command(), Some(lang.test_command()), Some("mortise plugin build")];
        let steps = String::from_iter(steps.into_iter().flatten().map(|step| format!("  {step}\n")));
        say(format!("Made {name}. Next:\n{steps}  {last}"));
        Ok(())
    }
}
