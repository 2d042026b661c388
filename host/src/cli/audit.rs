use anyhow::Result;
use clap::{Args, Subcommand};

use super::Context;
use super::output::{Column, print, print_table};
use crate::config::Moment;
use crate::store::{AuditFilter, AuditRow};

const PAGE: u32 = 1000;
const COLUMNS: [Column<'_>; 6] = [
    ("TIME", "/time"),
    ("EVENT", "/event"),
    ("TENANT", "/tenant"),
    ("TOOL", "/tool"),
    ("MS", "/durationMs"),
    ("DETAILS", "/metadata"),
];

/// Read the audit log
#[derive(Subcommand)]
pub enum Audit {
    /// Print rows, oldest first. With --json, one object on each line
    #[command(after_help = "Example:\n  mortise audit list --tenant acme --event mcp.tool_failed --since 2h")]
    List(List),
}

#[derive(Args)]
pub struct List {
    /// A tenant's name, or the id of one that was removed
    #[arg(long)]
    tenant: Option<String>,
    /// A tool, prompt or resource
    #[arg(long)]
    tool: Option<String>,
    /// An event, or the part before its dot, such as `key`
    #[arg(long)]
    event: Option<String>,
    /// A span back from now such as `2h`, a date, or a time
    #[arg(long, value_name = "WHEN")]
    since: Option<Moment>,
    /// As --since; rows from then on are left out
    #[arg(long, value_name = "WHEN")]
    until: Option<Moment>,
    /// Only the newest rows
    #[arg(long, value_name = "COUNT")]
    last: Option<u32>,
}

impl Audit {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List(list) => list.run(context).await,
        }
    }
}

impl List {
    async fn run(self, context: &Context) -> Result<()> {
        let store = context.existing_store().await?;
        let mut tenant = self.tenant;
        if let Some(name) = tenant.as_ref().and_then(|text| text.parse().ok()) {
            tenant = Some(store.find_tenant(&name).await?.map_or(name.to_string(), |found| found.id.to_string()));
        }
        let (since, until) = (self.since.map(Moment::back), self.until.map(Moment::back));
        let filter = AuditFilter { tenant, tool: self.tool, event: self.event, since, until };
        let show = |rows: &[AuditRow]| match context.as_json {
            true => rows.iter().try_for_each(|row| print(row.to_json())),
            false => print_table(&COLUMNS, &Vec::from_iter(rows.iter().map(AuditRow::to_json))),
        };
        if let Some(count) = self.last {
            return show(&store.last_audit_rows(&filter, count).await?);
        }
        let mut page = store.audit_rows(&filter, None, PAGE).await?;
        show(&page)?;
        while page.len() == PAGE as usize {
            page = store.audit_rows(&filter, page.last(), PAGE).await?;
            show(&page)?;
        }
        Ok(())
    }
}
