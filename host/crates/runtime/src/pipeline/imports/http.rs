//! The `http` import, and `wasi:http`: a request goes out with the call's connection.

use std::sync::Arc;

use async_trait::async_trait;
use egress::{Blanked, Egress, OutboundRequest, OutboundResponse, Requester};
use model::Failure;

use crate::imports::Http;
use crate::pipeline::run::Run;

pub struct HttpImport {
    pub run: Arc<Run>,
    pub egress: Arc<Egress>,
}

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
        let from = Requester { policy: &plugin.policy, connection, max_response: plugin.limits.response.into() };
        let response = run.noting_denial(self.egress.send(from, request).await)?;
        run.call.facts().has_blanked |= response.extensions().get::<Blanked>().is_some();
        Ok(response)
    }
}
