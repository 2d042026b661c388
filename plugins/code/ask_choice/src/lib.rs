//! The `ask_choice` tool: asks through the client if it can show a form, and otherwise at the host's machine.

use mortise_sdk::ask::{self, Chosen, Elicited};
use mortise_sdk::{Content, Error, Permissions, Result, context, plugin, tool};
use serde_json::{Value, json};

/// Names the caller's session, for a program that answers questions for several.
const SESSION_VARIABLE: &str = "PERCLST_SESSION_ID";
const MAX_CHOICES: usize = 100;

/// Asks the user to pick one of several choices, and waits for the answer. Use it when you cannot go on without a
/// decision that is the user's to make. The result is `{"type":"choice","selected":…,"index":…}`,
/// `{"type":"other","message":…}` for an answer in the user's own words, or `{"type":"chat_needed","session_id":…}` if
/// the user wants to talk first: then stop, and wait for them.
#[tool(title = "Ask the user to choose", read_only, open_world = false)]
fn ask_choice(
    /// The question, with all that the user needs to decide.
    question: String,
    /// Two or more different choices.
    choices: Vec<String>,
) -> Result<Content> {
    check(&question, &choices)?;
    let session_id = context::env(SESSION_VARIABLE);
    let chosen = match ask_client(&question, &choices)? {
        Some(chosen) => chosen,
        None => ask::choice("person", &question, &choices, session_id.as_deref())?,
    };
    let answer = match chosen {
        Chosen::Choice { index } => json!({ "type": "choice", "selected": choices.get(index), "index": index }),
        Chosen::Other { message } => json!({ "type": "other", "message": message }),
        Chosen::Unanswered { message } => {
            return Err(Error::new("no_answer", format!("{message} Ask in your reply instead.")));
        }
        _ => json!({ "type": "chat_needed", "session_id": session_id.unwrap_or_default() }),
    };
    Ok(Content::text(answer.to_string()))
}

fn check(question: &str, choices: &[String]) -> Result<()> {
    let fault = if question.trim().is_empty() {
        "question is empty.".into()
    } else if !(2..=MAX_CHOICES).contains(&choices.len()) {
        format!("Give from 2 to {MAX_CHOICES} choices.")
    } else if choices.iter().any(|choice| choice.trim().is_empty()) {
        "One of the choices is empty.".into()
    } else if let Some((_, choice)) = choices.iter().enumerate().find(|(at, choice)| choices[..*at].contains(choice)) {
        format!("The choice {choice:?} is given twice.")
    } else {
        return Ok(());
    };
    Err(Error::invalid_arguments(fault))
}

/// Returns `None` if the client shows no forms, or dismisses this one, as a client with nobody in front of it does.
fn ask_client(question: &str, choices: &[String]) -> Result<Option<Chosen>> {
    let elicitation = &context::client_capabilities()["elicitation"];
    if elicitation.is_null() || elicitation.get("url").is_some() && elicitation.get("form").is_none() {
        return Ok(None);
    }
    let properties = json!({
        "choice": { "type": "string", "title": "Choice", "enum": choices },
        "other": { "type": "string", "title": "Or your own answer" },
    });
    let form = match ask::form_with_schema::<Value>(
        "client",
        question,
        json!({ "type": "object", "properties": properties }),
    )? {
        Elicited::Accepted(form) => form,
        Elicited::Declined => return Ok(Some(Chosen::ChatNeeded)),
        _ => return Ok(None),
    };
    let own_words = form["other"].as_str().map(str::trim).filter(|words| !words.is_empty());
    Ok(Some(match (own_words, choices.iter().position(|choice| form["choice"] == **choice)) {
        (Some(words), _) => Chosen::Other { message: words.into() },
        (None, Some(index)) => Chosen::Choice { index },
        (None, None) => Chosen::Unanswered { message: "The client's answer was none of the choices.".into() },
    }))
}

plugin! {
    tools: [ask_choice],
    permissions: Permissions::default().approval().env(SESSION_VARIABLE),
    // A remote caller can still be asked through its client, and only perclst sets the variable.
    optional_permissions: Permissions::default().approval().env(SESSION_VARIABLE),
}
