//! Requests whose replies are read as they come, for sessions with other MCP servers. They pass the same checks as a
//! guest's. The reader bounds and blanks each message, since only it knows where one ends.

use model::{AuthRule, Failure, NetworkSettings, Policy};
use store::Login;

use crate::blank::{Blanker, Blankers, check_not_compressed};
use crate::pool::{Pool, StreamedResponse};
use crate::{OutboundRequest, check_request, credentials};

pub struct Streams {
    pool: Pool,
    blankers: Blankers,
}

impl Streams {
    pub fn new(settings: &NetworkSettings) -> Self {
        Self { pool: Pool::new(settings), blankers: Blankers::default() }
    }

    /// What blanks this login's secrets, or with none blanks nothing.
    pub fn blanker(&self, login: Option<&Login>) -> Result<Blanker, Failure> {
        self.blankers.of(login.unwrap_or(&Login::default()))
    }

    /// Gives the reply once its head has come. The login must [serve](Login::serves) the rules that come with it.
    pub async fn send(
        &self,
        policy: &Policy,
        login: Option<(&Login, &[AuthRule])>,
        mut request: OutboundRequest,
    ) -> Result<StreamedResponse, Failure> {
        check_request(policy, &mut request)?;
        if let Some((login, rules)) = login {
            credentials::attach(rules, login, &mut request)?;
        }
        let response = self.pool.stream(policy, request).await?;
        check_not_compressed(response.headers()).map(|()| response)
    }
}
