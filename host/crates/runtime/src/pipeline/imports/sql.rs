//! The `sql` import: a statement runs on the database of the call's connection.

use std::sync::Arc;

use async_trait::async_trait;
use databases::{Caller, Databases, Statement};
use model::{Access, Failure, Permission};
use tokio::time::Instant;

use crate::imports::Sql;
use crate::pipeline::run::Run;

pub struct SqlImport {
    pub run: Arc<Run>,
    pub databases: Arc<Databases>,
    pub deadline: Instant,
}

#[async_trait]
impl Sql for SqlImport {
    async fn run(&self, statement: Statement) -> Result<String, Failure> {
        let (run, access) = (&self.run, if statement.changes_data() { Access::Write } else { Access::Read });
        let caller = self.caller(access)?;
        if access == Access::Write {
            // What says that it is read-only has no started row, and clients run it without asking their user.
            if run.part.is_read_only {
                let denial = caller.policy.refusal("write to the database from what it lists as read-only");
                return run.noting_denial(Err(denial));
            }
            run.kv.before_effect().await?;
        }
        run.noting_denial(self.databases.run(caller, statement).await)
    }

    async fn dialect(&self) -> Result<&'static str, Failure> {
        self.databases.dialect(self.caller(Access::Read)?).await
    }
}

impl SqlImport {
    fn caller(&self, access: Access) -> Result<Caller<'_>, Failure> {
        let plugin = &self.run.part.plugin;
        self.run.noting_denial(plugin.policy.check(&Permission::Sql(access)))?;
        let connection = self.run.connection()?;
        Ok(Caller { connection, policy: &plugin.policy, limits: &plugin.limits, deadline: self.deadline })
    }
}
