//! Parses and checks JSON where that holds up nobody: in place if it is small and quick, and otherwise in its tenant's
//! turn, off the serving threads and within the memory budget.

use std::time::Duration;

use model::{CHECK_TIME, Code, Failure, MAX_RESULT_VALUES, checking_within, parsed_size, too_slow_to_check};

use super::call::Call;
use crate::Reply;
use crate::resources::{LARGE, Reservation, are_large};

/// A check that takes longer than this on a serving thread starts again elsewhere.
const QUICK: Duration = Duration::from_millis(2);
/// A result is held as text, as quoted text, and twice in its reply.
pub const COPIES_OF_A_RESULT: usize = 4;

/// Runs a check of a call's arguments. It may be run twice.
pub async fn arguments<T>(call: &Call, mut check: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    if !has_large_arguments(call)
        && let Some(outcome) = checking_within(QUICK, &mut check)
    {
        return outcome;
    }
    Box::pin(async {
        let turn = call.resources().large_turn(&call.principal.tenant.id).await?;
        let outcome = turn.run(|| checking_within(CHECK_TIME, check)).await;
        outcome.unwrap_or_else(|| Err(Failure::new(Code::InvalidArguments, too_slow_to_check(CHECK_TIME))))
    })
    .await
}

pub fn has_large_arguments(call: &Call) -> bool {
    let arguments = &call.request.arguments;
    arguments.keys().map(String::len).sum::<usize>() > LARGE || are_large(arguments.values())
}

/// Runs a check of what a plugin returned. It may be run twice. For a large reply, this also gives the memory that is
/// reserved for it, parsed or as the check leaves it.
pub async fn reply<T>(
    call: &Call,
    reply: &mut Reply,
    mut check: impl FnMut(&mut Reply) -> Result<T, Failure>,
) -> Result<(T, Option<Reservation>), Failure> {
    if reply.text().len() <= LARGE
        && let Some(outcome) = checking_within(QUICK, || check(reply))
    {
        return Ok((outcome?, None));
    }
    Box::pin(async {
        let (length, mut memory) = (reply.text().len(), call.memory());
        memory.set(length);
        // No turn is held during the wait for memory, since those who hold the memory need turns to finish.
        let (resources, tenant) = (call.resources(), &call.principal.tenant.id);
        // What has too many values is refused without being parsed.
        let turn = call.noting_overload(resources.large_turn(tenant).await)?;
        let parsed = turn.run(|| parsed_size(reply.text().as_bytes(), MAX_RESULT_VALUES)).await;
        drop(turn);
        let (copies, stays_parsed) = (COPIES_OF_A_RESULT * length, matches!(reply, Reply::Content(_)));
        call.noting_overload(memory.grow_to(copies + parsed.unwrap_or(0)).await)?;
        let turn = call.noting_overload(resources.large_turn(tenant).await)?;
        let limit = CHECK_TIME + Duration::from_secs(length as u64 >> 20);
        let checked = turn.run(|| checking_within(limit, || check(reply))).await;
        let checked = checked.ok_or_else(|| Failure::new(Code::InvalidResult, too_slow_to_check(limit)))??;
        if !stays_parsed {
            memory.set(copies);
        }
        Ok((checked, Some(memory)))
    })
    .await
}
