//! `mcp`: log in to an MCP server, and out again.

use std::io::{IsTerminal, stdin};
use std::process::{Command, Stdio};

use anyhow::Result;
use windlass::tools::McpLoginError;

use crate::args::{Mcp, McpServer};
use crate::display::warn;
use crate::exit::{misuse, print};

pub(crate) async fn mcp(action: &Mcp) -> Result<()> {
    let (Mcp::Login(server) | Mcp::Logout(server)) = action;
    let McpServer { name, place, mcp_config } = server;
    let mut flags = windlass::host::Options::default();
    flags.mcp_config.clone_from(mcp_config);
    let settings = place.settings(&flags)?;
    settings.warnings().iter().for_each(warn);
    let servers = settings.mcp_servers()?;
    if let Mcp::Logout(_) = action {
        match servers.logout(name).map_err(sorted)? {
            true => warn(format_args!("the tokens for `{name}` are deleted")),
            false => warn(format_args!("there was no login for `{name}`")),
        }
        return Ok(());
    }
    let login = servers.login(name).await.map_err(sorted)?;
    warn(format_args!(
        "log in to `{name}` on this page. If your browser is on another machine, paste here the \
         address at which it ends up."
    ));
    print(login.url())?;
    open_browser(login.url());
    login.finish(pasted()).await?;
    warn(format_args!("logged in to `{name}`"));
    Ok(())
}

fn sorted(error: McpLoginError) -> anyhow::Error {
    if matches!(error, McpLoginError::Config(_)) { misuse(error) } else { error.into() }
}

/// If none opens, the user has the printed address.
fn open_browser(url: &str) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let chosen = std::env::var("BROWSER").ok().filter(|line| !line.trim().is_empty());
    let line = chosen.or(stdin().is_terminal().then(|| usual.into())).unwrap_or_default();
    let mut words = line.split_whitespace();
    if let Some(program) = words.next() {
        let mut browser = Command::new(program);
        browser.args(words).arg(url).stdin(Stdio::null());
        let _ = browser.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}

/// The first line of stdin that is not blank. If there is none, this never ends.
async fn pasted() -> String {
    let read = || stdin().lines().map_while(Result::ok).find(|line| !line.trim().is_empty());
    match tokio::task::spawn_blocking(read).await {
        Ok(Some(line)) => line,
        _ => std::future::pending().await,
    }
}
