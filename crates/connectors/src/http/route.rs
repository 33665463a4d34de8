//! A request that can only arrive at the addresses that were checked.

use std::net::SocketAddr;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::header::{ACCEPT, HOST};
use reqwest::{Proxy, RequestBuilder, redirect};
use url::{Position, Url};
use windlass_core::ErrorCode;
use windlass_net::{HostRule, is_public, with_causes};
use windlass_runtime::ToolError;

/// The hosts that may be fetched from.
#[derive(Clone, Debug, Default)]
pub(super) struct Reach {
    /// These may be at any address.
    pub(super) trusted: Vec<HostRule>,
    /// The only others, if not all of the open internet.
    pub(super) only: Option<Vec<HostRule>>,
}

impl Reach {
    /// All the hosts in words, unless there is no such limit.
    pub(super) fn named(&self) -> Option<String> {
        let rules = self.only.as_ref()?.iter().chain(&self.trusted);
        Some(rules.map(HostRule::to_string).collect::<Vec<_>>().join(", "))
    }
}

pub(super) async fn request(url: &Url, reach: &Reach) -> Result<RequestBuilder, ToolError> {
    let ("http" | "https", Some(host), Some(port)) =
        (url.scheme(), url.host_str(), url.port_or_known_default())
    else {
        let message = format!("{url} is not an http or https URL.");
        return Err(ToolError::new(ErrorCode::InvalidArguments, message));
    };
    let is_trusted = reach.trusted.iter().any(|rule| rule.allows(host, port));
    let rules = || reach.only.iter().flatten().filter(|rule| rule.allows_port(port));
    let is_named = is_trusted || rules().any(|rule| rule.allows(host, port));
    // This comes before the lookup, which would itself send the name out.
    if let Some(hosts) = reach.named().filter(|_| !is_named) {
        let message = format!(
            "{host}:{port} is not among the allowed hosts ({hosts}). The user can allow it with \
             --allow-domain {host}."
        );
        return Err(ToolError::new(ErrorCode::Denied, message));
    }
    let proxy = Matcher::from_env().intercept(&format!("{}://{host}/", url.scheme()).parse()?);
    let way_in = format!("The user can allow it with --allow-host {host}:{port}.");

    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
    let addresses: Vec<SocketAddr> = match found {
        Ok(found) => found.collect(),
        Err(_) if proxy.is_some() && is_named => Vec::new(),
        Err(_) if proxy.is_some() => {
            let message = format!("{host} has no address that can be checked from here. {way_in}");
            return Err(ToolError::new(ErrorCode::Denied, message));
        }
        Err(error) => {
            let message = format!("Cannot find {host}: {error}. Check the URL.");
            return Err(ToolError::new(ErrorCode::ToolFailed, message));
        }
    };
    let ips = || addresses.iter().map(SocketAddr::ip);
    let is_open = |ip| is_trusted || is_public(ip) || rules().any(|rule| rule.allows_address(ip));
    if let Some(inner) = ips().find(|ip| !is_open(*ip)) {
        let message = format!("{host} is at {inner}, a private or local address. {way_in}");
        return Err(ToolError::new(ErrorCode::Denied, message));
    }

    // A proxy's loopback is not the user's.
    let proxy = proxy.filter(|_| !ips().any(|ip| ip.is_loopback()));
    bound(url, &addresses, proxy, is_named).await
}

async fn bound(
    url: &Url,
    addresses: &[SocketAddr],
    proxy: Option<Intercept>,
    is_named: bool,
) -> Result<RequestBuilder, ToolError> {
    let mut client = windlass_net::client()
        .redirect(redirect::Policy::none())
        .no_proxy()
        .resolve_to_addrs(url.host_str().unwrap_or_default(), addresses);
    let mut target = url.clone();
    let mut needs_roots = url.scheme() == "https";
    if let Some(proxy) = proxy {
        let mut via = Proxy::all(proxy.uri().to_string()).map_err(|error| failed(url, error))?;
        if let Some(login) = proxy.basic_auth() {
            via = via.custom_http_auth(login.clone());
        }
        client = client.proxy(via);
        needs_roots |= proxy.uri().scheme_str() == Some("https");
        // A proxy looks the name up again, and may get another answer. With TLS the certificate
        // exposes that. Without, the proxy is given the address instead of the name.
        let checked = addresses.iter().min_by_key(|address| address.is_ipv6());
        if let Some(checked) = checked.filter(|_| url.scheme() == "http" && !is_named) {
            let _ = target.set_ip_host(checked.ip());
        }
    }
    if !needs_roots {
        client = client.tls_certs_only([]);
    }
    let mut request = windlass_net::build(client).await?.get(target.clone());
    if target != *url {
        request = request.header(HOST, &url[Position::BeforeHost..Position::AfterPort]);
    }
    Ok(request.header(ACCEPT, "text/markdown, text/html, application/json, */*;q=0.8"))
}

pub(super) fn failed(url: &Url, error: reqwest::Error) -> ToolError {
    let why = with_causes(&error.without_url());
    ToolError::new(ErrorCode::ToolFailed, format!("Could not fetch {url}: {why}."))
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;

    /// What `listener` hears of a request for a name that only the given address stands behind.
    async fn heard(
        listener: &TcpListener,
        address: SocketAddr,
        proxy: Option<Intercept>,
    ) -> String {
        let url = format!("http://site.invalid:{}/page", address.port()).parse().unwrap();
        tokio::spawn(bound(&url, &[address], proxy, false).await.unwrap().send());
        let mut head = Vec::new();
        let (mut socket, _) = listener.accept().await.unwrap();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(socket.read_u8().await.unwrap());
        }
        String::from_utf8(head).unwrap()
    }

    #[tokio::test]
    async fn the_checked_address_is_used_and_the_name_is_not_looked_up_again() {
        let site = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = site.local_addr().unwrap();
        assert!(heard(&site, address, None).await.starts_with("GET /page "));

        let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let matcher =
            Matcher::builder().all(format!("http://me:pw@{}", proxy.local_addr().unwrap()));
        let via = matcher.build().intercept(&"http://site.invalid/".parse().unwrap());
        let head = heard(&proxy, address, via).await;
        assert!(head.starts_with(&format!("GET http://{address}/page ")), "{head}");
        assert!(
            head.contains("host: site.invalid:") && head.contains("proxy-authorization: Basic")
        );
    }
}
