//! `mortise audit`.

use home::read_text;
use model::Moment;
use std::path::{Path, PathBuf};
use store::{AuditFilter, AuditRow, Checkpoint};

use anyhow::{Context as _, Result};
use clap::{Args, Subcommand};
use serde_json::json;

use super::Context;
use super::output::{Column, Reported, print, print_json, print_table, say};

const PAGE: u32 = 1000;
/// Scripts cut piped rows by position, so a new column goes last.
const COLUMNS: [Column<'_>; 7] = [
    ("TIME", "/time"),
    ("EVENT", "/event"),
    ("TENANT", "/tenant"),
    ("TOOL", "/tool"),
    ("MS", "/durationMs"),
    ("DETAILS", "/metadata"),
    ("USER", "/userName"),
];

/// Read and check the audit log
#[derive(Subcommand)]
pub enum AuditCommand {
    /// Print rows, oldest first. With --json, one object on each line
    #[command(after_help = "Example:\n  mortise audit list --tenant acme --event mcp.tool_failed --since 2h")]
    List(ListOptions),
    /// Check that no row was changed, moved or removed
    #[command(after_help = "Example:\n  mortise audit verify --checkpoint monday.json")]
    Verify {
        /// Also check that the log still holds all that it held at this checkpoint
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
    },
    /// Print where the log ends now. Keep it elsewhere, for `verify`
    #[command(after_help = "Example:\n  mortise audit checkpoint > monday.json")]
    Checkpoint,
    /// Remove old rows, as `audit.retention` does each hour. The rest still verify
    #[command(after_help = "Example:\n  mortise audit prune --before 90d")]
    Prune {
        /// A span back from now such as `90d` or `6months`, a date, or a time
        #[arg(long, value_name = "WHEN", value_parser = Moment::unambiguous)]
        before: Moment,
    },
}

#[derive(Args)]
pub struct ListOptions {
    /// A tenant's name, or the id of one that was removed
    #[arg(long)]
    tenant: Option<String>,
    /// A user's name or id
    #[arg(long)]
    user: Option<String>,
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

impl AuditCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List(list) => list.run(context).await,
            Self::Verify { checkpoint } => verify(context, checkpoint.as_deref()).await,
            Self::Checkpoint => print_json(&json!(context.existing_store().await?.audit.checkpoint().await?)),
            Self::Prune { before } => {
                let audit = &context.existing_store().await?.audit;
                let rows = admin::audit::prune(audit, &store::Actor::CommandLine, before.back()).await?;
                say(format!("Rows removed: {rows}"));
                Ok(())
            }
        }
    }
}

async fn verify(context: &Context, checkpoint: Option<&Path>) -> Result<()> {
    let checkpoint = checkpoint.map(read_checkpoint).transpose()?;
    let found = context.existing_store().await?.audit.verify(checkpoint.as_ref()).await?;
    let counts = format!("rows: {}, writers: {}, pruned: {}", found.rows, found.writers, found.pruned);
    if context.as_json {
        print_json(&json!(found))?;
    } else if found.is_sound() {
        print(format!("The audit log is sound ({counts})."))?;
    } else {
        found.faults.iter().try_for_each(print)?;
        print(format!("The audit log is damaged (faults: {}, {counts}).", found.fault_count))?;
    }
    if found.is_sound() { Ok(()) } else { Err(Reported.into()) }
}

fn read_checkpoint(file: &Path) -> Result<Checkpoint> {
    let text = read_text(file)?.with_context(|| format!("there is no file {}", file.display()))?;
    let checkpoint = serde_json::from_str(&text);
    checkpoint.with_context(|| format!("{} is not what `mortise audit checkpoint` prints", file.display()))
}

impl ListOptions {
    async fn run(self, context: &Context) -> Result<()> {
        let log = &context.existing_store().await?.audit;
        let tenant = log.tenant_id(self.tenant.as_deref().unwrap_or_default()).await?;
        let (since, until) = (self.since.map(Moment::back), self.until.map(Moment::back));
        let filter = AuditFilter {
            tenant,
            tool: self.tool.unwrap_or_default(),
            event: self.event.unwrap_or_default(),
            user: self.user.unwrap_or_default(),
            since,
            until,
        };
        let show = |rows: &[AuditRow]| match context.as_json {
            true => rows.iter().try_for_each(|row| print(row.to_json())),
            false => print_table(&COLUMNS, &Vec::from_iter(rows.iter().map(AuditRow::to_json))),
        };
        if let Some(count) = self.last {
            return show(&log.last_rows(&filter, count).await?);
        }
        let mut page = log.rows(&filter, None, PAGE).await?;
        show(&page)?;
        while page.len() == PAGE as usize {
            page = log.rows(&filter, page.last(), PAGE).await?;
            show(&page)?;
        }
        Ok(())
    }
}
