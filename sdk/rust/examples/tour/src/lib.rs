use mortise_sdk::serde_json::json;
use mortise_sdk::{Error, Permissions, Result, ask, context, http, kv, plugin, prompt, resource, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, JsonSchema)]
struct Greeting {
    text: String,
}

/// Greets someone by name.
#[tool(read_only, view = "ui://tour/card.html")]
fn greet(
    /// Who to greet.
    name: String,
    /// Whether to end on an exclamation mark.
    #[serde(default)]
    excited: bool,
) -> Result<Greeting> {
    if name.is_empty() {
        return Err(Error::invalid_arguments("Give a name to greet."));
    }
    Ok(Greeting { text: format!("Hello, {name}{}", if excited { '!' } else { '.' }) })
}

/// Gives a page's status and text.
#[tool(read_only)]
fn download(url: String) -> Result<String> {
    let response = http::Request::get(url).send()?;
    Ok(format!("{} {}", response.status, response.text()))
}

/// Counts how often this tenant has called.
#[tool]
fn count_visit() -> Result<u64> {
    let visits = kv::get("visits")?.map_or(Ok(0), |stored| serde_json::from_slice(&stored))? + 1;
    kv::set("visits", visits.to_string())?;
    Ok(visits)
}

/// Removes all that is kept for this tenant, and gives its keys.
#[tool]
fn forget() -> Result<Vec<String>> {
    let keys = kv::keys("")?;
    keys.iter().try_for_each(|key| kv::delete(key))?;
    context::log(context::Level::Warning, format!("forgot {}", context::tenant_id()));
    Ok(keys)
}

/// Keeps a note in storage, and gives as much of the one before as the caller takes.
#[tool]
fn swap_note(note: String) -> Result<String> {
    let mut before = mortise_sdk::storage::get("note")?.unwrap_or_default();
    mortise_sdk::storage::set("note", note)?;
    before.truncate(context::result_budget().map_or(usize::MAX, |bytes| bytes as usize));
    Ok(String::from_utf8_lossy(&before).into_owned())
}

/// Gives the names of the customers in a city.
#[tool(read_only)]
fn customers_in(city: String) -> Result<Vec<String>> {
    let found = mortise_sdk::sql::Statement::new("select name from customers where city = $1").bind(city).run()?;
    Ok(found.decode()?.into_iter().map(|(name,)| name).collect())
}

/// Takes some steps, and reports each.
#[tool(read_only)]
fn work(steps: u32) -> String {
    for step in 1..=steps {
        context::progress(step.into(), Some(steps.into()), None);
    }
    "done".into()
}

#[derive(Deserialize, JsonSchema)]
struct Person {
    name: String,
}

/// Asks the user's name.
#[tool(read_only)]
fn interview() -> Result<String> {
    Ok(match ask::form::<Person>("person", "What is your name?")? {
        ask::Elicited::Accepted(person) => format!("Welcome, {}.", person.name),
        _ => "Welcome, stranger.".into(),
    })
}

/// Shows what a bug looks like.
#[tool]
fn crash() -> String {
    light_the_fuse()
}

#[inline(never)]
fn light_the_fuse() -> String {
    panic!("the fuse was lit")
}

/// Gives the first line of each text file in the workspace.
#[tool(read_only)]
fn first_lines() -> Result<std::collections::BTreeMap<String, String>> {
    let folder = context::workspace()?;
    let files = mortise_sdk::fs::read_dir(&folder)?.into_iter().filter(|entry| entry.name.ends_with(".txt"));
    let first_line = |name: String| {
        let text = String::from_utf8(mortise_sdk::fs::read(folder.join(&name))?)?;
        Ok((name, text.lines().next().unwrap_or_default().to_owned()))
    };
    files.map(|entry| first_line(entry.name)).collect()
}

/// Asks for a review.
#[prompt]
fn review(topic: String) -> String {
    format!("Review {topic}.")
}

/// A note, by its id.
#[resource(uri = "notes://{id}")]
fn note(id: String) -> String {
    format!("Note {id}")
}

/// The view of `greet`.
#[resource(uri = "ui://tour/card.html", ui = json!({ "csp": { "resourceDomains": ["https://fonts.example.com"] } }))]
fn card() -> &'static str {
    "<p>A greeting.</p>"
}

plugin! {
    tools: [greet, download, count_visit, forget, swap_note, customers_in, first_lines, work, interview, crash],
    prompts: [review],
    resources: [note, card],
    permissions: Permissions::default().http("https://api.example.com"),
    optional_permissions: Permissions::default().read_sql().read_workspace(),
}
