//! `mortise audit`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use admin::audit::{check_span, parse_since, parse_until};
use anyhow::{Context as _, Result};
use clap::{Args, Subcommand};
use home::read_text;
use jiff::Timestamp;
use model::Moment;
use serde_json::json;
use store::{AuditFilter, AuditFollower, AuditRow, Checkpoint};

use super::Context;
use super::output::{Column, Reported, cell, print, print_json, print_table, say};

/// The least time between two looks for new rows, once there are none.
const POLL: Duration = Duration::from_millis(250);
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
    /// A tenant's name. Removed tenants of that name are NAME.1, NAME.2 and so on
    #[arg(long)]
    tenant: Option<String>,
    /// A user's name or id
    #[arg(long)]
    user: Option<String>,
    /// A tool, prompt or resource, in any letter case. `*` stands for any text
    #[arg(long)]
    tool: Option<String>,
    /// An event, or the part before or after its dot, such as `key`. `*` stands for any text
    #[arg(long)]
    event: Option<String>,
    /// A span back from now such as `2h`, a date, `today`, or a time
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
    /// As --since; later rows are left out, and a date stands for its whole day
    #[arg(long, value_name = "WHEN", value_parser = parse_until)]
    until: Option<Timestamp>,
    /// Only the newest rows
    #[arg(long, value_name = "COUNT")]
    last: Option<u32>,
    /// Then print each new row, until interrupted
    #[arg(long, short, conflicts_with = "until")]
    follow: bool,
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
        check_span(self.since, self.until)?;
        let log = &context.existing_store().await?.audit;
        let tenants = log.tenant_names().await?;
        let filter = AuditFilter {
            tenant: tenants.id(self.tenant.as_deref().unwrap_or_default()),
            tool: self.tool.unwrap_or_default(),
            event: self.event.unwrap_or_default(),
            user: self.user.unwrap_or_default(),
            since: self.since,
            until: self.until,
        };
        let namesakes = Vec::from_iter(tenants.namesakes(&filter.tenant).into_iter().map(|id| tenants.spelling(id)));
        if !namesakes.is_empty() {
            say(format!(
                "The name has also stood for other tenants. For their rows: --tenant {}",
                namesakes.join(" or ")
            ));
        }
        if let undated @ 1.. = log.undated_rows().await? {
            say(format!("Rows left out because their time is damaged: {undated}. See: mortise audit verify"));
        }
        let follower = if self.follow { Some(log.follow(filter.clone()).await?) } else { None };
        let show = |mut rows: Vec<AuditRow>| {
            rows.retain(|row| !follower.as_ref().is_some_and(|follower| follower.will_give(row)));
            match context.as_json || self.follow {
                true => print_lines(context, &rows),
                false => print_table(&COLUMNS, &Vec::from_iter(rows.iter().map(AuditRow::to_json))),
            }
        };
        if let Some(count) = self.last {
            show(log.rows_back(&filter, None, count).await?.into_iter().rev().collect())?;
        } else {
            let mut page = log.rows(&filter, None, PAGE).await?;
            while let Some(last) = page.get(PAGE as usize - 1).map(AuditRow::place) {
                show(page)?;
                page = log.rows(&filter, Some(last), PAGE).await?;
            }
            show(page)?;
        }
        match follower {
            Some(follower) => follow(context, follower).await,
            None => Ok(()),
        }
    }
}

/// Prints new rows for ever. While the database does not answer it waits, and then goes on where it was.
async fn follow(context: &Context, mut follower: AuditFollower) -> Result<()> {
    let mut is_down = false;
    loop {
        let began = Instant::now();
        let rows = follower.new_rows().await;
        match (&rows, is_down) {
            (Err(cause), false) => say(format!("Cannot read the audit log, and will keep trying: {cause:#}")),
            (Ok(_), true) => say("The audit log can be read again."),
            _ => {}
        }
        is_down = rows.is_err();
        match rows {
            Ok(rows) if !rows.is_empty() => print_lines(context, &rows)?,
            // With very many chains a look takes long, and must not keep the database busy.
            Ok(_) => tokio::time::sleep(POLL.max(began.elapsed() * 4)).await,
            Err(_) => tokio::time::sleep(POLL).await,
        }
    }
}

/// A line for each row, as a pipe gets it. A table would need all of its rows at once.
fn print_lines(context: &Context, rows: &[AuditRow]) -> Result<()> {
    rows.iter().map(AuditRow::to_json).try_for_each(|row| match context.as_json {
        true => print(row),
        false => print(COLUMNS.map(|(_, pointer)| row.pointer(pointer).map(cell).unwrap_or_default()).join("\t")),
    })
}
