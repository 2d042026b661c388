//! Asks the person at this machine to pick one of several choices: through the pipe's `PREFIX.qreq` and `PREFIX.qres`,
//! or at the terminal. These questions take turns with approvals, and `approval.auto_yes` never answers one.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use home::write_atomically;
use model::{TenantId, printable, shortened};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::pipe::read_json;
use super::terminal::Terminal;
use super::{Approvals, Channel};

/// How long a question that was taken and not answered may still get a late reply.
const OWED_FOR: Duration = Duration::from_secs(60 * 60);
const MAX_SHOWN_BYTES: usize = 2000;

/// It has the shape of the pipe's question file, which also gets an `id`.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChoiceQuestion {
    question: String,
    choices: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<String>,
}

/// It has the shape of the pipe's answer file.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ChoiceAnswer {
    Choice { selected: String, index: usize },
    Other { message: String },
    ChatNeeded,
    Unanswered { message: String },
}

impl ChoiceAnswer {
    pub fn unanswered(message: impl Into<String>) -> Self {
        Self::Unanswered { message: message.into() }
    }

    /// As the audit log has it. What was chosen is the plugin's text, so it is left out.
    pub fn word(&self) -> &'static str {
        if matches!(self, Self::Unanswered { .. }) { "unanswered" } else { "answered" }
    }
}

impl Approvals {
    /// `heading` says who asks, in the host's words.
    pub async fn choose(&self, tenant: &TenantId, heading: &str, question: ChoiceQuestion) -> (ChoiceAnswer, Channel) {
        let places = self.places_of(tenant);
        let Ok(_place) = places.try_acquire() else {
            return (ChoiceAnswer::unanswered("Too many questions are waiting for an answer."), Channel::None);
        };
        let (timeout, for_pipe) = (self.settings.timeout, question.clone());
        let asked = self.ask_in_turn(
            tenant,
            move |pipe, pause| {
                exchange(&pipe.choice_files, &for_pipe, pause)?.map(|reply| checked(&reply, &for_pipe)).transpose()
            },
            |terminal| ask_at_terminal(terminal, heading, &question),
        );
        let (answer, channel) = asked.await.unwrap_or_else(|| {
            (Err(anyhow::anyhow!("the host has no terminal, and no approval pipe is set")), Channel::None)
        });
        let late = || ChoiceAnswer::unanswered(format!("Nobody answered in {}.", humantime::format_duration(timeout)));
        let failed = |cause| ChoiceAnswer::unanswered(format!("No answer could be had: {cause:#}."));
        (answer.map_or_else(failed, |answer| answer.unwrap_or_else(late)), channel)
    }
}

/// Asks again after anything but the number of an entry. The last entry asks for a chat.
async fn ask_at_terminal(mut terminal: Terminal, heading: &str, asked: &ChoiceQuestion) -> Result<ChoiceAnswer> {
    let shown = |text: &str| printable(&shortened(text, MAX_SHOWN_BYTES)).to_string();
    let entries = asked.choices.iter().map(String::as_str).chain(["None of these: talk it over"]);
    let list = String::from_iter((1..).zip(entries).map(|(number, entry)| format!("  {number}. {}\r\n", shown(entry))));
    let request = format!("Choose 1 to {}: ", asked.choices.len() + 1);
    let mut prompt = format!("\r\n{heading}\r\n{}\r\n{list}{request}", shown(&asked.question));
    loop {
        let typed = terminal.read_line(&prompt).await?.context("the terminal's input ended")?;
        match String::from_utf8_lossy(&typed).trim().parse::<usize>().ok().and_then(|number| number.checked_sub(1)) {
            Some(index) if index == asked.choices.len() => {
                signal_chat(asked.session_id.clone()).await;
                return Ok(ChoiceAnswer::ChatNeeded);
            }
            Some(index) if let Some(selected) = asked.choices.get(index) => {
                return Ok(ChoiceAnswer::Choice { selected: selected.clone(), index });
            }
            _ => prompt.clone_from(&request),
        }
    }
}

/// Leaves the empty file by which perclst learns that it should open a chat for a session.
async fn signal_chat(session_id: Option<String>) {
    let is_plain = |id: &String| !id.is_empty() && id.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    if let Some(id) = session_id.filter(is_plain) {
        let _ = tokio::fs::File::create_new(std::env::temp_dir().join(format!("perclst-chat-{id}"))).await;
    }
}

/// Posts the question and waits for its reply. `owed_file` has the ids of the questions that were taken and not answered.
/// A reply with no id is counted against those first, so that a late one never answers the next question.
fn exchange(
    [request, response, owed_file]: &[PathBuf; 3],
    asked: &ChoiceQuestion,
    pause: impl Fn() -> bool,
) -> Result<Option<Value>> {
    let is_recent = fs::metadata(owed_file)
        .and_then(|it| it.modified())
        .is_ok_and(|at| at.elapsed().unwrap_or_default() < OWED_FOR);
    let mut owed: Vec<Value> = read_json(owed_file).filter(|_| is_recent).unwrap_or_default();
    let take_reply = || read_json::<Value>(response).filter(|_| fs::remove_file(response).is_ok());
    let settle = |owed: &mut Vec<Value>, message: &Value| {
        let position = owed.iter().position(|id| message.get("id").is_none_or(|named| named == id));
        position.map(|position| owed.remove(position)).is_some()
    };
    for leftover in [read_json(request), take_reply()].iter().flatten() {
        settle(&mut owed, leftover);
    }
    let _ = fs::remove_file(response);

    let (id, mut question) = (json!(uuid::Uuid::new_v4().to_string()), json!(asked));
    question["id"] = id.clone();
    // The question counts as owed from the start, since this process may be killed while it waits.
    write_owed(owed_file, &[owed.as_slice(), std::slice::from_ref(&id)].concat())?;
    write_atomically(request, question.to_string().as_bytes(), 0o600)?;
    let mut may_be_answered = false;
    while pause() {
        let Some(reply) = take_reply() else { continue };
        let could_be_own = reply.get("id").map_or_else(|| !request.exists(), |named| *named == id);
        if !settle(&mut owed, &reply) && could_be_own {
            let _ = fs::remove_file(request);
            return write_owed(owed_file, &owed).map(|()| Some(reply));
        }
        may_be_answered |= could_be_own;
    }
    // If a reply that was passed over may have been this question's, owing another would lose every later one too.
    owed.extend((fs::remove_file(request).is_err() && !may_be_answered).then_some(id));
    write_owed(owed_file, &owed).map(|()| None)
}

fn write_owed(file: &Path, ids: &[Value]) -> Result<()> {
    if ids.is_empty() {
        home::remove_durably(file)
    } else {
        write_atomically(file, json!(ids).to_string().as_bytes(), 0o600)
    }
}

fn checked(reply: &Value, asked: &ChoiceQuestion) -> Result<ChoiceAnswer> {
    match ChoiceAnswer::deserialize(reply).context("the reply on the pipe is not valid")? {
        ChoiceAnswer::Choice { selected, index } if asked.choices.get(index) != Some(&selected) => {
            bail!("the reply on the pipe is none of the choices")
        }
        answer => Ok(answer),
    }
}
