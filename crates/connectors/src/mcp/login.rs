//! Logging in to a server with OAuth: the browser goes to its page, and comes back to a port here.

use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, AuthorizationManager, OAuthClientConfig,
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use url::Url;
use windlass_core::text;
use windlass_net::with_causes;

use super::config::{McpConfig, Server};
use super::tokens::TokenFile;

const PATIENCE: Duration = Duration::from_secs(10 * 60);
const REQUEST_BYTES: u64 = 64 << 10;

/// A login or logout that failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum McpLoginError {
    /// The config has no such server, or not one that can be logged in to.
    #[error("{0}")]
    Config(String),
    /// The server, the user or the disk refused.
    #[error("the login failed: {0}")]
    Failed(String),
}

fn failed(error: impl std::error::Error + 'static) -> McpLoginError {
    McpLoginError::Failed(text::printable(&text::one_line(&with_causes(&error), 800)))
}

/// A login that waits for the user to open its [`url`](Self::url) in a browser.
pub struct McpLogin {
    manager: AuthorizationManager,
    url: String,
    /// What the browser must bring back, so that no other page can finish or spoil the login.
    state: Option<String>,
    listener: TcpListener,
}

impl McpConfig {
    /// Starts to log in to the server `name`. It needs [`logins_in`](Self::logins_in).
    pub async fn login(&self, name: &str) -> Result<McpLogin, McpLoginError> {
        let (Server { oauth, .. }, url, mut file) = self.remote(name)?;
        let listener =
            TcpListener::bind(("127.0.0.1", oauth.callback_port)).await.map_err(failed)?;
        let back = format!("http://{}/callback", listener.local_addr().map_err(failed)?);
        let mut manager = manager(&url).await.map_err(failed)?;
        manager.set_metadata(manager.resolve_metadata().await.map_err(failed)?.metadata);
        let scopes = oauth.scopes.unwrap_or_else(|| manager.select_scopes(None, &[]));
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let client = match oauth.client_id {
            Some(id) => client(id, oauth.client_secret, &back),
            None => manager.register_client("Windlass", &back, &scopes).await.map_err(|error| {
                let advice = "If the server has OAuth, register a client with it and put the id \
                              in `oauth.clientId`";
                McpLoginError::Failed(format!(
                    "{}. {advice}",
                    text::one_line(&error.to_string(), 800)
                ))
            })?,
        };
        file.client_secret.clone_from(&client.client_secret);
        manager.set_credential_store(file);
        manager.configure_client(client).map_err(failed)?;
        let url = manager.get_authorization_url(&scopes).await.map_err(failed)?;
        // The browser would open any other kind of address too, in whatever program handles it.
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return Err(McpLoginError::Failed("the server's login page is not a web page".into()));
        }
        Ok(McpLogin { manager, state: parameter(&url, "state"), url, listener })
    }

    /// Deletes the tokens for the server `name`, and says whether there were any.
    pub fn logout(&self, name: &str) -> Result<bool, McpLoginError> {
        self.remote(name)?.2.remove().map_err(failed)
    }

    fn remote(&self, name: &str) -> Result<(Server, Url, TokenFile), McpLoginError> {
        let Some(server) = self.servers.get(name) else {
            let known = self.names().collect::<Vec<_>>().join(", ");
            let known = if known.is_empty() { "none" } else { &known };
            let why = format!("no MCP server is named `{name}`. The config has: {known}");
            return Err(McpLoginError::Config(why));
        };
        let wrong = |why: String| McpLoginError::Config(format!("MCP server `{name}`: {why}"));
        let server = server.expand(&mut Vec::new()).map_err(wrong)?;
        let url = server.parsed_url().map_err(wrong)?;
        let url = url.ok_or_else(|| wrong("only a server with a `url` has a login".into()))?;
        let dir = self.logins.as_ref().ok_or_else(|| wrong("no place for logins is set".into()))?;
        let file = TokenFile::new(dir, &url);
        Ok((server, url, file))
    }
}

impl McpLogin {
    /// The page on which the user logs in.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Waits up to ten minutes for the browser to come back, and saves the tokens.
    ///
    /// A browser on another machine cannot reach this one. The user can then copy the address at
    /// which it ends up, for `pasted` to give.
    pub async fn finish(self, pasted: impl Future<Output = String>) -> Result<(), McpLoginError> {
        let waiting = async {
            tokio::select! {
                came = self.browser() => came.map(|(address, socket)| (address, Some(socket))),
                address = pasted => Ok((address, None)),
            }
        };
        let late = |_| McpLoginError::Failed("the browser did not come back in ten minutes".into());
        let (address, browser) = timeout(PATIENCE, waiting).await.map_err(late)?.map_err(failed)?;
        let outcome = self.exchange(address.trim()).await.map_err(failed);
        if let Some(socket) = browser {
            let words = match &outcome {
                Ok(()) => "Windlass is logged in. You can close this page.".into(),
                Err(error) => format!("Windlass: {error}"),
            };
            answer(socket, "200 OK", &words).await;
        }
        outcome
    }

    /// The address at which the browser comes back. It may open other connections as well.
    async fn browser(&self) -> std::io::Result<(String, TcpStream)> {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                visit = self.listener.accept() => visits.push(requested(visit?.0)),
                Some((address, socket)) = visits.next() => {
                    if parameter(&address, "state") == self.state {
                        return Ok((address, socket));
                    }
                    answer(socket, "404 Not Found", "This is not the login that Windlass awaits.").await;
                }
            }
        }
    }

    async fn exchange(&self, address: &str) -> Result<(), AuthError> {
        if let Some(error) = parameter(address, "error") {
            let more = parameter(address, "error_description").unwrap_or_default();
            return Err(AuthError::AuthorizationFailed(format!("{error} {more}")));
        }
        let back = AuthorizationCallback::from_redirect_url(address)?;
        let (code, state, issuer) = (&back.code, &back.csrf_token, back.issuer.as_deref());
        self.manager.exchange_code_for_token_with_issuer(code, state, issuer).await.map(drop)
    }
}

/// What adds the saved token to each request to `url`, and refreshes it. `None` without a login.
pub(super) async fn restore(
    url: &Url,
    file: &TokenFile,
) -> Result<Option<AuthorizationManager>, AuthError> {
    let mut manager = manager(url).await?;
    manager.set_credential_store(file.clone());
    if !manager.initialize_from_store().await? {
        return Ok(None);
    }
    let (id, _) = manager.get_credentials().await?;
    manager.configure_client(client(id, file.client_secret.clone(), url.as_str()))?;
    Ok(Some(manager))
}

async fn manager(url: &Url) -> Result<AuthorizationManager, AuthError> {
    windlass_net::tls_provider();
    // A company's server and its login often lie inside its own network.
    AuthorizationManager::new_allowing_private_addresses(url.clone()).await
}

fn client(id: String, secret: Option<String>, back: &str) -> OAuthClientConfig {
    secret.into_iter().fold(OAuthClientConfig::new(id, back), OAuthClientConfig::with_client_secret)
}

fn parameter(address: &str, name: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}

/// Reads a request's head, and gives the address that it asks for.
async fn requested(mut socket: TcpStream) -> (String, TcpStream) {
    let mut lines = BufReader::new((&mut socket).take(REQUEST_BYTES)).lines();
    let first = lines.next_line().await.ok().flatten().unwrap_or_default();
    while lines.next_line().await.is_ok_and(|line| line.is_some_and(|line| !line.is_empty())) {}
    (format!("http://127.0.0.1{}", first.split(' ').nth(1).unwrap_or_default()), socket)
}

async fn answer(mut socket: TcpStream, status: &str, words: &str) {
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8");
    let page =
        format!("{head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{words}", words.len());
    let _ = socket.write_all(page.as_bytes()).await;
}
