//! What real clients do: calls in a session with a progress token, and lists. Also memory after load, and revocations.

use std::time::Duration;

use mortise_tests::{Home, python};
use tokio::process::Command;

use crate::cases::{CONNECTIONS, Running, script, take_turns};
use crate::figures::Figures;
use crate::load::Work;
use crate::{homes, settle, start};

pub const LONE: &str = "a lone ping, Mortise unsynced";
pub const IN_SESSION: &str = "ping in a session, Mortise unsynced";
pub const BY_DEFAULT: &str = "ping in a session, Mortise";
pub const TYPESCRIPT: &str = "ping in a session, TypeScript SDK 1.x";
pub const ONE_LONE: &str = "one client, lone, Mortise unsynced";
pub const ONE_IN_SESSION: &str = "one client in a session, Mortise unsynced";
pub const LIST: &str = "tools/list, Mortise";
pub const QUIET: &str = "10,000 tenants";
pub const REVOKING: &str = "10,000 tenants, a key revoked each second";

/// Revokes one of the keys each second, with the real command.
const REVOKE: &str = "import subprocess, sys, time
for key in sys.argv[2:]:
    started = time.monotonic()
    subprocess.run([sys.argv[1], 'key', 'revoke', key], check=True, stderr=subprocess.DEVNULL)
    time.sleep(max(0, started + 1 - time.monotonic()))";

pub async fn measure(figures: &mut Figures) {
    let synced = Running::mortise(homes::with_defaults(Home::new().await)).await;
    let unsynced = Running::mortise(homes::unsynced(Home::new().await)).await;
    let mut typescript = script("typescript-1.mjs");
    typescript.env("SESSIONS", "1");
    let (typescript, lone, in_session) = (Running::other(typescript).await, Work::ping(), Work::ping().in_session());
    let list = Work { method: "tools/list", expected: "get_weekly_anomaly", ..in_session.clone() };
    settle(synced.pid()).await;
    let at_rest = start::resident_mib(synced.pid());
    let cases = [
        synced.case(BY_DEFAULT, &in_session, CONNECTIONS),
        unsynced.case(IN_SESSION, &in_session, CONNECTIONS),
        unsynced.case(LONE, &lone, CONNECTIONS),
        typescript.case(TYPESCRIPT, &in_session, CONNECTIONS),
        synced.case(LIST, &list, CONNECTIONS),
        synced.case("one client in a session, Mortise", &in_session, 1),
        unsynced.case(ONE_IN_SESSION, &in_session, 1),
        unsynced.case(ONE_LONE, &lone, 1),
        typescript.case("one client in a session, TypeScript SDK 1.x", &in_session, 1),
    ];
    take_turns(figures, &cases).await;
    tokio::time::sleep(Duration::from_secs(60)).await;
    println!(
        "Mortise has {at_rest:.0} MiB before this load, and {:.0} MiB a minute after it.",
        start::resident_mib(synced.pid())
    );
}

/// The command that revokes runs during both cases, so that its own cost falls on both.
pub async fn with_revocations(figures: &mut Figures) {
    let ((quiet, keys), (busy, mut others)) = (homes::crowded().await, homes::crowded().await);
    let mut revoking = Command::new(python());
    revoking.args(["-c", REVOKE]).arg(mortise_tests::binary()).args(others.split_off(9800)).envs(busy.variables());
    let cases = [
        Running::with_keys(homes::unsynced(quiet), keys).await.case(QUIET, &Work::ping(), CONNECTIONS),
        Running::with_keys(homes::unsynced(busy), others).await.case(REVOKING, &Work::ping(), CONNECTIONS),
    ];
    let mut revoking = revoking.kill_on_drop(true).spawn().unwrap();
    take_turns(figures, &cases).await;
    assert!(revoking.try_wait().unwrap().is_none(), "the revoking ended early");
}
