//! Streams the filtered audit log as a file, a page of rows at a time.

use anyhow::{Result, ensure};
use axum::Form;
use axum::body::Body;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Redirect};
use futures::{StreamExt, stream};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use jiff::Timestamp;
use model::Event;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{AuditEntry, AuditRow};

use super::query::AuditQuery;
use crate::console::session::Operator;
use crate::console::view::PageResult;

const PAGE: u32 = 1000;
const COLUMNS: [&str; 13] = [
    "time",
    "event",
    "tenant",
    "tool",
    "durationMs",
    "requestId",
    "keyId",
    "pluginDigest",
    "metadata",
    "writer",
    "seq",
    "user",
    "userName",
];

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csv,
    Jsonl,
}

/// The filter is the page's form, or else the address's query.
pub async fn download(
    operator: Operator,
    Path(format): Path<Format>,
    Query(in_address): Query<AuditQuery>,
    Form(in_form): Form<AuditQuery>,
) -> PageResult {
    let (log, entered) =
        (&operator.host.store.audit, if in_form == AuditQuery::default() { in_address } else { in_form });
    let Ok(mut filter) = entered.filter(&log.tenant_names().await?) else {
        // That page says what is wrong.
        return Ok(Redirect::to(&entered.address("/audit")).into_response());
    };
    // Ends at the newest row, since the export of a busy host would otherwise never end.
    let end = log.time_range().await?.and_then(|(_, newest)| Timestamp::from_millisecond(newest + 1).ok());
    filter.until = filter.until.into_iter().chain(end).min();
    log.record(AuditEntry::by(&operator.actor(), Event::AuditExported, None, json!({ "format": format }))).await?;
    let pages = stream::try_unfold((operator, filter, None), move |(operator, filter, after)| async move {
        // An error breaks the download off, so that a part is not taken for the whole.
        ensure!(operator.is_still_signed_in().await, "the session has ended");
        let rows = operator.host.store.audit.rows(&filter, after, PAGE).await?;
        let bytes = format.write(&rows)?;
        anyhow::Ok(rows.last().map(|last| (bytes, (operator, filter, Some(last.place())))))
    });
    let (kind, name, heading) = match format {
        Format::Csv => ("text/csv; charset=utf-8", "mortise-audit.csv", COLUMNS.join(",") + "\r\n"),
        Format::Jsonl => ("application/jsonl", "mortise-audit.jsonl", String::new()),
    };
    let headers = [(CONTENT_TYPE, kind.to_owned()), (CONTENT_DISPOSITION, format!("attachment; filename={name}"))];
    Ok((headers, Body::from_stream(stream::iter([Ok(heading.into_bytes())]).chain(pages))).into_response())
}

impl Format {
    fn write(self, rows: &[AuditRow]) -> Result<Vec<u8>> {
        let rows = rows.iter().map(AuditRow::to_json);
        match self {
            Self::Jsonl => Ok(rows.flat_map(|row| format!("{row}\n").into_bytes()).collect()),
            Self::Csv => {
                let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
                for row in rows {
                    writer.write_record(COLUMNS.map(|column| cell(&row[column])))?;
                }
                Ok(writer.into_inner()?)
            }
        }
    }
}

/// A value as a CSV cell. It puts `'` before whatever a spreadsheet could run as a formula: at the start, and after
/// each character at which a spreadsheet may split the cell.
fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let is_formula = |part: &str| {
        let start = part.trim_start_matches(|character: char| character.is_whitespace() || character == '"');
        start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    text.split_inclusive([';', '\t', '\r', '\n'])
        .flat_map(|part| [if is_formula(part) { "'" } else { "" }, part])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_becomes_text_and_all_else_stays() {
        let cases = [("=1+1", "'=1+1"), (" @A1", "' @A1"), ("\t-2", "\t'-2"), ("a;+1", "a;'+1"), ("＝1", "'＝1")];
        for (text, written) in cases.into_iter().chain(["a-b=c", "2027-01-31", "é; x", ""].map(|text| (text, text))) {
            assert_eq!(cell(&text.into()), written);
        }
    }
}
