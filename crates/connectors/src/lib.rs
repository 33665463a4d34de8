//! Tools that reach beyond the workspace: databases, the web and MCP servers.
//!
//! Each sits behind a cargo feature, and all are on by default.
//!
//! | Feature | Type | Gives |
//! |---|---|---|
//! | `sql` | `Sql` | `query_sql`, over SQLite, PostgreSQL, MySQL, MariaDB, workbooks, CSV, TSV and JSON Lines |
//! | `http` | `HttpGet` | `http_get` |
//! | `mcp` | `McpConfig` | the tools of Model Context Protocol servers |

#[cfg(feature = "http")]
mod http;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(feature = "sql")]
mod sql;

#[cfg(feature = "http")]
pub use http::HttpGet;
#[cfg(feature = "mcp")]
pub use mcp::{McpConfig, McpConfigError, McpLogin, McpLoginError, McpServers};
#[cfg(feature = "sql")]
pub use sql::{Sql, SqlError};
#[cfg(feature = "http")]
pub use windlass_net::{HostRule, HostRuleError};
