//! The running provider: its options, its script and what it has been sent.

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{Request, Turn, http, wire};

/// A running provider. It stops when dropped.
pub struct Fake {
    address: SocketAddr,
    shared: Arc<Shared>,
}

/// The options of a [`Fake`].
#[derive(Default)]
pub struct Builder {
    max_tokens: Option<u64>,
    forget: bool,
    pages: Vec<(String, Mutex<VecDeque<Value>>)>,
}

struct Shared {
    options: Builder,
    respond: Box<dyn Fn(&Request) -> Turn + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    rejections: Mutex<Vec<String>>,
    count: AtomicUsize,
    connections: AtomicUsize,
    stopped: AtomicBool,
}

impl Builder {
    /// Rejects a request of more than `tokens` (see [`Request::tokens`]) as a context overflow.
    pub fn max_tokens(mut self, tokens: u64) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Keeps only the latest request, for very long runs.
    pub fn forget_requests(mut self) -> Self {
        self.forget = true;
        self
    }

    /// Answers requests for `path`, such as `/v1/models`, with `bodies` in turn, and then with the
    /// last one again. They are not counted, and any other path that is no protocol's gets a 404.
    pub fn page(mut self, path: &str, bodies: impl IntoIterator<Item = Value>) -> Self {
        self.pages.push((path.into(), Mutex::new(bodies.into_iter().collect())));
        self
    }

    /// See [`Fake::script`].
    pub fn script(self, turns: impl IntoIterator<Item = Turn>) -> Fake {
        let turns = Mutex::new(turns.into_iter().collect::<VecDeque<_>>());
        self.with(move |_| {
            let next = lock(&turns).pop_front();
            next.unwrap_or_else(|| Turn::error(400, "the scripted provider has no turn left"))
        })
    }

    /// See [`Fake::with`].
    pub fn with(self, respond: impl Fn(&Request) -> Turn + Send + Sync + 'static) -> Fake {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let address = listener.local_addr().expect("a bound socket has an address");
        let shared = Arc::new(Shared {
            options: self,
            respond: Box::new(respond),
            requests: Mutex::default(),
            rejections: Mutex::default(),
            count: AtomicUsize::new(0),
            connections: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        });
        let serving = shared.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if serving.stopped.load(SeqCst) {
                    break;
                }
                serving.connections.fetch_add(1, SeqCst);
                let serving = serving.clone();
                std::thread::spawn(move || http::serve(&stream, |request| serving.answer(request)));
            }
        });
        Fake { address, shared }
    }
}

impl Fake {
    /// Starts on options.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Plays `turns` in order, one for each valid request, and then answers 400.
    pub fn script(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self::builder().script(turns)
    }

    /// Asks `respond` about each valid request. It may block; if it panics, that is a rejection.
    pub fn with(respond: impl Fn(&Request) -> Turn + Send + Sync + 'static) -> Self {
        Self::builder().with(respond)
    }

    /// The base URL, for any of the protocols.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The valid requests so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.requests).clone()
    }

    /// How many valid requests have arrived.
    pub fn count(&self) -> usize {
        self.shared.count.load(SeqCst)
    }

    /// Blocks until `count` valid requests have arrived, and panics after a minute.
    pub fn wait_for(&self, count: usize) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.count() < count {
            assert!(Instant::now() < deadline, "no request {count}: {:?}", self.rejections());
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Why each invalid or oversized request was refused.
    pub fn rejections(&self) -> Vec<String> {
        lock(&self.shared.rejections).clone()
    }

    /// How many connections were opened.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        // The listener only looks at the flag when a connection wakes it.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    /// Checks and records `request`, and picks the turn that answers it, unless it has stopped.
    fn answer(&self, request: &mut Request) -> Option<Turn> {
        if self.stopped.load(SeqCst) {
            return None;
        }
        if let Some((_, bodies)) = self.options.pages.iter().find(|(path, _)| *path == request.path)
        {
            let mut bodies = lock(bodies);
            let body = if bodies.len() > 1 { bodies.pop_front() } else { bodies.front().cloned() };
            return Some(Turn::http(200, body.unwrap_or_default().to_string()));
        }
        let Some(protocol) = wire::protocol(&request.path) else {
            return Some(Turn::error(404, &format!("no such path: {}", request.path)));
        };
        request.protocol = protocol;
        let turn = wire::check(request, self.options.max_tokens).and_then(|()| {
            let mut requests = lock(&self.requests);
            if self.options.forget {
                requests.clear();
            }
            request.index = self.count.fetch_add(1, SeqCst);
            requests.push(request.clone());
            drop(requests);
            let respond = std::panic::AssertUnwindSafe(|| (self.respond)(request));
            std::panic::catch_unwind(respond).map_err(|_| "the test's closure panicked".into())
        });
        Some(turn.unwrap_or_else(|why| {
            let turn = Turn::error(400, &why);
            lock(&self.rejections).push(why);
            turn
        }))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
