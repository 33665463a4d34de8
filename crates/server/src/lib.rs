//! A [`Service`] over HTTP, on loopback and behind a token. `docs/server.md` describes the API.
//!
//! This crate only translates: `routes.rs` lists the operations, from which both the router and the
//! OpenAPI document are made.

mod events;
mod guard;
mod openapi;
mod problem;
mod routes;
mod wire;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use windlass_host::Service;

pub use crate::guard::Token;

/// How long a connection may take to send a request's head, or lie idle between requests.
const HEAD_TIME: Duration = Duration::from_secs(30);
const HEAD_BYTES: usize = 64 << 10;
/// How long a stopped run keeps its sandbox, jobs and MCP servers.
const IDLE_TIME: Duration = Duration::from_secs(3600);
const BACKLOG: u32 = 4096;

/// A server that has its port, and has yet to answer.
pub struct Server(TcpListener);

impl Server {
    /// Listens on `127.0.0.1`. The port 0 stands for any that is free.
    pub fn bind(port: u16) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        socket.listen(BACKLOG).map(Self)
    }

    /// Where it listens.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// Answers those who show `token`, until this is dropped.
    pub async fn serve(self, service: Service, token: &Token) -> Infallible {
        // A stream and a request for each run, and some to spare. Others wait in the backlog.
        let connections = service.most_runs().saturating_mul(2).saturating_add(256);
        let router = routes::router(service.clone(), token);
        let tidying = async {
            loop {
                tokio::time::sleep(IDLE_TIME / 60).await;
                service.close_idle(IDLE_TIME).await;
            }
        };
        tokio::select! {
            never = self.accept(router, connections) => never,
            never = tidying => never,
        }
    }

    async fn accept(self, router: Router, most: usize) -> Infallible {
        let places = Arc::new(Semaphore::new(most.min(Semaphore::MAX_PERMITS)));
        loop {
            let place = places.clone().acquire_owned().await;
            let Ok((stream, _)) = self.0.accept().await else {
                // The process may be out of files, until a run or a connection ends.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME).max_buf_size(HEAD_BYTES);
            let service = TowerToHyperService::new(router.clone());
            let connection = http.serve_connection(TokioIo::new(stream), service);
            tokio::spawn(async move { drop((connection.await, place)) });
        }
    }
}
