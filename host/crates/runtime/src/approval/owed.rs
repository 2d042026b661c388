//! Which question a reply on the approval pipe is for.
//!
//! A program may answer a question long after the host gave up on it, and its reply need not say which question it
//! means. So every question that was given up on is remembered, and a reply that might be for one of those is never
//! taken for the open one.

use jiff::{SignedDuration, Timestamp};
use model::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Decision;

const REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(1);

/// The questions that a program took, and that got no answer in time. Oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct OwedAnswers(Vec<AskedQuestion>);

#[derive(Clone, Serialize, Deserialize)]
pub struct AskedQuestion {
    pub id: String,
    input: Digest,
    asked_at: Timestamp,
    /// Whether its late answer has come.
    is_answered: bool,
}

/// What a program writes.
#[derive(Deserialize)]
pub struct PipeReply {
    id: Option<Value>,
    #[serde(flatten)]
    pub decision: Decision,
}

impl AskedQuestion {
    pub fn new(input: &Value) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            input: digest_of(input),
            asked_at: Timestamp::now(),
            is_answered: false,
        }
    }
}

impl OwedAnswers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn forget_old(&mut self) {
        self.0.retain(|question| question.asked_at + REMEMBERED_FOR > Timestamp::now());
    }

    pub fn forget(&mut self, id: &str) {
        self.0.retain(|question| question.id != id);
    }

    pub fn with(&self, question: &AskedQuestion) -> Self {
        Self([&self.0[..], std::slice::from_ref(question)].concat())
    }

    /// Whether a reply is for `open`, the question that a program has taken and the host waits on. Any other reply
    /// settles the owed answer that it most likely is.
    pub fn is_for(&mut self, reply: &PipeReply, open: Option<&AskedQuestion>) -> bool {
        if let Some(id) = &reply.id {
            self.settle(|owed| *id == owed.id);
            return open.is_some_and(|open| *id == open.id);
        }
        let input = match &reply.decision {
            Decision::Allow { updated_input: Some(input) } => Some(digest_of(input)),
            _ => None,
        };
        let repeats_input = |question: &AskedQuestion| input.as_ref() == Some(&question.input);
        if self.settle(repeats_input) {
            return false;
        }
        let is_another_late_answer = |owed: &mut Self| owed.0.iter().any(repeats_input) || owed.settle(|_| true);
        open.is_some_and(repeats_input) || !is_another_late_answer(self) && open.is_some()
    }

    /// Marks the oldest unanswered question that fits as answered, and says whether there was one.
    fn settle(&mut self, fits: impl Fn(&AskedQuestion) -> bool) -> bool {
        let owed = self.0.iter_mut().find(|question| !question.is_answered && fits(question));
        owed.map(|question| question.is_answered = true).is_some()
    }
}

fn digest_of(input: &Value) -> Digest {
    let mut input = input.clone();
    input.sort_all_objects();
    Digest::of(input.to_string().as_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reply_that_might_be_late_never_answers_the_open_question() {
        let (yes, no) = (json!({ "behavior": "allow" }), json!({ "behavior": "deny" }));
        let yes_to = |input: &str| json!({ "behavior": "allow", "updatedInput": input });
        let yes_by_id = |id: &str| json!({ "behavior": "allow", "id": id });
        // The inputs of the owed questions, then each reply and whether it counts. The open question's input is "new".
        let cases = [
            (vec![], vec![(yes.clone(), true)]),
            (vec![], vec![(yes_to("edited"), true)]),
            (vec![], vec![(yes_by_id("stranger"), false), (yes_by_id("open"), true)]),
            (vec!["old"], vec![(yes.clone(), false), (yes.clone(), true)]),
            (vec!["old"], vec![(no.clone(), false), (no, true)]),
            (vec!["old"], vec![(yes_to("new"), true)]),
            (vec!["old"], vec![(yes_to("old"), false), (yes_to("old"), false), (yes.clone(), true)]),
            (vec!["new"], vec![(yes_to("new"), false), (yes_to("new"), true)]),
            (vec!["new"], vec![(yes_by_id("open"), true)]),
            (vec!["old", "older"], vec![(yes_by_id("old"), false), (yes.clone(), false), (yes, true)]),
        ];
        let asked = |id: &str, input: &str| AskedQuestion { id: id.to_owned(), ..AskedQuestion::new(&json!(input)) };
        for (inputs, replies) in cases {
            let mut owed = OwedAnswers(inputs.iter().map(|input| asked(input, input)).collect());
            for (reply, counts) in replies {
                let parsed = PipeReply::deserialize(&reply).unwrap();
                assert_eq!(owed.is_for(&parsed, Some(&asked("open", "new"))), counts, "{inputs:?} {reply}");
            }
        }
    }

    #[test]
    fn no_reply_counts_before_the_question_is_taken() {
        let reply = PipeReply::deserialize(json!({ "behavior": "allow" })).unwrap();
        assert!(!OwedAnswers::default().is_for(&reply, None));
    }
}
