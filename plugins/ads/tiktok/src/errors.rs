//! What TikTok's errors mean. Most of them come with HTTP 200.

use std::time::Duration;

use mortise_ads::adapter::{Fault, json, retry_after};
use mortise_sdk::http::Response;
use mortise_sdk::{Error, context};
use serde::Deserialize;

use crate::api::Api;

/// The detail of a lasting error that holds TikTok's own code.
pub const PLATFORM_CODE: &str = "platformCode";
/// What TikTok asks for once the limit per minute is reached.
const MINUTE_LIMIT_WAIT: Duration = Duration::from_mins(5);
const SECONDS_PER_DAY: u64 = 86_400;

/// Read before the data, which a failure leaves out or empty.
#[derive(Deserialize)]
struct Status {
    code: u32,
    #[serde(default)]
    message: String,
}

/// Passes a reply only if it is a whole success.
pub fn check(api: &Api, response: &Response) -> Result<(), Fault> {
    let (code, cause) = match (json::<Status>(response), response.status) {
        (Ok(Status { code: 0, .. }), 200) => return Ok(()),
        (Ok(Status { code, message }), _) => {
            (code, format!("TikTok answered code {code}: {}.", message.trim_end_matches('.')))
        }
        (Err(unreadable), 200) => return Err(unreadable),
        (Err(_), status) => (0, format!("TikTok answered HTTP {status}.")),
    };
    let advise = |advice: String| Error::upstream(format!("{cause} {advice}"));
    let error = match (code, response.status) {
        (40016 | 40100 | 40132 | 40133 | 61000, _) => return Err(rate_limit(cause, response, context::now())),
        // 20001 is a partial success, which would make the totals wrong.
        (20001 | 40200..=40202 | 50000..=53999, _) => return Err(Fault::Passing(cause)),
        // Maintenance of a moment is waited out. A longer one takes minutes.
        (60001, _) => return Err(Fault::Burst(cause, MINUTE_LIMIT_WAIT)),
        (40102 | 40104 | 40105, _) => Error::reconnect(format!("{cause} It takes a new access token.")),
        (40001 | 40118 | 40130 | 40300, _) => advise(format!(
            "Check that {} is the right advertiser, and that the token may read its ads and reports.",
            api.advertiser
        )),
        (40006 | 40051 | 41001 | 41002, _) | (_, 404) => {
            advise(format!("API version {} may be retired. Set api_version with `mortise connect`.", api.version))
        }
        _ => match Fault::of_status(response, &cause, MINUTE_LIMIT_WAIT) {
            Some(fault) => return Err(fault),
            None => Error::upstream(cause),
        },
    };
    Err(Fault::Lasting(error.with(PLATFORM_CODE, code)))
}

/// One code stands for the limits per second, per minute and per day. Only the message tells them apart.
fn rate_limit(cause: String, response: &Response, now: Duration) -> Fault {
    if let Some(wait) = retry_after(response) {
        Fault::Throttled(cause, wait)
    } else if cause.contains("QPD") {
        // The day's count starts again at midnight UTC.
        Fault::Throttled(cause, Duration::from_secs(SECONDS_PER_DAY - now.as_secs() % SECONDS_PER_DAY))
    } else if cause.contains("QPM") {
        Fault::Throttled(cause, MINUTE_LIMIT_WAIT)
    } else if cause.contains("QPS") {
        Fault::Burst(cause, Duration::from_secs(1))
    } else {
        Fault::Burst(cause, MINUTE_LIMIT_WAIT)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_failure_is_passing_or_lasting_or_has_its_wait() {
        let failure = |code: u32, message: &str| json!({"code": code, "message": message}).to_string();
        for (status, body, expected) in [
            (200, failure(40100, "App reaches the QPS limit 10, current QPS is 11."), "Burst 1s"),
            (200, failure(40100, "App reaches the QPM limit 600."), "Throttled 300s"),
            (200, failure(40133, "Requests made too frequently."), "Burst 300s"),
            (200, failure(60001, "Under maintenance"), "Burst 300s"),
            (200, failure(20001, ""), "Passing"),
            (200, failure(40202, ""), "Passing"),
            (200, failure(51010, ""), "Passing"),
            (200, r#"{"code": 0, "data": {"li"#.to_owned(), "Passing"),
            (429, String::new(), "Burst 300s"),
            (504, "<html>".to_owned(), "Passing"),
            (200, failure(40002, ""), "Lasting upstream"),
            (200, failure(40105, ""), "Lasting reconnect"),
            (200, failure(0, "OK"), "Ok(())"),
        ] {
            let api = Api { advertiser: "1".into(), version: "v1.3".into() };
            let outcome = format!("{:?}", check(&api, &Response { status, headers: vec![], body: body.into() }));
            assert!(expected.split(' ').all(|word| outcome.contains(word)), "{expected}: {outcome}");
        }
    }

    #[test]
    fn the_limit_per_day_lasts_until_midnight_utc() {
        let response = Response { status: 200, headers: vec![], body: vec![] };
        let fault = rate_limit("QPD".into(), &response, Duration::from_hours(24 * 20_000 + 21));
        assert_eq!(fault, Fault::Throttled("QPD".into(), Duration::from_hours(3)));
    }
}
