//! Each tool reaches for one thing outside the sandbox.

use mortise_sdk::{Error, Result, context, fs, http, kv, process, tool};
use serde_json::{Value, json};
use wasip2::sockets::network::{IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::{instance_network::instance_network, tcp_create_socket::create_tcp_socket};

/// Reads a file.
#[tool]
pub fn read(path: String) -> Result<String> {
    Ok(String::from_utf8(fs::read(path)?)?)
}

/// Writes a file.
#[tool]
pub fn write(path: String, text: String) -> Result<bool> {
    fs::write(path, text)?;
    Ok(true)
}

/// Reads an environment variable.
#[tool]
pub fn env(name: String) -> Value {
    json!({ "value": context::env(&name) })
}

/// Sends GET requests, and gives the last reply.
#[tool]
pub fn fetch(url: String, times: Option<u32>) -> Result<Value> {
    (1..times.unwrap_or(1)).try_for_each(|_| http::Request::get(&url).send().map(drop))?;
    let response = http::Request::get(&url).send()?;
    Ok(json!({ "status": response.status, "body": response.text() }))
}

/// Connects a raw socket to a loopback port.
#[tool]
pub fn socket(port: u16) -> Result<bool> {
    let address = IpSocketAddress::Ipv4(Ipv4SocketAddress { port, address: (127, 0, 0, 1) });
    let connected =
        create_tcp_socket(IpAddressFamily::Ipv4).and_then(|socket| socket.start_connect(&instance_network(), address));
    connected.map(|()| true).map_err(|code| Error::new("socket", code.name()))
}

/// Stores a value.
#[tool]
pub fn remember(key: String, value: String) -> Result<bool> {
    kv::set(&key, value).map(|()| true)
}

/// Reads a stored value.
#[tool]
pub fn recall(key: String) -> Result<Value> {
    Ok(json!({ "value": kv::get(&key)?.map(String::from_utf8).transpose()? }))
}

/// Runs a command.
#[tool]
pub fn run(command: Vec<String>) -> Result<Value> {
    let output = process::start(&command, None)?.wait()?;
    Ok(json!({ "exitCode": output.exit_code, "stdout": output.stdout }))
}
