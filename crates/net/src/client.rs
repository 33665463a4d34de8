//! The cryptography behind TLS, and HTTP clients that use it.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use reqwest::{Client, ClientBuilder, Url, redirect};
use rustls::crypto::{CryptoProvider, ring};

/// The process's TLS provider, which drivers and exporters expect to find installed. It is ring,
/// unless the program has chosen another.
#[allow(deprecated, reason = "ring builds with a C compiler alone")]
pub fn tls_provider() -> Arc<CryptoProvider> {
    let _ = ring::default_provider().install_default();
    CryptoProvider::get_default().cloned().unwrap_or_else(|| ring::default_provider().into())
}

/// A client that names itself, trusts the system's certificates and follows the proxy variables.
pub fn client() -> ClientBuilder {
    tls_provider();
    Client::builder().user_agent(concat!("windlass/", env!("CARGO_PKG_VERSION")))
}

/// A client for the one server at `url`.
///
/// It follows no redirect, which would carry a key to wherever that points. It reaches this
/// machine without a proxy, and plain HTTP without reading any certificate.
pub fn client_for(url: &Url) -> ClientBuilder {
    let mut client = client().redirect(redirect::Policy::none());
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" { client.tls_certs_only([]) } else { client }
}

/// Builds `client` off the async threads, since that may read the system's certificates.
pub async fn build(client: ClientBuilder) -> io::Result<Client> {
    let built = tokio::task::spawn_blocking(|| client.build()).await?;
    built.map_err(|error| io::Error::other(with_causes(&error)))
}

/// An error together with its causes, which clients and drivers leave out of their own message.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut told = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !told.contains(&cause) {
            told = format!("{told}: {cause}");
        }
    }
    told
}
