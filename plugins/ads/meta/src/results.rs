//! Which of Meta's many counts are a row's conversions.

use mortise_ads::adapter::Number;
use serde::Deserialize;

/// What counts where a row's own result is no conversion. Meta lists each event under several names, of which only the
/// first present counts.
const USUAL_EVENTS: [(&str, &[&str]); 2] = [
    ("purchase", &["omni_purchase", "purchase", "offsite_conversion.fb_pixel_purchase"]),
    ("lead", &["lead", "offsite_conversion.fb_pixel_lead"]),
];
/// An action is a conversion if its type holds one of these. Clicks, views and engagement hold none.
const CONVERSION_WORDS: [&str; 13] = [
    "offsite_conversion.",
    "offline_conversion",
    "app_custom_event",
    "omni_custom",
    "purchase",
    "lead",
    "registration",
    "install",
    "messaging",
    "subscribe",
    "start_trial",
    "add_to_cart",
    "checkout",
];

/// The fields of an insights row that say what it brought.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// Ads Manager's Results column: the event that the ad set optimises for.
    results: Vec<Indicator>,
    actions: Vec<Action>,
    action_values: Vec<Action>,
    /// Custom events are only here by name. `actions` lumps them together.
    conversions: Vec<Action>,
    conversion_values: Vec<Action>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Indicator {
    indicator: String,
    values: Vec<Attributed>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attributed {
    value: Number,
    attribution_windows: Vec<String>,
}

#[derive(Deserialize)]
struct Action {
    action_type: String,
    #[serde(default)]
    value: Number,
}

/// What a row brought.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub conversions: f64,
    pub value_micros: Option<i64>,
    /// The row's own result, if Meta names one.
    pub goal: Option<String>,
    /// Whether that result is something other than a conversion.
    pub other_goal: Option<bool>,
}

impl Counts {
    /// Whether this is a campaign whose ad sets aim at different results, so that only they can be counted.
    pub fn is_mixed(&self) -> bool {
        self.results.iter().any(|result| result.indicator == "mixed")
    }

    /// The row's own result if that is a conversion, and otherwise its purchases and leads. Never both, since a custom
    /// conversion is often a rule over purchases.
    pub fn outcome(&self) -> Outcome {
        let Some(result) = self.results.first().filter(|result| !result.indicator.is_empty() && !self.is_mixed())
        else {
            return self.purchases_and_leads();
        };
        let (event, counts, values) = match result.indicator.split_once(':') {
            Some(("conversions", event)) => (event, &self.conversions, &self.conversion_values),
            Some(("actions", event)) if CONVERSION_WORDS.iter().any(|word| event.contains(word)) => {
                (event, &self.actions, &self.action_values)
            }
            _ => {
                let goal = Some(result.indicator.clone());
                return Outcome { goal, other_goal: Some(true), ..self.purchases_and_leads() };
            }
        };
        // The windows overlap, so they are never added.
        let is_default = |count: &&Attributed| count.attribution_windows.iter().any(|window| window == "default");
        let stated =
            result.values.iter().find(is_default).or(result.values.first().filter(|_| result.values.len() == 1));
        let count = stated.map(|count| count.value).or_else(|| find(counts, event));
        let usual_name = USUAL_EVENTS.iter().find(|(_, names)| names.contains(&event)).map(|&(name, _)| name);
        Outcome {
            conversions: count.unwrap_or_default().fractional(),
            value_micros: find(values, event).and_then(Number::micros),
            goal: Some(usual_name.unwrap_or(event).to_owned()),
            other_goal: Some(false),
        }
    }

    fn purchases_and_leads(&self) -> Outcome {
        let first_present = |names: &'static [&str]| names.iter().find(|name| find(&self.actions, name).is_some());
        let counted = || USUAL_EVENTS.iter().filter_map(|(_, names)| first_present(names));
        let values = counted().filter_map(|name| find(&self.action_values, name)?.micros());
        Outcome {
            conversions: counted().filter_map(|name| find(&self.actions, name)).map(Number::fractional).sum(),
            value_micros: values.reduce(i64::saturating_add),
            ..Outcome::default()
        }
    }
}

impl Outcome {
    /// Two ad sets' outcomes, or two periods', as one.
    pub fn plus(self, other: Self) -> Self {
        let goal = match (self.goal, other.goal) {
            (Some(one), Some(other)) if one != other => Some("mixed".to_owned()),
            (one, other) => one.or(other),
        };
        Self {
            conversions: self.conversions + other.conversions,
            value_micros: self.value_micros.into_iter().chain(other.value_micros).reduce(i64::saturating_add),
            goal,
            other_goal: self.other_goal.into_iter().chain(other.other_goal).min(),
        }
    }
}

fn find(actions: &[Action], name: &str) -> Option<Number> {
    actions.iter().find(|action| action.action_type == name).map(|action| action.value)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_rows_own_result_counts_if_it_is_a_conversion() {
        let list = |pairs: &[(&str, &str)]| {
            Vec::from_iter(pairs.iter().map(|(name, n)| json!({"action_type": name, "value": n})))
        };
        let windows = json!([
            {"value": "9", "attribution_windows": ["7d_click"]}, {"value": "12", "attribution_windows": ["default"]},
        ]);
        for (indicator, values, expected) in [
            ("actions:offsite_conversion.custom.55", windows, (12.0, Some(70), Some(false))),
            ("actions:offsite_conversion.custom.55", json!([]), (5.0, Some(70), Some(false))),
            ("conversions:offsite_conversion.fb_pixel_custom.Demo", json!([]), (4.0, Some(80), Some(false))),
            ("actions:omni_complete_registration", json!([{"value": "6"}]), (6.0, None, Some(false))),
            ("actions:mobile_app_install", json!([]), (0.0, None, Some(false))),
            (
                "actions:onsite_conversion.messaging_conversation_started_7d",
                json!([{"value": "8"}]),
                (8.0, None, Some(false)),
            ),
            ("actions:link_click", json!([{"value": "500"}]), (3.0, Some(60), Some(true))),
            ("actions:onsite_conversion.post_save", json!([{"value": "500"}]), (3.0, Some(60), Some(true))),
            ("reach", json!([{"value": "500"}]), (3.0, Some(60), Some(true))),
            ("", json!([]), (3.0, Some(60), None)),
        ] {
            let row = json!({
                "results": [{"indicator": indicator, "values": values}],
                "actions": list(&[("purchase", "2"), ("omni_purchase", "2"), ("lead", "1"), ("offsite_conversion.custom.55", "5")]),
                "action_values": list(&[("omni_purchase", "60"), ("offsite_conversion.custom.55", "70")]),
                "conversions": list(&[("offsite_conversion.fb_pixel_custom.Demo", "4")]),
                "conversion_values": list(&[("offsite_conversion.fb_pixel_custom.Demo", "80")]),
            });
            let Outcome { conversions, value_micros, other_goal, .. } = from_value::<Counts>(row).unwrap().outcome();
            assert_eq!(
                (conversions, value_micros.map(|micros| micros / 1_000_000), other_goal),
                expected,
                "{indicator}"
            );
        }
    }
}
