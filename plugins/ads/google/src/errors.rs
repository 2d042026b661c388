//! What Google's errors mean, and what to do about each.

use std::time::Duration;

use mortise_ads::adapter::Fault;
use mortise_sdk::Error;
use mortise_sdk::http::Response;
use serde_json::Value;

use crate::api::Api;

pub const MANAGER_ADVICE: &str = "is a manager account, which has no ads of its own. Run `mortise connect` with it as \
                                  login_customer_id, and one of its clients as customer_id.";
/// For a quota error that names no delay.
const USUAL_WAIT: Duration = Duration::from_secs(60);

pub fn fault(api: &Api, response: &Response) -> Fault {
    let body: Value = response.json().unwrap_or_default();
    let mut details = body["error"]["details"].as_array().into_iter().flatten();
    let failure =
        details.find(|detail| detail["@type"].as_str().is_some_and(|kind| kind.ends_with("GoogleAdsFailure")));
    // The outer message is generic, so it serves only where there is no inner one.
    let error = failure.map_or(&body["error"], |failure| &failure["errors"][0]);
    let code = error["errorCode"].as_object().and_then(|families| families.values().next()?.as_str());
    let name = code.map_or_else(|| format!("HTTP {}", response.status), str::to_owned);
    let message = error["message"].as_str().unwrap_or("no reason given").trim_end_matches('.');
    let cause = format!("Google Ads answered {name}: {message}.");
    let advise = |advice: &str| Error::upstream(format!("{cause} {advice}"));

    let Api { customer, manager, version } = api;
    Fault::Lasting(match (code.unwrap_or_default(), response.status) {
        ("EXPIRED_PAGE_TOKEN" | "INVALID_PAGE_TOKEN", _) => Error::restart(cause),
        ("METRIC_ACCESS_DENIED", _) => Error::unsupported(
            "Google names competitors only to API users on its allow-list. See Auction insights in Google Ads itself.",
        ),
        ("USER_PERMISSION_DENIED", _) => advise(&format!(
            "This login cannot reach account {customer} with login-customer-id {}. Run `mortise connect` with \
             login_customer_id set to the manager account that holds it, or left out if the login has direct access.",
            manager.as_deref().unwrap_or("unset"),
        )),
        ("UNSUPPORTED_VERSION", _) | ("", 404) => {
            advise(&format!("API version {version} is not served. Set a current api_version with `mortise connect`."))
        }
        ("REQUESTED_METRICS_FOR_MANAGER", _) => advise(&format!("{customer} {MANAGER_ADVICE}")),
        ("INVALID_CUSTOMER_ID" | "CUSTOMER_NOT_FOUND", _) => {
            advise(&format!("Check customer_id {customer}: it is the ten digits at the top of Google Ads."))
        }
        ("CUSTOMER_NOT_ENABLED", _) => advise(&format!("Account {customer} is closed or not yet set up.")),
        ("CLOUD_PROJECT_NOT_APPROVED_FOR_PRODUCTION" | "DEVELOPER_TOKEN_NOT_APPROVED", _) => {
            advise("The OAuth client's Cloud project may read test accounts only. Apply for Explorer or Basic access.")
        }
        // The host has already tried a fresh access token.
        (_, 401) => Error::reconnect(format!("{cause} It takes a new refresh token.")),
        (_, 429) => return Fault::Throttled(cause, retry_delay(error).unwrap_or(USUAL_WAIT)),
        (_, 500..) => return Fault::Passing(cause),
        _ => Error::upstream(cause),
    })
}

fn retry_delay(error: &Value) -> Option<Duration> {
    let seconds = error["details"]["quotaErrorDetails"]["retryDelay"].as_str()?.strip_suffix('s')?;
    Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
}
