//! Every end-to-end test, in one binary so that it links once.
mod code;
mod connections;
mod console;
mod host;

mod ads;
mod install;
mod languages;
mod manual;
mod mcp;
mod openapi;
mod production;
mod scripted;
mod sign_in;
mod sql;
mod upstream;
mod users;
mod views;
