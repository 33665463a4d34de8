//! Who is let in: a client on this machine that has the token, and is not another site's page.

use std::io;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use crate::problem::Problem;

/// What a client must send as `Authorization: Bearer TOKEN`.
pub struct Token(String);

impl Token {
    /// The operator's own, unless a header can't carry it.
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim();
        (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic()))
            .then(|| Self(text.into()))
    }

    /// 256 bits from the system.
    pub fn random() -> io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|why| io::Error::other(why.to_string()))?;
        Ok(Self(blake3::Hash::from_bytes(bytes).to_string()))
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Digests are compared in constant time.
    pub(crate) fn digest(&self) -> blake3::Hash {
        blake3::hash(self.0.as_bytes())
    }
}

pub(crate) async fn guard(
    State(token): State<blake3::Hash>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    admit(request.headers(), token)?;
    Ok(next.run(request).await)
}

fn admit(headers: &HeaderMap, token: blake3::Hash) -> Result<(), Problem> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    // A page that has pointed its own name at this machine still sends that name.
    let Some(host) = text(HOST).filter(|host| is_loopback(host)) else {
        let why = "the Host header must be 127.0.0.1 or localhost";
        return Err(Problem::new(StatusCode::FORBIDDEN, "wrong_host", why));
    };
    if text(ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
        let why = "the pages of other origins may not use this server";
        return Err(Problem::new(StatusCode::FORBIDDEN, "wrong_origin", why));
    }
    let credentials = text(AUTHORIZATION).and_then(|value| value.split_once(' '));
    let given = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    if given.is_none_or(|(_, given)| blake3::hash(given.trim().as_bytes()) != token) {
        let why = "send the server's token as `Authorization: Bearer TOKEN`";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", why));
    }
    Ok(())
}

/// Any port will do, since a tunnel may lead here from another.
fn is_loopback(host: &str) -> bool {
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = with_port.map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|own| own.eq_ignore_ascii_case(name))
}
