use mortise_sdk::ask::{self, Elicited};
use mortise_sdk::{Error, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
struct Person {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Login {
    username: String,
    email: String,
}

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    ok: bool,
}

/// Asks the client's model.
#[tool]
pub fn test_sampling(prompt: String) -> Result<String> {
    Ok(format!("LLM response: {}", ask::model("reply", &prompt, 100)?))
}

/// Asks the user.
#[tool]
pub fn test_elicitation(message: String) -> Result<String> {
    let login = ask::form::<Login>("login", &message)?.accepted()?;
    Ok(format!("User response: {} at {}", login.username, login.email))
}

/// Shows a form with defaults.
#[tool]
pub fn test_elicitation_sep1034_defaults() -> Result<String> {
    show_form(json!({
        "name": { "type": "string", "default": "John Doe" },
        "age": { "type": "integer", "default": 30 },
        "score": { "type": "number", "default": 95.5 },
        "status": { "type": "string", "enum": ["active", "inactive", "pending"], "default": "active" },
        "verified": { "type": "boolean", "default": true },
    }))
}

/// Shows a form with every kind of choice.
#[tool]
pub fn test_elicitation_sep1330_enums() -> Result<String> {
    let plain = json!({ "type": "string", "enum": ["option1", "option2", "option3"] });
    let titled = [1, 2, 3].map(|n| json!({ "const": format!("value{n}"), "title": format!("Choice {n}") }));
    show_form(json!({
        "untitledSingle": plain,
        "titledSingle": { "type": "string", "oneOf": titled },
        "legacyEnum": { "type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"] },
        "untitledMulti": { "type": "array", "items": plain },
        "titledMulti": { "type": "array", "items": { "anyOf": titled } },
    }))
}

/// Needs sampling.
#[tool]
pub fn test_missing_capability() -> Result<String> {
    test_input_required_result_sampling()
}

/// Needs elicitation.
#[tool]
pub fn test_streaming_elicitation() -> Result<String> {
    test_input_required_result_elicitation()
}

/// Greets the user by the name that they give.
#[tool]
pub fn test_input_required_result_elicitation() -> Result<String> {
    Ok(format!("Hello, {}!", ask::form::<Person>("user_name", "What is your name?")?.accepted()?.name))
}

/// Puts a question to the client's model.
#[tool]
pub fn test_input_required_result_sampling() -> Result<String> {
    ask::model("capital_question", "What is the capital of France?", 100)
}

/// Lists the client's roots.
#[tool]
pub fn test_input_required_result_list_roots() -> Result<String> {
    Ok(Vec::from_iter(ask::roots("client_roots")?.into_iter().map(|root| root.uri)).join(", "))
}

/// Remembers something between rounds.
#[tool]
pub fn test_input_required_result_request_state() -> Result<String> {
    ask::remember(&"state-ok")?;
    let confirmation = ask::form::<Confirmation>("confirm", "Please confirm")?.accepted()?;
    let remembered: String = ask::recall()?.ok_or_else(|| Error::invalid_arguments("The state is missing."))?;
    Ok(format!("{remembered}: {}", confirmation.ok))
}

/// Is given a changed state by the suite.
#[tool]
pub fn test_input_required_result_tampered_state() -> Result<String> {
    test_input_required_result_request_state()
}

/// Asks three questions at once.
#[tool]
pub fn test_input_required_result_multiple_inputs() -> Result<String> {
    let answers = [
        test_input_required_result_elicitation(),
        ask::model("greeting", "Generate a greeting", 50),
        test_input_required_result_list_roots(),
    ];
    Ok(answers.into_iter().collect::<Result<Vec<_>>>()?.join("\n"))
}

/// Asks two questions in turn.
#[tool]
pub fn test_input_required_result_multi_round() -> Result<String> {
    Ok(format!("{} likes {}", ask_for("step1", "name")?, ask_for("step2", "color")?))
}

/// Asks in whichever way the client can answer.
#[tool]
pub fn test_input_required_result_capabilities() -> Result<String> {
    if ask::client_supports("elicitation") {
        test_input_required_result_elicitation()
    } else {
        test_input_required_result_sampling()
    }
}

/// Never runs out of questions.
#[tool]
pub fn nag() -> Result<String> {
    (0..).try_fold(String::new(), |_, round| ask_for(&format!("round{round}"), "name"))
}

pub fn ask_for(id: &str, field: &str) -> Result<String> {
    let schema = json!({ "type": "object", "properties": { field: { "type": "string" } }, "required": [field] });
    let answer: Value = ask::form_with_schema(id, &format!("Which {field}?"), schema)?.accepted()?;
    Ok(answer[field].as_str().unwrap_or_default().to_owned())
}

fn show_form(properties: Value) -> Result<String> {
    let answer: Elicited<Value> =
        ask::form_with_schema("form", "Fill this in.", json!({ "type": "object", "properties": properties }))?;
    Ok(format!("Elicitation completed: {answer:?}"))
}
