//! The HTTP proxy through which commands reach the hosts that are allowed, and no others.

use std::convert::Infallible;
use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONNECTION, HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::time::timeout;
use tower_service::Service;

use super::network::{Network, PROXY_PORT, accept_all, is_local};
use crate::environment::Environment;
use crate::incidents::Weight;
use crate::lock;

const CONNECT_TIME: Duration = Duration::from_secs(30);
/// Behind the user's proxy, this machine may have no name server that answers.
const OPTIONAL_LOOKUP_TIME: Duration = Duration::from_secs(2);
const LOOPBACK: &str = "localhost,127.0.0.1,::1,0.0.0.0";

type Failure = Box<dyn Error + Send + Sync>;
type Body = Either<Incoming, Full<Bytes>>;

/// Points commands at our proxy, or leaves them the user's. Neither is for the loopback.
pub(super) fn set_variables(environment: &mut Environment, ours: bool) {
    let both_cases = |name: &str| [name.into(), name.to_uppercase().into()];
    let proxies = ["http_proxy", "https_proxy", "all_proxy"].map(both_cases);
    let mut direct = std::ffi::OsString::from(LOOPBACK);
    if ours {
        let url = format!("http://127.0.0.1:{PROXY_PORT}");
        environment.extend(proxies.into_iter().flatten().map(|name| (name, url.clone().into())));
        // Other tools' own settings, such as npm_config_proxy, would lead nowhere.
        environment.retain(|name, _| {
            let name = name.to_string_lossy().to_lowercase();
            let is_setting = ["npm_config_", "yarn_", "pip_", "cargo_http"]
                .iter()
                .any(|it| name.starts_with(it));
            !(is_setting && name.ends_with("proxy"))
        });
    } else if !proxies.iter().flatten().any(|name| environment.contains_key(name)) {
        return;
    } else if let Some(more) = both_cases("no_proxy").iter().find_map(|it| environment.get(it)) {
        if more == "*" {
            return;
        }
        direct.extend([",".as_ref(), more.as_os_str()]);
    }
    environment.extend(both_cases("no_proxy").map(|name| (name, direct.clone())));
}

pub(super) async fn serve(listener: TcpListener, network: Arc<Network>) {
    let proxy = Arc::new(Proxy { network, users: Matcher::from_env() });
    accept_all(listener, |stream| proxy.clone().converse(stream)).await;
}

struct Proxy {
    network: Arc<Network>,
    /// The user's own proxy.
    users: Matcher,
}

/// Why a request goes no further: the status and the text of the response.
struct Refusal(StatusCode, String);

/// A connection on which a request can go on.
struct Upstream {
    stream: TcpStream,
    /// Set if it leads to the user's proxy, which takes whole URLs.
    proxy: Option<Intercept>,
}

impl Proxy {
    async fn converse(self: Arc<Self>, stream: TcpStream) {
        let tunnel: Mutex<Option<(OnUpgrade, TcpStream)>> = Mutex::default();
        let service = hyper::service::service_fn(|mut request: Request<Incoming>| {
            let (proxy, tunnel) = (&self, &tunnel);
            async move {
                let response = match proxy.open(request.method(), request.uri()).await {
                    Ok(upstream) if request.method() == Method::CONNECT => {
                        *lock(tunnel) = Some((hyper::upgrade::on(&mut request), upstream.stream));
                        Ok(Response::new(Body::Right(Full::default())))
                    }
                    Ok(upstream) => pass_on(request, upstream)
                        .await
                        .map_err(|why| Refusal(StatusCode::BAD_GATEWAY, why.to_string())),
                    Err(refusal) => Err(refusal),
                };
                Ok::<_, Infallible>(response.unwrap_or_else(|Refusal(status, text)| {
                    let mut response = Response::new(Body::Right((text + "\n").into()));
                    *response.status_mut() = status;
                    response
                }))
            }
        });
        let mut server = hyper::server::conn::http1::Builder::new();
        server.preserve_header_case(true).half_close(true);
        let _ = server.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
        let Some((upgrade, mut outside)) = lock(&tunnel).take() else { return };
        if let Ok(inside) = upgrade.await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(inside), &mut outside).await;
        }
    }

    async fn open(&self, method: &Method, uri: &Uri) -> Result<Upstream, Refusal> {
        let is_tunnel = method == Method::CONNECT;
        let Some(name) = uri.host().filter(|_| is_tunnel || uri.scheme_str() == Some("http"))
        else {
            let text = "This is the sandbox's proxy: send CONNECT, or a whole http:// URL.";
            return Err(Refusal(StatusCode::BAD_REQUEST, text.into()));
        };
        let (name, port) =
            (name.to_lowercase(), uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 }));
        let host = name.trim_matches(['[', ']']);
        let target = format!("{name}:{port}");
        let refuse = |status, text: String| {
            self.network.incidents.record(Weight::Explained, text.clone());
            Refusal(status, text)
        };
        let local: Vec<IpAddr> = match host.parse() {
            Ok(ip) if is_local(ip) => vec![ip],
            _ if host == "localhost" => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            _ => vec![],
        };
        if !local.is_empty() {
            return self.open_inside(&local, port).await;
        }

        if !self.network.access.lists(host, port) {
            self.network.request_host(&target).await.map_err(|remedy| {
                refuse(StatusCode::FORBIDDEN, format!("The sandbox blocked {target}. {remedy}"))
            })?;
        }
        let unreachable = |why: Failure| {
            let why = windlass_net::with_causes(&*why);
            refuse(
                StatusCode::BAD_GATEWAY,
                format!("{target} is allowed, but was not reached: {why}."),
            )
        };
        let url = format!("{}://{target}/", if is_tunnel { "https" } else { "http" });
        let url: Uri = url.parse().map_err(|why| unreachable(Box::new(why)))?;
        let proxy = self.users.intercept(&url);
        let time = if proxy.is_some() { OPTIONAL_LOOKUP_TIME } else { CONNECT_TIME };
        let addresses: Vec<_> = match within(time, lookup_host((host, port))).await {
            Ok(addresses) => addresses.collect(),
            Err(_) if proxy.is_some() => vec![],
            Err(why) => return Err(unreachable(why)),
        };
        let addresses = match host.parse::<IpAddr>() {
            Ok(_) => addresses,
            Err(_) => self
                .vet(&target, addresses)
                .await
                .map_err(|text| refuse(StatusCode::FORBIDDEN, text))?,
        };
        let upstream = match proxy {
            Some(proxy) => within(CONNECT_TIME, through(proxy, url, is_tunnel)).await,
            // These are the addresses that were checked; the name is not resolved again.
            None => connect_any(&addresses).await.map(|stream| Upstream { stream, proxy: None }),
        };
        upstream.map_err(unreachable)
    }

    /// Whoever controls a name can point it at this machine or its network, so a private address
    /// must be allowed as well.
    async fn vet(
        &self,
        target: &str,
        mut addresses: Vec<SocketAddr>,
    ) -> Result<Vec<SocketAddr>, String> {
        let access = &self.network.access;
        let Some(&first) = addresses.first() else { return Ok(addresses) };
        addresses.retain(|it| access.lists_address(*it));
        if !addresses.is_empty() {
            return Ok(addresses);
        }
        let reason = format!("a command wants {target}, which resolves to this private address");
        match access.request(&first.to_string(), &reason).await {
            Ok(()) => Ok(vec![first]),
            Err(remedy) => Err(format!(
                "The sandbox blocked {target}, since it resolves to the private address {}. {remedy}",
                first.ip()
            )),
        }
    }

    /// For a client that ignores `no_proxy`: the loopback is the sandbox's, as it is without us.
    async fn open_inside(&self, ips: &[IpAddr], port: u16) -> Result<Upstream, Refusal> {
        for address in
            ips.iter().map(|ip| SocketAddr::new(*ip, port)).filter(|_| port != PROXY_PORT)
        {
            self.network.prepare_local(address).await;
            if let Ok(socket) = self.network.socket(address)
                && let Ok(stream) = socket.connect(address).await
            {
                return Ok(Upstream { stream, proxy: None });
            }
        }
        Err(Refusal(
            StatusCode::BAD_GATEWAY,
            format!("Nothing in the sandbox listens on port {port}."),
        ))
    }
}

async fn within<T, E: Into<Failure>>(
    time: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, Failure> {
    timeout(time, work).await?.map_err(Into::into)
}

/// An address that never answers, as IPv6 often does not, leaves time for the others.
async fn connect_any(addresses: &[SocketAddr]) -> Result<TcpStream, Failure> {
    let mut outcome = Err("it has no address".into());
    for address in addresses {
        outcome = within(CONNECT_TIME / addresses.len() as u32, TcpStream::connect(address)).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

async fn through(proxy: Intercept, url: Uri, is_tunnel: bool) -> Result<Upstream, Failure> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    let at = proxy.uri().clone();
    let (stream, proxy) = match at.scheme_str() {
        Some("http") if is_tunnel => {
            let tunnel = Tunnel::new(at, connector);
            let mut tunnel =
                proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
            (tunnel.call(url).await?, None)
        }
        Some("http") => (connector.call(at).await?, Some(proxy)),
        Some("socks5" | "socks5h") => {
            let login = |socks: SocksV5<_>, (user, password): (&str, &str)| {
                socks.with_auth(user.into(), password.into())
            };
            let mut socks = proxy.raw_auth().into_iter().fold(SocksV5::new(at, connector), login);
            (socks.call(url).await?, None)
        }
        _ => return Err("the user's proxy must be an http:// or socks5:// one".into()),
    };
    Ok(Upstream { stream: stream.into_inner(), proxy })
}

async fn pass_on(
    mut request: Request<Incoming>,
    upstream: Upstream,
) -> Result<Response<Body>, Failure> {
    // A server that has many names goes by this header, so it must be the name that was allowed.
    let authority = request.uri().authority().map_or("", |it| it.as_str());
    let host = HeaderValue::from_str(authority.rsplit('@').next().unwrap_or_default())?;
    let headers = request.headers_mut();
    headers.insert(HOST, host);
    headers.remove("proxy-connection");
    headers.remove(PROXY_AUTHORIZATION);
    headers.insert(CONNECTION, HeaderValue::from_static("close"));
    match &upstream.proxy {
        Some(proxy) => {
            headers.extend(proxy.basic_auth().map(|it| (PROXY_AUTHORIZATION, it.clone())))
        }
        None => {
            *request.uri_mut() =
                request.uri().path_and_query().map_or("/", |it| it.as_str()).parse()?
        }
    }
    let mut client = hyper::client::conn::http1::Builder::new();
    let stream = TokioIo::new(upstream.stream);
    let (mut sender, connection) = client.preserve_header_case(true).handshake(stream).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.map(Body::Left))
}
