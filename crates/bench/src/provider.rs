//! The scripted provider on loopback, which is also the stopwatch.
//!
//! It parses no JSON, and what it does between a request's first byte and its reply is never counted.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::wire;
use crate::work::{self, Call};

/// What the model does.
pub(crate) struct Script<'a> {
    /// How many runs follow it at once.
    pub(crate) runs: u32,
    /// How many calls come before the answer.
    pub(crate) steps: u32,
    pub(crate) call: &'a (dyn Fn(u32) -> Call + Sync),
    /// Runs before each reply, with the number of steps that are done.
    pub(crate) think: &'a (dyn Fn(u32) + Sync),
}

impl Script<'_> {
    /// One run of shell commands, with a model that takes no time.
    pub(crate) fn commands(steps: u32) -> Self {
        Self { runs: 1, steps, call: &Call::shell, think: &|_| {} }
    }
}

/// A request for a step, and its reply.
struct Exchange {
    done: u32,
    first_byte: Instant,
    replied: Instant,
}

/// What the provider saw of a harness, in milliseconds.
pub(crate) struct Times {
    pub(crate) to_first_request: f64,
    /// How many steps that request held the results of.
    pub(crate) first_done: u32,
    /// From the end of each reply to the first byte of the request that holds its result.
    pub(crate) steps: Vec<f64>,
}

struct Provider<'a> {
    script: &'a Script<'a>,
    requests: AtomicU32,
    exchanges: Mutex<Vec<Exchange>>,
    closed: AtomicBool,
}

/// Plays `script` to `harness`, which is given the base URL and returns when it started, once it
/// has ended.
pub(crate) fn serve(
    script: &Script<'_>,
    harness: impl FnOnce(&str) -> Result<Instant>,
) -> Result<Times> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    // A crowd connects all at once.
    rustix::net::listen(&listener, 4096)?;
    let address: SocketAddr = listener.local_addr()?;
    let (requests, exchanges, closed) = Default::default();
    let provider = Provider { script, requests, exchanges, closed };
    let started = std::thread::scope(|threads| {
        let provider = &provider;
        threads.spawn(move || {
            for stream in listener.incoming().take_while(|_| !provider.closed.load(SeqCst)) {
                threads.spawn(move || provider.converse(&stream?));
            }
        });
        let started = harness(&format!("http://{address}/v1"));
        provider.closed.store(true, SeqCst);
        TcpStream::connect(address)?;
        started
    })?;

    let exchanges = provider.exchanges.into_inner().unwrap_or_else(PoisonError::into_inner);
    let ended = exchanges.iter().filter(|exchange| exchange.done >= script.steps).count();
    ensure!(
        (exchanges.len(), ended) == (script.requests() as usize, script.runs as usize),
        "{ended} of {} runs reached step {}, in {} requests; --keep shows what they printed",
        script.runs,
        script.steps,
        exchanges.len(),
    );
    let between = |from: Instant, to: Instant| (to - from).as_secs_f64() * 1000.0;
    let steps = exchanges.windows(2).map(|pair| between(pair[0].replied, pair[1].first_byte));
    Ok(Times {
        to_first_request: between(started, exchanges[0].first_byte),
        first_done: exchanges[0].done,
        steps: steps.collect(),
    })
}

impl Script<'_> {
    fn requests(&self) -> u32 {
        self.runs * (self.steps + 1)
    }
}

impl Provider<'_> {
    fn converse(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let (mut reader, mut body) = (BufReader::new(stream), Vec::new());
        while !reader.fill_buf()?.is_empty() {
            let first_byte = Instant::now();
            let route = read_request(&mut reader, &mut body)?;
            // A request for a summary offers no tools. Its time counts toward the step around it.
            let is_step = memchr::memmem::find(&body, b"\"tools\":[").is_some();
            let done = work::last_done(&body);
            let call = is_step.then(|| self.decide(done)).flatten();
            let encode = if route.contains("/responses") { wire::responses } else { wire::chat };
            let events = encode(done + 1, call, body.len() / 4);
            let reply = format!(
                "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}\r\n\r\n{events}",
                events.len()
            );
            if is_step {
                let mut exchanges = self.exchanges.lock().unwrap_or_else(PoisonError::into_inner);
                exchanges.push(Exchange { done, first_byte, replied: Instant::now() });
            }
            stream.write_all(reply.as_bytes())?;
        }
        Ok(())
    }

    fn decide(&self, done: u32) -> Option<Call> {
        // A harness whose calls fail would otherwise be asked for the same one for ever.
        if self.requests.fetch_add(1, SeqCst) >= self.script.requests() {
            return None;
        }
        (self.script.think)(done);
        (done < self.script.steps).then(|| (self.script.call)(done + 1))
    }
}

/// Reads a request into `body`, and returns its first line.
fn read_request(reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<String> {
    let mut lines = reader.by_ref().lines();
    let (route, mut length) = (lines.next().transpose()?.unwrap_or_default(), 0);
    for line in lines {
        let line = line?;
        let Some((name, value)) = line.split_once(':') else { break };
        if name.eq_ignore_ascii_case("content-length") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    body.clear();
    reader.take(length).read_to_end(body)?;
    Ok(route)
}
