//! Where a sandbox's own network meets the host's: busy ports, and the host's loopback.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::AddressFamily;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::access::Access;
use super::caches;
use super::namespaces::Entrance;
use super::policy::Policy;
use super::syscalls::Reply;
use crate::background::Task;
use crate::incidents::{Incidents, Weight};
use crate::lock;
use crate::ports::{Listener, Protocol, listeners};

/// Where commands find the proxy. It is above the ports that the kernel hands out.
pub(super) const PROXY_PORT: u16 = 61080;
/// Reading the host's sockets takes milliseconds, and a test may connect thousands of times.
const FRESH_FOR: Duration = Duration::from_millis(250);

pub(super) struct Network {
    pub(super) access: Access,
    pub(super) incidents: Arc<Incidents>,
    policy: Arc<Policy>,
    entrance: Arc<Entrance>,
    caches_opened: Once,
    /// The host's ports that need no consent: those of the run's kept services.
    forwarded: Mutex<Vec<u16>>,
    /// Listeners of ours in the sandbox, each of which leads to the same address on the host.
    relays: tokio::sync::Mutex<HashMap<SocketAddr, Task>>,
    on_host: Mutex<Option<(Instant, Vec<Listener>)>>,
    /// The TCP ports that commands have bound by number.
    bound: Mutex<HashSet<u16>>,
}

impl Network {
    pub(super) fn new(
        policy: Arc<Policy>,
        entrance: Arc<Entrance>,
        incidents: Arc<Incidents>,
    ) -> Self {
        let (access, caches_opened) = (Access::new(policy.domains.clone()), Once::new());
        let (forwarded, relays, on_host, bound) = Default::default();
        Self {
            access,
            incidents,
            policy,
            entrance,
            caches_opened,
            forwarded,
            relays,
            on_host,
            bound,
        }
    }

    /// Asks for a host that was not named. A yes opens the package caches, as naming it would.
    pub(super) async fn request_host(&self, target: &str) -> Result<(), String> {
        let mut reason = String::from("a command wants to connect to this host");
        if !self.policy.closed_caches.is_empty() && !self.caches_opened.is_completed() {
            reason += "; a yes also lets this run write to your package caches";
        }
        self.access.request(target, &reason).await?;
        self.caches_opened.call_once(|| caches::open_late(&self.policy, &self.entrance));
        Ok(())
    }

    pub(super) fn command_starts(&self) {
        self.access.command_starts();
        *lock(&self.on_host) = None;
    }

    pub(super) fn forward(&self, ports: &[u16]) {
        let mut forwarded = lock(&self.forwarded);
        if *forwarded != ports {
            *forwarded = ports.into();
            *lock(&self.on_host) = None;
        }
    }

    /// A port that is busy on the host is busy here.
    pub(super) async fn bind(&self, protocol: Protocol, address: SocketAddr) -> Reply {
        let port = address.port();
        if let Some(held) = listeners("self", protocol).iter().find(|it| it.overlaps(address)) {
            let text = format!(
                "Port {port}/{protocol} is in use on the host, by {}, so it can't be bound here \
                 either. Stopping a process of the host takes `outside_sandbox: true`.",
                held.holder()
            );
            self.incidents.record(Weight::Explained, text);
            return Reply::Fail(Errno::ADDRINUSE);
        }
        if protocol == Protocol::Tcp {
            self.close_relays(|it| it.port() == port).await;
            lock(&self.bound).insert(port);
            *lock(&self.on_host) = None;
        }
        Reply::Proceed
    }

    /// Reports the servers of the sandbox whose port the host has taken since they started.
    pub(super) fn check_servers(&self, saw_every_bind: bool) {
        let bound = lock(&self.bound).clone();
        if saw_every_bind && bound.is_empty() {
            return;
        }
        let relays = self.relays.try_lock().map(|it| Vec::from_iter(it.keys().copied()));
        let relays = relays.unwrap_or_default();
        let mut own = listeners(self.entrance.keeper, Protocol::Tcp);
        own.retain(|it| it.address.port() != PROXY_PORT && !relays.contains(&it.address));
        own.retain(|it| !saw_every_bind || bound.contains(&it.address.port()));
        for held in listeners("self", Protocol::Tcp) {
            if own.iter().any(|it| held.overlaps(it.address)) {
                let text = format!(
                    "A server in the sandbox listens on port {}, which is in use on the host, by \
                     {}. It answers only in the sandbox, and on the host it would not start.",
                    held.address.port(),
                    held.holder()
                );
                self.incidents.record(Weight::Misleading, text);
            }
        }
    }

    pub(super) async fn connect(&self, address: SocketAddr) {
        if !is_local(address.ip()) {
            let text = format!(
                "The sandbox blocked a direct connection to {address}. A program reaches allowed \
                 hosts through $https_proxy; for one that can't, the user can pass --allow-network."
            );
            self.incidents.record(Weight::Explained, text);
        } else if address.port() != PROXY_PORT {
            self.prepare_local(address).await;
        }
    }

    /// Opens a relay if the host listens at `address` and may be reached, and otherwise closes it.
    pub(super) async fn prepare_local(&self, address: SocketAddr) {
        let port = address.port();
        let Some(held) = self.host_listener(address) else {
            return self.close_relays(|it| *it == address).await;
        };
        let has_relay = self.relays.lock().await.contains_key(&address);
        let own = || listeners(self.entrance.keeper, Protocol::Tcp);
        if !has_relay && own().iter().any(|it| it.overlaps(address)) {
            return;
        }
        let reason = "a command wants to connect to a server on this machine, outside the sandbox";
        if !self.is_open(address)
            && let Err(remedy) = self.access.request(&format!("localhost:{port}"), reason).await
        {
            let text = format!(
                "The sandbox has its own loopback, so this did not reach port {port} of the host, \
                 where {} is listening. To try that server, use `outside_sandbox: true`. {remedy}",
                held.holder()
            );
            self.incidents.record(Weight::Missed, text);
            return self.close_relays(|it| it.port() == port).await;
        }
        let mut relays = self.relays.lock().await;
        if !relays.contains_key(&address)
            && let Ok(listener) = self.listen(address)
            && let Ok(task) = Task::spawn(relay(listener, address))
        {
            relays.insert(address, task);
        }
    }

    fn is_open(&self, address: SocketAddr) -> bool {
        let (names, port) = (["localhost", &address.ip().to_string()], address.port());
        lock(&self.forwarded).contains(&port) || names.iter().any(|it| self.access.lists(it, port))
    }

    /// Where we don't see connections being made, the relays must be there beforehand.
    pub(super) async fn open_allowed(&self) {
        let ports = listeners("self", Protocol::Tcp).into_iter().map(|it| it.address.port());
        let mut wanted: HashSet<_> = ports.map(|port| (Ipv4Addr::LOCALHOST, port).into()).collect();
        wanted.retain(|address| self.is_open(*address));
        self.close_relays(|address| !wanted.contains(address)).await;
        for address in wanted {
            self.prepare_local(address).await;
        }
    }

    pub(super) async fn keep_allowed_open(self: Arc<Self>) {
        loop {
            tokio::time::sleep(FRESH_FOR).await;
            self.open_allowed().await;
        }
    }

    fn host_listener(&self, address: SocketAddr) -> Option<Listener> {
        let mut known = lock(&self.on_host);
        known.take_if(|(since, _)| since.elapsed() > FRESH_FOR);
        let read = || (Instant::now(), listeners("self", Protocol::Tcp));
        known.get_or_insert_with(read).1.iter().find(|it| it.overlaps(address)).copied()
    }

    async fn close_relays(&self, which: impl Fn(&SocketAddr) -> bool) {
        let mut relays = self.relays.lock().await;
        for (_, relay) in Vec::from_iter(relays.extract_if(|address, _| which(address))) {
            relay.stop().await;
        }
    }

    /// Listens inside the sandbox.
    pub(super) fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address)?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(1024)
    }

    /// A socket of the sandbox's network, of the family of `address`.
    pub(super) fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let socket: OwnedFd = self.entrance.socket(family)?;
        Ok(TcpSocket::from_std_stream(socket.into()))
    }
}

pub(super) fn is_local(ip: IpAddr) -> bool {
    ip.is_loopback() || ip.is_unspecified()
}

async fn relay(listener: TcpListener, address: SocketAddr) {
    accept_all(listener, |mut inside| async move {
        if let Ok(mut outside) = TcpStream::connect(address).await {
            let _ = outside.set_nodelay(true);
            let _ = tokio::io::copy_bidirectional(&mut inside, &mut outside).await;
        }
    })
    .await;
}

/// Serves each connection. Dropping this ends them all.
pub(super) async fn accept_all<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    /// Each takes two of our descriptors, of which the journal needs some too.
    const MAX_OPEN: usize = 256;
    let mut open = JoinSet::new();
    loop {
        while open.try_join_next().is_some() {}
        if open.len() >= MAX_OPEN {
            open.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                open.spawn(serve(stream));
            }
            Err(_) => tokio::time::sleep(FRESH_FOR).await,
        }
    }
}
