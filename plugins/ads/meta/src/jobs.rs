//! Runs a report that is too large to be answered at once as a background job.

use std::time::Duration;

use mortise_sdk::http::Request;
use mortise_sdk::{Error, Result, context};
use serde::Deserialize;
use serde_json::Value;

use crate::api::Api;
use crate::errors::{TOO_MUCH_DATA, is_too_much};

/// Meta fails or skips a job now and then for no reason, and asks that it be submitted again.
const SUBMISSIONS: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long one job may take. A report has five minutes in all.
const PATIENCE: Duration = Duration::from_mins(3);

#[derive(Deserialize)]
struct Submitted {
    /// A number or a string.
    report_run_id: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    async_status: String,
    async_percent_completion: u8,
    error_code: u64,
    error_subcode: u64,
    error_message: String,
}

/// Submits a request for insights as a job, waits until that is done, and gives the request for its rows.
pub fn run(api: &Api, insights: &Request) -> Result<Request> {
    let (url, parameters) = insights.url.split_once('?').unwrap_or((&insights.url, ""));
    let mut submission = Request::post(url).header("content-type", "application/x-www-form-urlencoded");
    submission.body = parameters.into();

    let mut cause = String::new();
    for _ in 0..SUBMISSIONS {
        let id = api.read::<Submitted>(&submission)?.report_run_id.to_string().replace('"', "");
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Error::upstream("Meta took a background job, but gave no id for it. Try again later."));
        }
        let job = wait_for(api, &id)?;
        if job.async_status == "Job Completed" {
            return Ok(api.node(&format!("{id}/insights")));
        }
        cause = format!("Meta answered {}: {}.", job.async_status, job.error_message.trim_end_matches('.'));
        if is_too_much(job.error_code, job.error_subcode, &job.error_message) {
            return Err(Error::new(TOO_MUCH_DATA, cause));
        }
    }
    Err(Error::upstream(format!("{cause} The background job was submitted {SUBMISSIONS} times; try later.")))
}

/// Polls until the job has ended, well or badly. Its percentage reaches 100 before it has.
fn wait_for(api: &Api, id: &str) -> Result<Job> {
    let fields = "async_status,async_percent_completion,error_code,error_subcode,error_message";
    let request = api.node(id).query("fields", fields);
    let (mut waited, mut pause) = (Duration::ZERO, FIRST_PAUSE);
    loop {
        let job: Job = api.read(&request)?;
        if matches!(&*job.async_status, "Job Completed" | "Job Failed" | "Job Skipped") {
            return Ok(job);
        }
        if waited >= PATIENCE {
            return Err(Error::upstream(format!(
                "This account is so large that Meta runs its report as a background job, which was only {}% done \
                 after {} minutes. Ask for a shorter period.",
                job.async_percent_completion,
                PATIENCE.as_secs() / 60,
            )));
        }
        context::sleep(pause);
        (waited, pause) = (waited + pause, (pause * 2).min(LONGEST_PAUSE));
    }
}

#[cfg(test)]
mod tests {
    use mortise_sdk::http::Response;
    use mortise_sdk::testing::Host;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_completed_job_is_read() {
        for (job, expected) in [
            (json!({"async_status": "Job Completed"}), "/v27.0/77/insights"),
            (json!({"async_status": "Job Running", "async_percent_completion": 100}), "shorter period"),
            (json!({"async_status": "Job Skipped"}), "submitted 3 times"),
            (json!({"async_status": "Job Failed", "error_code": 100, "error_subcode": 1487534}), TOO_MUCH_DATA),
        ] {
            let platform = move |request: &Request| {
                let body = if request.method == "POST" { json!({"report_run_id": 77}) } else { job.clone() };
                Ok(Response { status: 200, headers: vec![], body: body.to_string().into() })
            };
            Host::default().http(platform).install();
            let api = Api { account: "act_1".into(), version: "v27.0".into() };
            let outcome = format!("{:?}", run(&api, &api.request("/insights", "spend")).map(|request| request.url));
            assert!(outcome.contains(expected), "{outcome}");
        }
    }
}
