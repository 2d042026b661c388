use mortise_sdk::{Permissions, plugin};

fn permissions() -> Permissions {
    loop {
        std::hint::black_box(());
    }
}

plugin! { permissions: permissions() }
