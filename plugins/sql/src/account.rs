//! Whether the connection's account can do more than read.
//!
//! A read-only transaction does not make a caller's own SQL safe: a query can lift that setting, switch to another role,
//! or call a function that acts outside the transaction. Only the account's privileges hold. They are read at every
//! call, since they can be widened at any time.

use mortise_sdk::sql::{self, Statement};
use mortise_sdk::{Error, Result};

/// Each gives one thing that the account can do, and the database's name as SQL writes it.
const POSTGRES: &str = include_str!("account/postgresql.sql");
const MYSQL: &str = include_str!("account/mysql.sql");

pub fn require_read_only() -> Result<()> {
    let (check, remedy): (_, fn(&str) -> String) = match sql::dialect()?.as_str() {
        "postgresql" => (POSTGRES, postgres_remedy),
        "mysql" => (MYSQL, mysql_remedy),
        // A file has no accounts, and the host opens it read-only.
        "sqlite" => return Ok(()),
        other => return Err(Error::unsupported(format!("This driver cannot check an account of {other}."))),
    };
    let Some((ability, database)) = Statement::new(check).run()?.decode::<(String, String)>()?.pop() else {
        return Ok(());
    };
    let remedy = remedy(&database);
    let message = format!(
        "`query` needs an account that can only read, and this one {ability}. The database's administrator can make \
         one for `mortise connect`: {remedy}"
    );
    Err(Error::new("account_can_write", message).with("sql", remedy))
}

fn postgres_remedy(database: &str) -> String {
    format!(
        "CREATE ROLE mortise_reader LOGIN PASSWORD 'CHANGE ME'; GRANT CONNECT ON DATABASE {database} TO mortise_reader; \
         GRANT USAGE ON SCHEMA public TO mortise_reader; GRANT SELECT ON ALL TABLES IN SCHEMA public TO mortise_reader;"
    )
}

fn mysql_remedy(database: &str) -> String {
    format!("CREATE USER mortise_reader IDENTIFIED BY 'CHANGE ME'; GRANT SELECT ON {database}.* TO mortise_reader;")
}
