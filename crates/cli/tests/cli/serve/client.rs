//! A running server, and HTTP by hand, so that any header can be sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use windlass_fake::Fake;

use crate::harness::{Project, signal};

pub(super) const TOKEN: &str = "dummy-server-token";

pub(super) struct Server {
    child: Child,
    /// Its first line of output.
    pub(super) greeting: Value,
}

#[derive(Debug)]
pub(super) struct Response {
    status: u16,
    body: String,
}

impl Server {
    pub(super) fn start(project: &Project, fake: &Fake, args: &[&str]) -> Self {
        Self::of(Self::command(project, fake, args).env("WINDLASS_SERVER_TOKEN", TOKEN))
    }

    pub(super) fn command(project: &Project, fake: &Fake, args: &[&str]) -> Command {
        let model = ["-m", "compatible/scripted", "--base-url", &fake.url()];
        project.command(&[&["serve", "--port", "0"], &model[..], args].concat())
    }

    pub(super) fn of(command: &mut Command) -> Self {
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "{:?}", child.wait_with_output());
        Self { child, greeting: serde_json::from_str(&line).unwrap() }
    }

    pub(super) fn url(&self) -> String {
        self.greeting["url"].as_str().unwrap().into()
    }

    pub(super) fn end(mut self, by: Signal) {
        signal(&self.child, by);
        self.child.wait().unwrap();
    }

    /// The `headers` replace the usual ones, and an empty value leaves one out.
    pub(super) fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> TcpStream {
        let (address, token) = (self.url().replace("http://", ""), format!("Bearer {TOKEN}"));
        let mut all = vec![("Host", address.as_str()), ("Authorization", token.as_str())];
        all.retain(|(name, _)| headers.iter().all(|(own, _)| own != name));
        all.extend(headers.iter().filter(|(_, value)| !value.is_empty()));
        let all: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        // With HTTP/1.0 the response comes unchunked, and ends with the connection.
        let head =
            format!("{method} /v1/{path} HTTP/1.0\r\nContent-Length: {}\r\n{all}\r\n", body.len());
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let _ = stream.write_all(&[head.as_bytes(), body].concat());
        stream
    }

    pub(super) fn call(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Response {
        let mut bytes = vec![];
        // A server that refuses a body resets the connection after its response.
        let _ = self.send(method, path, headers, body).read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Response { status: head[9..12].parse().unwrap(), body: body.into() }
    }

    pub(super) fn get(&self, path: &str) -> Response {
        self.call("GET", path, &[], b"")
    }

    pub(super) fn post(&self, path: &str, body: Value) -> Response {
        self.call("POST", path, &[], body.to_string().as_bytes())
    }

    pub(super) fn act(&self, run: &str, action: &str, body: Value) -> Response {
        self.post(&format!("runs/{run}/{action}"), body)
    }

    #[track_caller]
    pub(super) fn run(&self, task: &str) -> String {
        self.post("runs", json!({"task": task})).ok()["run"].as_str().unwrap().into()
    }

    #[track_caller]
    pub(super) fn status(&self, run: &str) -> Value {
        self.get(&format!("runs/{run}")).ok()
    }

    /// The events that have an id, from after `last` until the stream ends.
    pub(super) fn events(&self, run: &str, last: Option<u64>) -> Vec<(u64, Value)> {
        let last = last.map(|id| id.to_string()).unwrap_or_default();
        let stream =
            self.call("GET", &format!("runs/{run}/events"), &[("Last-Event-ID", &last)], b"");
        assert_eq!(stream.status, 200, "{stream:?}");
        let numbered = stream.body.split("\n\n").filter_map(|event| {
            let (id, data) = event.strip_prefix("id: ")?.split_once("\ndata: ")?;
            Some((id.parse().unwrap(), serde_json::from_str(data).unwrap()))
        });
        numbered.collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Response {
    #[track_caller]
    pub(super) fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    /// Asserts that it is this error, and gives its message.
    #[track_caller]
    pub(super) fn is(self, status: u16, error: &str) -> String {
        let problem: Value = serde_json::from_str(&self.body).unwrap();
        assert_eq!((self.status, problem["error"].as_str()), (status, Some(error)), "{problem}");
        problem["message"].as_str().unwrap().into()
    }
}
