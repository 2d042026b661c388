//! As much of the Google Ads Query Language as the fake needs, with Google's refusals.

use serde_json::Value;

use super::account::{Account, Span};

pub struct Query {
    pub fields: Vec<String>,
    pub resource: String,
    pub span: Option<Span>,
    pub limit: Option<usize>,
    conditions: Vec<Condition>,
}

struct Condition {
    field: String,
    operator: String,
    values: Vec<String>,
}

/// The value of a `queryError`.
type Refusal = &'static str;

impl Query {
    pub fn parse(text: &str, account: &Account) -> Result<Self, Refusal> {
        let spaced = text.replace([',', '(', ')'], " ");
        let mut words = spaced.split_whitespace().map(|word| word.trim_matches('\'').to_owned()).peekable();
        words.next_if_eq("SELECT").ok_or("EXPECTED_SELECT")?;
        let fields: Vec<String> = words.by_ref().take_while(|word| word != "FROM").collect();
        let resource = words.next().ok_or("EXPECTED_FROM")?;
        let daily = fields.iter().any(|field| field == "segments.date");
        let mut query = Self { fields, resource, span: None, limit: None, conditions: Vec::new() };

        let mut joiner = "WHERE";
        while words.next_if_eq(joiner).is_some() {
            joiner = "AND";
            let (field, operator) = words.next().zip(words.next()).ok_or("UNEXPECTED_END_OF_QUERY")?;
            match (field.as_str(), operator.as_str()) {
                ("segments.date" | "change_event.change_date_time", "BETWEEN") => {
                    let (start, end) = (words.next(), words.next_if_eq("AND").and_then(|_| words.next()));
                    query.span =
                        Some(Span::parse(start.as_deref(), end.as_deref(), daily).ok_or("INVALID_DATE_FORMAT")?);
                }
                ("segments.date", "DURING") => {
                    let days = match words.next().as_deref() {
                        Some("LAST_7_DAYS") => 7,
                        Some("LAST_14_DAYS") => 14,
                        Some("LAST_30_DAYS") => 30,
                        _ => return Err("INVALID_VALUE_WITH_DURING_OPERATOR"),
                    };
                    query.span = Some(Span { start: account.days_ago(days), end: account.days_ago(1), daily });
                }
                (_, "=" | "!=" | ">" | "IN") => {
                    query.require_selected(&field)?;
                    let values = std::iter::from_fn(|| {
                        words.next_if(|word| !["AND", "ORDER", "LIMIT"].contains(&word.as_str()))
                    })
                    .collect();
                    query.conditions.push(Condition { field, operator, values });
                }
                _ => return Err("BAD_OPERATOR"),
            }
        }
        let order = Vec::from_iter(std::iter::from_fn(|| words.next_if(|word| word != "LIMIT")));
        query.limit = words.nth(1).map(|limit| limit.parse()).transpose().map_err(|_| "BAD_LIMIT_VALUE")?;
        match &order[..] {
            [] => {}
            [order, by, field, _direction] if order == "ORDER" && by == "BY" => query.require_selected(field)?,
            _ => return Err("UNEXPECTED_INPUT"),
        }
        if daily && query.span.is_none() {
            return Err("EXPECTED_FILTERS_ON_DATE_RANGE");
        }
        Ok(query)
    }

    pub fn selects(&self, prefix: &str) -> bool {
        self.fields.iter().any(|field| field.starts_with(prefix))
    }

    /// Whether a record, whose keys are field names, passes the WHERE clause.
    pub fn admits(&self, record: &Value) -> bool {
        self.conditions.iter().all(|Condition { field, operator, values }| {
            let actual = record[field].as_str().map_or_else(|| record[field].to_string(), str::to_owned);
            let listed = values.iter().any(|value| value.eq_ignore_ascii_case(&actual));
            match operator.as_str() {
                "!=" => !listed,
                ">" => actual.parse::<f64>().ok() > values.first().and_then(|value| value.parse().ok()),
                _ => listed,
            }
        })
    }

    /// The selected fields of a record as Google sends them: nested, in camel case, and without what is unset.
    pub fn project(&self, record: &Value) -> Value {
        let mut row = Value::Null;
        for field in self.fields.iter().filter(|&field| !record[field].is_null()) {
            *field.split('.').fold(&mut row, |parent, name| &mut parent[camel_case(name)]) = record[field].clone();
        }
        row
    }

    /// The selected fields as a reply lists them.
    pub fn field_mask(&self) -> String {
        camel_case(&self.fields.join(","))
    }

    fn require_selected(&self, field: &str) -> Result<(), Refusal> {
        self.fields
            .iter()
            .any(|selected| selected == field)
            .then_some(())
            .ok_or("EXPECTED_REFERENCED_FIELD_IN_SELECT_CLAUSE")
    }
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |joined, word| joined + &word[..1].to_uppercase() + &word[1..])
}
