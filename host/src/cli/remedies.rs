//! Words an error for the command line, with the command or the option that mends it.

use admin::{AdminError, Remedy};
use runtime::quoted;

pub fn describe(error: &anyhow::Error) -> String {
    match AdminError::of(error).and_then(AdminError::remedy) {
        Some(remedy) => format!("{}. {}", format!("{error:#}").trim_end_matches('.'), advice(remedy)),
        None => format!("{error:#}"),
    }
}

fn advice(remedy: Remedy<'_>) -> String {
    match remedy {
        Remedy::AddTenant(name) => format!("Add it: mortise tenant add {name}"),
        Remedy::SeeKeys => "See: mortise key list".to_owned(),
        Remedy::SeePlugins => "See: mortise plugin list".to_owned(),
        Remedy::SeePlugin(name) => format!("Write it as the grant does. See: mortise plugin inspect {name}"),
        Remedy::SeeConnections(tenant) => format!("See: mortise connection list {tenant}"),
        Remedy::AllowUnmatched => {
            "See: mortise plugin list. For a plugin that is still to come, add --allow-unmatched".to_owned()
        }
        Remedy::AllowUnknownName => "If it is still to come, add --allow-unmatched".to_owned(),
        Remedy::AcceptFile(name) => format!("To see what it asks for: mortise plugin grant {name}"),
        Remedy::UpgradeOrAlias { owner, declared } => format!(
            "To upgrade that plugin, pass --name {owner}. To have both, list this one under another name: --alias {}NEW",
            if model::repair_name(declared) == declared {
                format!("{declared}=")
            } else {
                quoted(&format!("{declared}="))
            }
        ),
        Remedy::ReplaceApproval(glob) => {
            format!(
                "Replace it with --needs-approval {}, or leave NEW empty to drop it",
                quoted(&format!("{glob}=NEW"))
            )
        }
        Remedy::GiveClient => "Pipe in its client_id and client_secret as JSON, or run this at a terminal".to_owned(),
        Remedy::KeepValues => "--update keeps what it has now".to_owned(),
        Remedy::LeaveUnblanked(field) => {
            format!(
                "Use a longer one. Or add --unblanked {field}, and a plugin will see it wherever a reply repeats it"
            )
        }
        Remedy::ConfirmOrRename => "To go ahead, add --yes. To add another account, name it with --name".to_owned(),
        Remedy::LeaveSharers => {
            "Add --alone to leave the others on the old login, or --no-test to store it anyway".to_owned()
        }
    }
}
