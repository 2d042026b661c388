//! An adapter that ignores the query's `end`, and supplies one search term with only the fields that it must.

use mortise_sdk::{Dataset, Page, Result, plugin};
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};

#[derive(Deserialize)]
struct Query {
    days: u64,
}

#[derive(Serialize)]
struct SearchTerm(Value);

impl Dataset for SearchTerm {
    const ID: &'static str = "ads/search-terms@1";
}

/// The term costs 1 a day, so its cost shows how many days were asked for.
fn search_terms(query: Query, _cursor: Option<String>) -> Result<Page<SearchTerm>> {
    let metrics = json!({ "costMicros": query.days * 1_000_000, "impressions": 100, "clicks": 5, "conversions": 1 });
    let mut page = Page::new(vec![SearchTerm(json!({ "term": "boots", "campaignName": "Only", "metrics": metrics }))]);
    page.meta = from_value(json!({ "currency": "EUR", "timeZone": "UTC", "end": "2026-12-24" }))?;
    Ok(page)
}

plugin! { datasets: [search_terms] }
