//! What the executor of an upstream server gets from a call. No guest can reach it.

use std::sync::Arc;

use async_trait::async_trait;
use egress::Egress;
use model::Failure;
use serde_json::{Map, Value};

use crate::imports::Proxy;
use crate::pipeline::run::Run;
use crate::proxy::SessionParts;
use crate::{Asking, ProxiedCall, Reply, SessionHost, Target};

pub struct ProxyImport {
    pub run: Arc<Run>,
    pub answers: Map<String, Value>,
    pub egress: Arc<Egress>,
    pub parts: Arc<SessionParts>,
}

#[async_trait]
impl Proxy for ProxyImport {
    async fn begin(&self) -> Result<ProxiedCall, Failure> {
        let Run { call, part, .. } = &*self.run;
        let login = match &part.plugin.manifest().connection {
            Some(spec) => Some(self.egress.login(self.run.connection()?, spec).await?),
            None => None,
        };
        let (client, connection) = (&call.client, part.chosen_connection().cloned());
        let (owner, tenant) = (part.owner.clone(), call.principal.tenant.name.clone());
        Ok(ProxiedCall {
            plugin: part.plugin.clone(),
            login,
            renewer: connection.as_ref().map(|connection| self.egress.renewer(connection)),
            is_local: call.principal.is_local || matches!(call.request.target, Target::ConnectionTest { .. }),
            capabilities: if client.asking == Asking::Impossible { Map::new() } else { client.capabilities.clone() },
            log_level: client.log_level,
            client_session: client.session,
            key_id: call.principal.key_id().map(str::to_owned),
            answers: self.answers.clone(),
            abandoned: (client.asking != Asking::InReply).then(|| call.ended.clone()),
            host: SessionHost { owner, tenant, connection, parts: self.parts.clone() },
        })
    }

    fn noting_denial(&self, reply: Result<Reply, Failure>) -> Result<Reply, Failure> {
        self.run.noting_denial(reply)
    }

    fn note_blanking(&self) {
        self.run.call.facts().has_blanked = true;
    }
}
