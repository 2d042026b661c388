//! Every tool takes the steps in its argument `steps`, such as `[["get", "k"], ["send", "GET", URL]]`, and gives
//! `{"results": [...]}`. It is on the WIT alone, because the host compiles it anew for each manifest.
#![allow(unsafe_code, reason = "the generated bindings")]

use exports::mortise::plugin::{manifest, tools};
use mortise::plugin::types::{Failure, Reply};
use mortise::plugin::{context, files, http, kv, platform, process, sql};
use serde_json::{Value, json};

wit_bindgen::generate!({ path: "../../../wit", world: "tool-plugin" });
export!(Plugin);

struct Plugin;

impl manifest::Guest for Plugin {
    fn describe() -> String {
        "{}".into()
    }
}

impl tools::Guest for Plugin {
    fn call(_name: String, arguments: String) -> Result<Reply, Failure> {
        let (arguments, mut results) = (parse(&arguments), Vec::new());
        for step in arguments["steps"].as_array().into_iter().flatten() {
            let words = Vec::from_iter(step.as_array().into_iter().flatten().filter_map(Value::as_str));
            match words[..] {
                ["arguments"] => results.push(arguments.clone()),
                ["answer_with_is_error"] => {
                    return Ok(Reply::Content(r#"{"content":[{"type":"text","text":"No."}],"isError":true}"#.into()));
                }
                ["fail", code] => return Err(failure(code, &Value::from(results).to_string())),
                ["log", message] => context::log(context::Level::Info, message),
                ["debug_results"] => context::log(context::Level::Debug, &Value::from(&results[..]).to_string()),
                _ => results.push(take(&words)?),
            }
        }
        Ok(Reply::Value(json!({ "results": results }).to_string()))
    }
}

fn take(step: &[&str]) -> Result<Value, Failure> {
    Ok(match *step {
        ["get", key] => kv::get(key)?.map(text).into(),
        ["set", key, value] => kv::set(key, value.as_bytes()).map(Value::from)?,
        ["keys", prefix] => kv::keys(prefix)?.into(),
        ["count_visit"] => count_visit()?.into(),
        ["get_long_keys"] => get_long_keys(),
        ["send", method, url] => send(method, url, &[], String::new())?,
        ["send", method, url, name, value] => send(method, url, &[(name.into(), value.into())], String::new())?,
        ["send_settings", url] => send("POST", url, &[], context::settings()?)?,
        ["settings"] => parse(&context::settings()?),
        ["read", path] => files::read_files(&[path.into()], 1000).remove(0).ok().map(text).into(),
        ["user"] => parse(&context::user()?),
        ["workspace"] => context::workspace()?.into(),
        ["fetch", dataset] => parse(&platform::fetch(dataset, "{}", None)?),
        ["sql", statement, options] => parse(&sql::run(statement, "[]", options)?),

        ["command", ref words @ ..] => {
            let command = Vec::from_iter(words.iter().map(|word| (*word).to_owned()));
            process::start(&command, None)?.wait()?.stdout.trim().into()
        }
        ["crash"] => panic!(),
        _ => return Err(failure("unknown_step", &step.join(" "))),
    })
}

/// As the tutorials have it: a read and then a write, with no thought of other calls.
fn count_visit() -> Result<u64, Failure> {
    let visits = kv::get("visits")?.and_then(|stored| text(stored).parse().ok()).unwrap_or(0) + 1;
    kv::set("visits", visits.to_string().as_bytes())?;
    Ok(visits)
}

/// Reads up to 20,000 distinct keys of 1 KiB. Gives how many it could, and the code that stopped it.
fn get_long_keys() -> Value {
    let refusal = (0..20_000).find_map(|n| Some((n, kv::get(&format!("{n:01024}")).err()?.code)));
    refusal.map_or(Value::Null, |(count, code)| json!([count, code]))
}

/// Gives the reply's body and then its `x-echo` header, if it has one.
fn send(method: &str, url: &str, headers: &[(String, String)], body: String) -> Result<Value, Failure> {
    let request = http::Request { method: method.into(), url: url.into(), headers: headers.into(), body: body.into() };
    let reply = http::send(&request)?;
    if reply.status == 401 {
        return Err(failure("reconnect", "The service refused the token."));
    }
    let echo = reply.headers.into_iter().find(|(name, _)| name == "x-echo");
    Ok((text(reply.body) + &echo.unwrap_or_default().1).into())
}

fn failure(code: &str, message: &str) -> Failure {
    Failure { code: code.into(), message: message.into(), details: None }
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_default()
}
