//! The commands of a plugin's author: `plugin new`, `dev`, `build`, `check` and `upgrade-sdk`.

mod build;
mod check;
mod dev;
mod language;
mod template;
mod toolchain;
mod upgrade_sdk;

use model::Name;
use std::path::Path;

use anyhow::Result;
use clap::Args;

pub use self::build::BuildCommand;
pub use self::check::CheckCommand;
pub use self::dev::DevCommand;
use self::language::Language;
use self::template::ProjectKind;
pub use self::upgrade_sdk::UpgradeSdkCommand;
use super::output::say;

/// Make a plugin project, with a test and its own copy of the SDK
#[derive(Args)]
#[command(after_help = "Examples:
  mortise plugin new greeter --lang python
  mortise plugin new tickets --lang python --template api
  mortise plugin new acme --lang ts --adapter")]
pub struct NewCommand {
    /// The plugin's name, and the new folder's
    name: Name,
    /// The language to write it in
    #[arg(long, value_enum, ignore_case = true)]
    lang: Language,
    /// What to start from
    #[arg(long, value_enum, ignore_case = true, default_value = "tool")]
    template: ProjectKind,
    /// The same as `--template adapter`
    #[arg(long, conflicts_with = "template")]
    adapter: bool,
}

impl NewCommand {
    pub fn run(self) -> Result<()> {
        let Self { name, lang, template, adapter } = self;
        let kind = if adapter { ProjectKind::Adapter } else { template };
        template::create(Path::new(&*name), &name, lang, kind)?;
        let enter = format!("cd {name}");
        let last = match kind {
            ProjectKind::Tool => format!(r#"mortise call --plugin {name}.wasm greet '{{"name": "Ada"}}'"#),
            ProjectKind::Api => format!("mortise plugin add {name}.wasm\n  mortise connect default {name}"),
            ProjectKind::Adapter => format!("mortise plugin add {name}.wasm"),
        };
        let steps = [Some(&*enter), lang.install_command(), Some(lang.test_command()), Some("mortise plugin build")];
        let steps = String::from_iter(steps.into_iter().flatten().map(|step| format!("  {step}\n")));
        say(format!("Made {name}. Next:\n{steps}  {last}\nTo see each edit as you save it: mortise plugin dev"));
        Ok(())
    }
}
