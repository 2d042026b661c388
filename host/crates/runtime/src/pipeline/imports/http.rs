//! The `http` import, and `wasi:http`: a request goes out with the call's connection.

use std::sync::Arc;

use async_trait::async_trait;
use egress::{Blanked, Egress, OutboundRequest, OutboundResponse, ReplyMemory, Requester};
use model::Failure;

use crate::imports::Http;
use crate::pipeline::run::Run;
use crate::resources::{LARGE, Reservation};

pub struct HttpImport {
    pub run: Arc<Run>,
    pub egress: Arc<Egress>,
}

/// The memory that is reserved for one reply. It goes with the reply, as an extension.
struct HeldReply(tokio::sync::Mutex<Reservation>);

#[async_trait]
impl Http for HttpImport {
    async fn send(&self, request: OutboundRequest) -> Result<OutboundResponse, Failure> {
        let (run, plugin) = (&self.run, &self.run.part.plugin);
        run.noting_denial(request.check(&plugin.policy))?;
        let connection = match plugin.manifest().connection.as_ref().filter(|spec| !spec.auth.is_empty()) {
            Some(spec)
                if spec.auth.iter().flat_map(|rule| &rule.origins).any(|origin| origin.matches(&request.url)) =>
            {
                Some((run.connection()?, spec))
            }
            // Another origin gets no credentials, but may still echo them, so its replies are blanked too.
            spec => run.part.chosen_connection().zip(spec),
        };
        // Some APIs change things on a GET, so the method alone does not make a request safe to repeat.
        if !(request.method.is_safe() && run.part.is_read_only) {
            run.kv.before_effect().await?;
        }
        let memory = Arc::new(HeldReply(run.call.memory().of_plugin(plugin.name.clone()).into()));
        let max_response = plugin.limits.response.into();
        let from = Requester { policy: &plugin.policy, connection, max_response, memory: &*memory };
        let mut response = run.call.noting_overload(run.noting_denial(self.egress.send(from, request).await))?;
        response.extensions_mut().insert(memory);
        run.call.facts().has_blanked |= response.extensions().get::<Blanked>().is_some();
        Ok(response)
    }
}

#[async_trait]
impl ReplyMemory for HeldReply {
    /// A body's buffer grows by doubling.
    async fn make_room(&self, length: usize) -> Result<(), Failure> {
        if length > LARGE { self.0.lock().await.grow_to(length.next_power_of_two()).await } else { Ok(()) }
    }
}
