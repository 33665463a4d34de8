//! The connectors, each called by a scripted model through a real agent.

#![cfg(all(feature = "sql", feature = "http", feature = "mcp"))]
#![allow(clippy::unwrap_used)]

mod csv;
mod folders;
mod http;
mod kit;
mod mcp;
mod mcp_protocol;
mod mcp_search;
mod servers;
mod sqlite;
mod totals;
mod workbooks;
