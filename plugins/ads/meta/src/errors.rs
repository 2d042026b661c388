//! What Meta's errors mean. Only their codes tell: throttling and dead tokens alike are an `OAuthException`.

use std::time::Duration;

use mortise_ads::adapter::{Fault, retry_after};
use mortise_sdk::Error;
use mortise_sdk::http::Response;
use serde_json::Value;

use crate::api::Api;

/// The code of an error that a smaller request may cure. It never reaches a report.
pub const TOO_MUCH_DATA: &str = "too_much_data";
/// How long Meta blocks an ad account that made too many reads.
const BLOCK: Duration = Duration::from_mins(5);
/// The quotas of an app, a user and a use case count the calls of the last hour.
const QUOTA_WINDOW: Duration = Duration::from_hours(1);

pub fn fault(api: &Api, response: &Response) -> Fault {
    let body: Value = response.json().unwrap_or_default();
    let error = &body["error"];
    let [code, subcode] = ["code", "error_subcode"].map(|field| error[field].as_u64().unwrap_or(0));
    let name = if code == 0 { format!("HTTP {}", response.status) } else { format!("error {code}") };
    let message = error["message"].as_str().unwrap_or("no reason given").trim_end_matches('.');
    let cause = format!("Meta answered {name}: {message}.");
    let advise = |advice: &str| Error::upstream(format!("{cause} {advice}"));
    if let Some(wait) = wait(code, subcode, response) {
        return Fault::Throttled(cause, wait);
    }

    let Api { account, version } = api;
    Fault::Lasting(match (code, subcode) {
        (190, 459) | (368, _) => {
            advise("Meta has put a hold on this user, which a new token will not lift. Log in to Facebook.")
        }
        (102 | 190, _) => Error::reconnect(format!("{cause} It takes a new access token.")),
        (10 | 200..=299, _) | (100, 33) => {
            advise(&format!("Check that {account} is the right ad account, and that the token has ads_read for it."))
        }
        (2635, _) => {
            advise(&format!("API version {version} is retired. Set a current api_version with `mortise connect`."))
        }
        _ if is_too_much(code, subcode, message) => Error::new(TOO_MUCH_DATA, cause),
        (2, 1504041 | 1504042) => Error::upstream(cause),
        // 2601 is a finished job whose rows cannot be loaded yet.
        _ if matches!(code, 1 | 2 | 2601) || error["is_transient"] == true => return Fault::Passing(cause),
        _ => return Fault::of_status(response, &cause, BLOCK).unwrap_or(Fault::Lasting(Error::upstream(cause))),
    })
}

/// Whether a request or a job failed for its size, or timed out because of it.
pub fn is_too_much(code: u64, subcode: u64, message: &str) -> bool {
    matches!((code, subcode), (100, 1487534 | 1504018) | (2, 1504038)) || message.contains("reduce the amount of data")
}

/// The wait that a rate limit needs, or `None` for any other error.
///
/// Every reply has all the usage headers, so only the one for the limit that was hit may be believed.
fn wait(code: u64, subcode: u64, response: &Response) -> Option<Duration> {
    let header =
        |name| response.header(name).and_then(|text| serde_json::from_str::<Value>(text).ok()).unwrap_or_default();
    let business = header("x-business-use-case-usage");
    let uses = business.as_object().into_iter().flatten().filter_map(|(_, uses)| uses.as_array()).flatten();
    let minutes = uses.filter_map(|usage| usage["estimated_time_to_regain_access"].as_u64()).max();
    let of_use_case = minutes.map(|minutes| minutes.saturating_mul(60));
    let of_account = header("x-ad-account-usage")["reset_time_duration"].as_u64().max(of_use_case);

    let (seconds, otherwise) = match (code, subcode) {
        // Insights as a whole are under load.
        (4, 1504022 | 1504039) => (None, BLOCK),
        (4 | 32 | 341, _) => (None, QUOTA_WINDOW),
        (17, 2446079) | (613, _) => (of_account, BLOCK),
        (17, _) => (of_account, QUOTA_WINDOW),
        (80000..=80014, _) => (of_use_case, QUOTA_WINDOW),
        _ => return None,
    };
    let named = seconds.filter(|&seconds| seconds > 0).map(Duration::from_secs);
    Some(named.max(retry_after(response)).unwrap_or(otherwise))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_failure_gets_the_wait_of_its_own_limit() {
        let account = ("x-ad-account-usage", json!({"reset_time_duration": 2}));
        let use_case =
            |minutes: u8| ("x-business-use-case-usage", json!({"1": [{"estimated_time_to_regain_access": minutes}]}));
        for (status, code, subcode, header, expected) in [
            (400, 4, 0, Some(account.clone()), "Throttled 3600s"),
            (403, 4, 1504022, None, "Throttled 300s"),
            (400, 17, 2446079, Some(account.clone()), "Throttled 2s"),
            (400, 17, 2446079, None, "Throttled 300s"),
            (400, 17, 0, None, "Throttled 3600s"),
            (400, 341, 0, None, "Throttled 3600s"),
            (400, 613, 1487742, Some(use_case(3)), "Throttled 180s"),
            (400, 80000, 2446079, Some(account), "Throttled 3600s"),
            (400, 80004, 0, Some(use_case(19)), "Throttled 1140s"),
            (400, 80004, 0, Some(use_case(0)), "Throttled 3600s"),
            (429, 0, 0, None, "Burst 300s"),
            (503, 0, 0, Some(("retry-after", json!(120))), "Throttled 120s"),
            (500, 1, 99, None, "Passing"),
            (200, 2, 0, None, "Passing"),
            (400, 2601, 1815107, None, "Passing"),
            (400, 2, 1504038, None, "Lasting too_much_data"),
            (400, 2, 1504041, None, "Lasting upstream"),
            (400, 100, 0, None, "Lasting upstream"),
        ] {
            let headers = Vec::from_iter(header.map(|(name, value)| (name.to_owned(), value.to_string())));
            let body = json!({"error": {"code": code, "error_subcode": subcode}}).to_string().into();
            let api = Api { account: "act_1".into(), version: "v27.0".into() };
            let fault = format!("{:?}", fault(&api, &Response { status, headers, body }));
            assert!(expected.split(' ').all(|word| fault.contains(word)), "{code}/{subcode}: {fault}");
        }
    }
}
