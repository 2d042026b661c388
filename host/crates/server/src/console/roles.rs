//! Which role each of the console's addresses needs.

use http::Method;
use model::Role;

/// An address that is not listed here needs an admin, so a new page is closed until someone opens it.
pub fn least_role(method: &Method, path: &str) -> Role {
    let segments = Vec::from_iter(path.split('/').skip(1));
    match (method.is_safe(), &segments[..]) {
        (true, [""] | ["plugins" | "tenants" | "users"] | ["plugins" | "tenants" | "users", _] | ["audit"])
        | (false, ["sign-out"] | ["audit", "verify"] | ["audit", "export", _]) => Role::Viewer,
        // Even to look: the page shows calls' arguments, and calls wait for whoever has it open.
        (_, ["approvals"] | ["approvals", "changes"]) => Role::Approver,
        _ => Role::Admin,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_viewer_only_reads_and_an_approver_also_answers() {
        for (method, path, role) in [
            (Method::GET, "/", Role::Viewer),
            (Method::GET, "/tenants/acme", Role::Viewer),
            (Method::POST, "/audit/export/csv", Role::Viewer),
            (Method::GET, "/approvals/changes", Role::Approver),
            (Method::POST, "/approvals", Role::Approver),
            (Method::POST, "/tenants", Role::Admin),
            (Method::GET, "/tenants/acme/connect/google", Role::Admin),
            (Method::GET, "/try", Role::Admin),
            (Method::GET, "/new-page", Role::Admin),
        ] {
            assert_eq!(least_role(&method, path), role, "{method} {path}");
        }
    }
}
