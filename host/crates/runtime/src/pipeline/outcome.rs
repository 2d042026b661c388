//! How a call ended. The reply and the closing row are both made from one [`Outcome`], so they cannot disagree.

use egress::BLANK;
use model::{Code, Failure};
use serde_json::{Map, Value, json};
use store::AuditEntry;
use telemetry::{METRICS, trace_outcome};

use super::call::{Call, Facts, unaudited};
use super::checking::has_large_arguments;
use crate::resources::{is_short_of_memory, off_serving_threads};
use crate::{Output, Target, search};

/// The key in a result's `_meta` that says that the host blanked something in it.
pub const BLANKED_META: &str = "mortise/blanked";
pub const BLANKED_NOTE: &str =
    "The host blanked text that matches a secret of the connection. REDACTED stands in its place.";

/// Failures after which a caller would try again, though the plugin may have done its work.
const INTERRUPTIONS: [Code; 7] = [
    Code::Unauthorized,
    Code::AuditUnavailable,
    Code::Unavailable,
    Code::Internal,
    Code::KvConflict,
    Code::Timeout,
    Code::Network,
];
/// The host's codes that a plugin can know for itself, since they are about its arguments or its platform.
const PLUGINS_ALSO_FIND: [Code; 4] =
    [Code::InvalidArguments, Code::RateLimited, Code::UnsupportedPlatform, Code::Upstream];

pub struct Outcome {
    reply: Result<Output, Failure>,
    /// What the closing row says. It has a `reason` if the call failed.
    metadata: Map<String, Value>,
    may_have_effect: bool,
}

impl Outcome {
    pub fn new(call: &Call, result: Result<Output, Failure>) -> Self {
        let is_slow = call.facts().has_blanked && result.as_ref().is_ok_and(Output::is_large);
        off_serving_threads(is_slow, || Self::of(&call.request.target, &mut call.facts(), result))
    }

    fn of(target: &Target, facts: &mut Facts, mut reply: Result<Output, Failure>) -> Self {
        let (mut metadata, may_have_effect) = (std::mem::take(&mut facts.metadata), facts.may_have_effect);
        let mut note = |key: &str, value: Value| metadata.insert(key.to_owned(), value);
        match &mut reply {
            Err(failure) => {
                // A plugin's own code is the reason too, unless it would pass for something that only the host can find.
                let plugin_code = failure.plugin_code.as_deref();
                let spelled_like = plugin_code.and_then(Code::from_word);
                let reason = plugin_code.filter(|_| spelled_like.is_none_or(|code| PLUGINS_ALSO_FIND.contains(&code)));
                note("reason", reason.unwrap_or(failure.code.as_str()).into());
                if let Some(code) = spelled_like {
                    note("pluginCode", code.as_str().into());
                }
                // The usual advice of `overloaded`, to try again, would have the effect repeated.
                let is_cut_short =
                    is_short_of_memory(failure) || facts.was_cut_short && failure.code == Code::Overloaded;
                if may_have_effect && is_cut_short {
                    *failure = with_warning(Failure::new(Code::Overloaded, "The host was overloaded during the call."));
                }
                // What is outside a key's scope looks to the caller as if it were not there.
                if failure.code == Code::Forbidden {
                    failure.code = target.unknown_code();
                }
            }
            Ok(output) if output.is_error() => _ = note("reason", Code::ToolError.as_str().into()),
            Ok(Output::NeedsInput { .. }) => _ = note("needsInput", true.into()),
            Ok(_) => {}
        }
        if facts.has_blanked && shows_blanking(&reply_text(&reply)) {
            note("blanked", true.into());
            reply = with_blanked_note(reply);
        }
        Self { reply: reply.map_err(|failure| with_advice(failure, may_have_effect)), metadata, may_have_effect }
    }

    /// Commits the closing row, and only then gives the reply.
    pub async fn close(mut self, call: &Call) -> Result<Output, Failure> {
        let (request, events) = (&call.request, call.request.target.events());
        let digest = off_serving_threads(has_large_arguments(call), || match &request.target {
            Target::Resource(uri) => Some(call.audit.digest(uri)),
            _ if request.arguments.is_empty() => None,
            _ => serde_json::to_string(&request.arguments).ok().map(|text| call.audit.digest(&text)),
        });
        if let Some(digest) = digest {
            self.metadata.insert("argumentsDigest".to_owned(), digest.into());
        }
        let event = if self.metadata.contains_key("reason") { events.failed } else { events.succeeded };
        let duration_us = call.started.elapsed().as_micros().try_into().ok();
        let entry = AuditEntry { duration_us, ..call.audit_entry(event, self.metadata.into()) };
        let reply = match call.audit.record_closing(entry).await {
            Ok(()) => self.reply,
            Err(cause) => Err(with_advice(unaudited(cause), self.may_have_effect)),
        };

        let label = match &reply {
            Err(failure) => failure.code.as_str(),
            Ok(output) if output.is_error() => Code::ToolError.as_str(),
            Ok(_) => "ok",
        };
        let facts = call.facts();
        let name = facts.found.as_ref().map(|(name, _)| name.as_str());
        let name = name.or(search::own_tool(&call.principal, request)).unwrap_or_default();
        METRICS.count_call(name, label, call.started.elapsed());
        trace_outcome(name, label);
        reply
    }
}

/// Whether the host's blank is in this text. A plugin may have changed its letter case.
pub fn shows_blanking(text: &str) -> bool {
    text.as_bytes().windows(BLANK.len()).any(|word| word.eq_ignore_ascii_case(BLANK.as_bytes()))
}

fn reply_text(reply: &Result<Output, Failure>) -> String {
    match reply {
        Ok(Output::Value(value)) => value.text().to_owned(),
        Ok(Output::Content(result)) => result.to_string(),
        Ok(Output::NeedsInput { .. }) => String::new(),
        Err(failure) => failure.to_json().to_string(),
    }
}

fn with_blanked_note(reply: Result<Output, Failure>) -> Result<Output, Failure> {
    let mut result = match reply.map_err(|failure| failure.with("blanked", BLANKED_NOTE))? {
        Output::Value(value) => {
            json!({ "content": [{ "type": "text", "text": value.text() }], "structuredContent": value.parse().ok() })
        }
        Output::Content(result) => result,
        questions => return Ok(questions),
    };
    if let Some(Value::Array(blocks)) = result.get_mut("content") {
        blocks.push(json!({ "type": "text", "text": BLANKED_NOTE }));
    }
    let mut meta = result["_meta"].as_object().cloned().unwrap_or_default();
    meta.insert(BLANKED_META.to_owned(), true.into());
    result["_meta"] = meta.into();
    Ok(Output::Content(result))
}

/// Tells the caller of an interrupted call whether it is safe to call again.
fn with_advice(failure: Failure, may_have_effect: bool) -> Failure {
    match failure.code {
        code if !INTERRUPTIONS.contains(&code) => failure,
        _ if may_have_effect => with_warning(failure),
        Code::Timeout | Code::Network => failure,
        _ => Failure { message: failure.message + " Try again.", ..failure },
    }
}

fn with_warning(mut failure: Failure) -> Failure {
    failure.message += " The call may have taken effect, so check that before you repeat it.";
    failure.with("mayHaveTakenEffect", true)
}

#[cfg(test)]
mod tests {
    use model::JsonText;

    use super::*;

    fn outcome(mut facts: Facts, result: Result<Output, Failure>) -> Outcome {
        Outcome::of(&Target::Tool("a".to_owned()), &mut facts, result)
    }

    #[test]
    fn the_reply_and_the_row_tell_what_the_host_found_from_what_a_plugin_says() {
        let cases = [
            (Failure::new(Code::Timeout, ""), "timeout", json!({ "reason": "timeout" })),
            (Failure::new(Code::Forbidden, ""), "unknown_tool", json!({ "reason": "forbidden" })),
            (Failure::from_plugin("no_city", "", &[]), "no_city", json!({ "reason": "no_city" })),
            (Failure::from_plugin("denied", "", &[Code::Denied]), "denied", json!({ "reason": "denied" })),
            (
                Failure::from_plugin("upstream", "", &[]),
                "upstream",
                json!({ "reason": "upstream", "pluginCode": "upstream" }),
            ),
            (
                Failure::from_plugin("timeout", "", &[]),
                "timeout",
                json!({ "reason": "tool_error", "pluginCode": "timeout" }),
            ),
            (
                Failure::from_plugin("forbidden", "", &[]),
                "forbidden",
                json!({ "reason": "tool_error", "pluginCode": "forbidden" }),
            ),
        ];
        for (failure, shown, row) in cases {
            let Outcome { reply, metadata, .. } = outcome(Facts::default(), Err(failure));
            assert_eq!((reply.unwrap_err().shown_code(), Value::from(metadata)), (shown, row));
        }
    }

    #[test]
    fn only_a_call_that_can_have_had_no_effect_is_told_to_try_again() {
        for may_have_effect in [false, true] {
            let facts = Facts { may_have_effect, ..Facts::default() };
            let message = outcome(facts, Err(Failure::new(Code::Unavailable, "Stopped."))).reply.unwrap_err().message;
            assert_eq!(message.contains("may have taken effect"), may_have_effect);
            assert_eq!(message.contains("Try again"), !may_have_effect);
        }
    }

    #[test]
    fn an_overload_after_a_possible_effect_does_not_advise_trying_again() {
        for (may_have_effect, was_cut_short, warns) in [(true, true, true), (true, false, false), (false, true, false)]
        {
            let facts = Facts { may_have_effect, was_cut_short, ..Facts::default() };
            let message = outcome(facts, Err(Failure::new(Code::Overloaded, "Try again."))).reply.unwrap_err().message;
            assert_eq!([message.contains("may have taken effect"), message.contains("Try again")], [warns, !warns]);
        }
    }

    #[test]
    fn a_result_says_so_only_if_the_hosts_blanking_shows_in_it() {
        for (has_blanked, text, says_so) in [
            (true, r#"["REDACTED"]"#, true),
            (true, r#"["redacted"]"#, true),
            (true, "[1]", false),
            (false, r#"["REDACTED"]"#, false),
        ] {
            let result = Ok(Output::Value(JsonText::checked(text.to_owned())));
            let Outcome { reply, metadata, .. } = outcome(Facts { has_blanked, ..Facts::default() }, result);
            assert_eq!([reply_text(&reply).contains(BLANKED_META), metadata.contains_key("blanked")], [says_so; 2]);
        }
    }
}
