use mortise_sdk::{Permissions, plugin};

fn permissions() -> Permissions {
    panic!("no manifest today")
}

plugin! { permissions: permissions() }
