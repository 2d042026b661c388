//! The `sql` interface.

use runtime::imports::Statement;

use crate::bindings::{ImportResult, sql};
use crate::state::State;

impl sql::Host for State {
    async fn run(&mut self, statement: String, parameters: String, options: String) -> ImportResult<String> {
        let run = async {
            self.outside.count_request()?;
            self.outside.imports.sql.run(Statement::parse(statement, &parameters, &options)?).await
        };
        let result = run.await;
        self.give(result)
    }

    async fn dialect(&mut self) -> ImportResult<String> {
        let dialect = self.outside.imports.sql.dialect().await;
        self.give(dialect.map(str::to_owned))
    }
}
