//! Fills in and sends a form as a browser would, with whatever hidden inputs the page gave it.

use super::*;

pub struct Form {
    pub page: String,
    action: String,
    /// Each `input` element's attributes.
    inputs: Vec<String>,
}

impl Form {
    /// The form at this address whose action holds `/connect/`.
    pub async fn open(console: &Console, path: &str) -> Self {
        Self::on(console.page(path).await)
    }

    fn on(page: String) -> Self {
        let mut forms = page.split("<form").skip(1).map(|rest| rest.split_once("</form>").unwrap().0);
        let form = forms.find(|form| attribute(form, "action").is_some_and(|action| action.contains("/connect/")));
        let form = form.unwrap_or_else(|| panic!("no form in {page}"));
        let inputs = form.split("<input").skip(1).map(|rest| format!("{} ", rest.split_once('>').unwrap().0)).collect();
        Self { action: attribute(form, "action").unwrap(), inputs, page }
    }

    pub fn input(&self, name: &str) -> Option<&String> {
        self.inputs.iter().find(|input| attribute(input, "name").as_deref() == Some(name))
    }

    /// Sends it with these changes. A checkbox is ticked by `on` and cleared by an empty text, and `untried` is the
    /// button. Gives the form that comes back with a refusal.
    async fn send(&self, console: &Console, changes: &[(&str, &str)]) -> Result<(), Self> {
        let mut pairs = Vec::from_iter(
            changes.iter().any(|(name, _)| *name == "untried").then(|| ("untried".into(), String::new())),
        );
        for (name, _) in changes.iter().filter(|(name, _)| *name != "untried") {
            assert!(self.input(name).is_some(), "no input {name} in {}", self.page);
        }
        for input in &self.inputs {
            let (name, value) = (attribute(input, "name").unwrap(), attribute(input, "value"));
            let typed = changes.iter().find(|(changed, _)| *changed == name).map(|(_, text)| (*text).to_owned());
            if !input.contains(r#"type="checkbox""#) {
                pairs.push((name, typed.or(value).unwrap_or_default()));
            } else if typed.map_or(input.contains(" checked "), |typed| typed == "on") {
                pairs.push((name, value.unwrap_or_else(|| "on".into())));
            }
        }
        let pairs = Vec::from_iter(pairs.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let response = console.submit(&self.action, &pairs).await;
        let next = console.get(response.headers()["location"].to_str().unwrap()).send().await.unwrap();
        let (is_refused, page) = (next.status() == 422, next.text().await.unwrap());
        assert!(is_refused || page.contains("Stored the connection"), "{}", words(&page));
        if is_refused { Err(Self::on(page)) } else { Ok(()) }
    }

    pub async fn saved(&self, console: &Console, changes: &[(&str, &str)]) {
        self.send(console, changes).await.unwrap_or_else(|refused| panic!("{}", words(&refused.page)));
    }

    pub async fn refused(&self, console: &Console, changes: &[(&str, &str)]) -> Self {
        self.send(console, changes).await.err().unwrap_or_else(|| panic!("it was stored, with {changes:?}"))
    }
}

/// Where the first Replace link on the page of the tenant `default` leads.
pub async fn replace_link(console: &Console) -> String {
    let page = console.page("/tenants/default").await;
    attribute(page.split_once(">Replace<").unwrap().0.rsplit_once("<a").unwrap().1, "href").unwrap()
}

fn attribute(element: &str, name: &str) -> Option<String> {
    Some(element.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0.replace("&amp;", "&"))
}
