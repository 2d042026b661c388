//! What Google's errors mean, and what to do about each.

use std::time::Duration;

use mortise_ads::adapter::{Fault, retry_after};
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
    let detail = |kind: &str| {
        let mut details = body["error"]["details"].as_array().into_iter().flatten();
        details.find(|detail| detail["@type"].as_str().is_some_and(|name| name.ends_with(kind))).unwrap_or(&Value::Null)
    };
    // Google Ads gives its own errors. The gateway in front of it gives only a reason, and the outer message.
    let inner = &detail("GoogleAdsFailure")["errors"][0];
    let code = inner["errorCode"].as_object().and_then(|families| families.values().next()?.as_str());
    let code = code.or(detail("ErrorInfo")["reason"].as_str());
    let name = code.map_or_else(|| format!("HTTP {}", response.status), str::to_owned);
    let message = inner["message"].as_str().or(body["error"]["message"].as_str()).unwrap_or("no reason given");
    let cause = format!("Google Ads answered {name}: {}.", message.trim_end_matches('.'));

    let named_wait = delay(&inner["details"]["quotaErrorDetails"])
        .or_else(|| delay(detail("RetryInfo")))
        .or_else(|| retry_after(response));
    let throttled = |otherwise| Fault::Throttled(cause.clone(), named_wait.unwrap_or(otherwise));
    let code = code.unwrap_or_default();
    if let Some(advice) = advice(api, code, response.status) {
        return Fault::Lasting(Error::upstream(format!("{cause} {advice}")));
    }
    Fault::Lasting(match (code, response.status) {
        ("EXPIRED_PAGE_TOKEN" | "INVALID_PAGE_TOKEN", _) => Error::restart(cause),
        ("METRIC_ACCESS_DENIED", _) => Error::unsupported(
            "Google names competitors only to API users on its allow-list. See Auction insights in Google Ads itself.",
        ),
        ("ACCESS_TOKEN_SCOPE_INSUFFICIENT", _) => {
            Error::reconnect(format!("{cause} It takes a new refresh token, with the adwords scope."))
        }
        ("EXCESSIVE_SHORT_TERM_QUERY_RESOURCE_CONSUMPTION", _) => return throttled(Duration::from_mins(5)),
        ("EXCESSIVE_LONG_TERM_QUERY_RESOURCE_CONSUMPTION", _) => return throttled(Duration::from_mins(30)),
        ("RESOURCE_EXHAUSTED" | "RESOURCE_TEMPORARILY_EXHAUSTED" | "RATE_LIMIT_EXCEEDED", _) | (_, 429) => {
            return named_wait.map_or_else(|| Fault::Burst(cause.clone(), USUAL_WAIT), throttled);
        }
        // Under HTTP 200, an error without a code is a reply that broke off.
        ("INTERNAL_ERROR" | "TRANSIENT_ERROR" | "DEADLINE_EXCEEDED" | "CONCURRENT_MODIFICATION", _) | ("", 200) => {
            return Fault::Passing(cause);
        }
        // The host has already tried a fresh access token.
        (_, 401) => Error::reconnect(format!("{cause} It takes a new refresh token.")),
        _ => return Fault::of_status(response, &cause, USUAL_WAIT).unwrap_or(Fault::Lasting(Error::upstream(cause))),
    })
}

/// The fix for an error that neither a wait nor a new token cures.
fn advice(Api { customer, manager, version }: &Api, code: &str, status: u16) -> Option<String> {
    Some(match (code, status) {
        ("USER_PERMISSION_DENIED" | "INVALID_LOGIN_CUSTOMER_ID_SERVING_CUSTOMER_ID_COMBINATION", _) => format!(
            "This login cannot reach account {customer} with login-customer-id {}. Run `mortise connect` with \
             login_customer_id set to the manager account that holds it, or left out if the login has direct access.",
            manager.as_deref().unwrap_or("unset"),
        ),
        ("TWO_STEP_VERIFICATION_NOT_ENROLLED", _) => {
            "This ad account requires 2-Step Verification. Turn it on for the \
             Google user whose login this is, at https://www.google.com/landing/2step. The token can stay."
                .to_owned()
        }
        ("ADVANCED_PROTECTION_NOT_ENROLLED", _) => "This ad account requires Advanced Protection. Turn it on for the \
             Google user whose login this is, at https://landing.google.com/advancedprotection."
            .to_owned(),
        ("NOT_ADS_USER", _) => format!(
            "The Google user whose login this is has no access to Google Ads. Invite that user to account {customer}, \
             or run `mortise connect` with another user's refresh token."
        ),
        ("UNSUPPORTED_VERSION", _) | ("", 404) => {
            format!("API version {version} is not served. Set a current api_version with `mortise connect`.")
        }
        ("REQUESTED_METRICS_FOR_MANAGER", _) => format!("{customer} {MANAGER_ADVICE}"),
        ("INVALID_CUSTOMER_ID" | "CUSTOMER_NOT_FOUND" | "CLIENT_CUSTOMER_ID_INVALID", _) => {
            format!("Check customer_id {customer}: it is the ten digits at the top of Google Ads.")
        }
        ("CUSTOMER_NOT_ENABLED" | "INCOMPLETE_SIGNUP", _) => format!("Account {customer} is closed or not yet set up."),
        ("CLOUD_PROJECT_NOT_APPROVED_FOR_PRODUCTION" | "DEVELOPER_TOKEN_NOT_APPROVED", _) => {
            "The OAuth client's Cloud project may read test accounts only. Apply for Explorer or Basic access.".into()
        }
        ("PROJECT_DISABLED" | "SERVICE_DISABLED", _) => {
            "Enable the Google Ads API in the OAuth client's Cloud project.".into()
        }
        ("DEVELOPER_TOKEN_INVALID" | "DEVELOPER_TOKEN_PROHIBITED", _) => {
            "Run `mortise connect` and clear developer_token, which Google no longer needs.".into()
        }
        ("MISSING_TOS", _) => {
            "Accept the Google Ads API's terms of service, in the manager account's API Center.".into()
        }
        ("ACCESS_PROHIBITED", _) => "Waiting will not help. Ask Google Ads API support about the Cloud project.".into(),
        _ => return None,
    })
}

/// A `retryDelay` such as `30s` or `0.5s`.
fn delay(details: &Value) -> Option<Duration> {
    Duration::try_from_secs_f64(details["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ads(code: &str) -> Value {
        json!([{"@type": "x.GoogleAdsFailure", "errors": [{"errorCode": {"anyError": code}, "message": "No"}]}])
    }

    #[test]
    fn each_failure_gets_its_wait_or_its_fix() {
        let gateway = |reason: &str| json!({"@type": "google.rpc.ErrorInfo", "reason": reason});
        let retry = json!({"@type": "google.rpc.RetryInfo", "retryDelay": "12s"});
        for (status, details, expected) in [
            (500, ads("INTERNAL_ERROR"), "Passing"),
            (400, ads("TRANSIENT_ERROR"), "Passing"),
            (504, ads("DEADLINE_EXCEEDED"), "Passing"),
            (400, ads("CONCURRENT_MODIFICATION"), "Passing"),
            (200, json!(null), "Passing"),
            (499, json!(null), "Passing"),
            (429, ads("RESOURCE_TEMPORARILY_EXHAUSTED"), "Burst 60s"),
            (403, json!([gateway("RATE_LIMIT_EXCEEDED")]), "Burst 60s"),
            (429, json!([gateway("RATE_LIMIT_EXCEEDED"), retry]), "Throttled 12s"),
            (429, ads("EXCESSIVE_SHORT_TERM_QUERY_RESOURCE_CONSUMPTION"), "Throttled 300s"),
            (429, ads("EXCESSIVE_LONG_TERM_QUERY_RESOURCE_CONSUMPTION"), "Throttled 1800s"),
            (429, ads("ACCESS_PROHIBITED"), "Lasting upstream Waiting"),
            (401, ads("TWO_STEP_VERIFICATION_NOT_ENROLLED"), "Lasting upstream 2-Step"),
            (401, ads("ADVANCED_PROTECTION_NOT_ENROLLED"), "Lasting upstream advancedprotection"),
            (401, ads("NOT_ADS_USER"), "Lasting upstream Invite"),
            (401, ads("DEVELOPER_TOKEN_INVALID"), "Lasting upstream developer_token"),
            (401, ads("OAUTH_TOKEN_REVOKED"), "Lasting reconnect"),
            (403, json!([gateway("SERVICE_DISABLED")]), "Lasting upstream Enable"),
            (403, json!([gateway("ACCESS_TOKEN_SCOPE_INSUFFICIENT")]), "Lasting reconnect adwords"),
            (400, ads("BAD_FIELD_NAME"), "Lasting upstream"),
        ] {
            let api = Api { customer: "1".into(), manager: None, version: "v26".into() };
            let body = json!({"error": {"details": details}}).to_string().into();
            let fault = format!("{:?}", fault(&api, &Response { status, headers: vec![], body }));
            assert!(expected.split(' ').all(|word| fault.contains(word)), "{expected}: {fault}");
        }
    }
}
