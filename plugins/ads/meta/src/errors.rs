//! What Meta's errors mean. Only their codes tell: throttling and dead tokens alike are an `OAuthException`.

use std::time::Duration;

use mortise_ads::adapter::Fault;
use mortise_sdk::Error;
use mortise_sdk::http::Response;
use serde_json::Value;

use crate::api::Api;

/// The code of an error that a smaller page may cure.
pub const TOO_MUCH_DATA: &str = "too_much_data";
/// How long Meta blocks an account that made too many reads, for when no header says.
const USUAL_WAIT: Duration = Duration::from_mins(5);

pub fn fault(api: &Api, response: &Response) -> Fault {
    let body: Value = response.json().unwrap_or_default();
    let error = &body["error"];
    let [code, subcode] = ["code", "error_subcode"].map(|field| error[field].as_u64().unwrap_or(0));
    let name = if code == 0 { format!("HTTP {}", response.status) } else { format!("error {code}") };
    let message = error["message"].as_str().unwrap_or("no reason given").trim_end_matches('.');
    let cause = format!("Meta answered {name}: {message}.");
    let advise = |advice: &str| Error::upstream(format!("{cause} {advice}"));
    let too_much = || Error::new(TOO_MUCH_DATA, format!("{cause} Try a shorter dateRange."));

    let Api { account, version } = api;
    Fault::Lasting(match (code, subcode) {
        (4 | 17 | 32 | 613 | 80000..=80014, _) => return Fault::Throttled(cause, wait(response).unwrap_or(USUAL_WAIT)),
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
        (100, 1487534 | 1504018) | (2, 1504038) => too_much(),
        (1, _) if message.contains("reduce the amount of data") => too_much(),
        (2, 1504041 | 1504042) => Error::upstream(cause),
        _ if matches!(code, 1 | 2) || error["is_transient"] == true || response.status >= 500 => {
            return Fault::Passing(cause);
        }
        _ => Error::upstream(cause),
    })
}

/// The longest wait that the usage headers name. One counts minutes and the other seconds.
fn wait(response: &Response) -> Option<Duration> {
    let header =
        |name| response.header(name).and_then(|text| serde_json::from_str::<Value>(text).ok()).unwrap_or_default();
    let business = header("x-business-use-case-usage");
    let uses = business.as_object().into_iter().flatten().filter_map(|(_, uses)| uses.as_array()).flatten();
    let waits = uses.filter_map(|usage| Some(usage["estimated_time_to_regain_access"].as_u64()?.saturating_mul(60)));
    let seconds = waits.chain(header("x-ad-account-usage")["reset_time_duration"].as_u64()).max()?;
    (seconds > 0).then(|| Duration::from_secs(seconds))
}
