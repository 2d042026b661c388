//! A search for tools. It runs no plugin, but is admitted and audited as any call is.

use model::{Code, Failure};

use super::call::Call;
use super::prepare::{Preparing, unreadable_connections};
use crate::{Output, search};

/// `name` is one of the host's three tools. The two that call others come here only with arguments that are wrong.
pub async fn answer(host: &Preparing, call: &Call, name: &str) -> Result<Output, Failure> {
    let _ = call.ticket.set(host.admission.admit(&call.principal)?);
    let arguments = search::checked_arguments(name, &call.request.arguments)?;
    let snapshot = host.catalog.complete().await;
    let index = snapshot.search_index().await;
    let index = index.map_err(|cause| Failure::internal(Code::Internal, "The tools could not be indexed", cause))?;
    let connections = crate::accounts::usable(&host.connections, &snapshot, &call.principal, std::time::Duration::ZERO)
        .await
        .map_err(unreadable_connections)?;
    Ok(search::search(index, &call.principal, &connections, &arguments, call.result_budget))
}
