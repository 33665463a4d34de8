//! Many clients of one `windlass serve`, each of which starts a run and follows it to its stop.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

pub(crate) const TOKEN: &str = "dummy-token";

/// Fails unless every run answers, with no call that failed and no request that was sent again.
pub(crate) fn attend(server: &mut Child, task: &str, runs: u32) -> Result<()> {
    let mut line = String::new();
    BufReader::new(server.stdout.as_mut().context("no stdout")?).read_line(&mut line)?;
    let greeting: Value = serde_json::from_str(&line).context("the server did not start")?;
    let address = greeting["url"].as_str().unwrap_or_default().trim_start_matches("http://");
    let (report, outcomes) = std::sync::mpsc::channel();
    std::thread::scope(|threads| {
        for _ in 0..runs {
            threads.spawn(|| report.send(follow(address, task)));
        }
        let outcome = outcomes.iter().take(runs as usize).collect();
        // After a failure, this also ends the other clients.
        server.kill()?;
        outcome
    })
}

fn follow(address: &str, task: &str) -> Result<()> {
    let mut reply = String::new();
    let start = json!({"task": task}).to_string();
    request(address, "POST /v1/runs", &start)?.read_to_string(&mut reply)?;
    let started: Value = serde_json::from_str(reply.lines().last().unwrap_or_default())?;
    let run = started["run"].as_str().with_context(|| reply.clone())?;
    for line in BufReader::new(request(address, &format!("GET /v1/runs/{run}/events"), "")?).lines()
    {
        let line = line?;
        let Some(data) = line.strip_prefix("data: ") else { continue };
        let event: Value = serde_json::from_str(data)?;
        let has_failed =
            event["type"] == "model_failed" || !event["observation"]["error"].is_null();
        ensure!(!has_failed, "run {run}: {event}");
        if event["type"] == "stopped" {
            ensure!(event["reason"] == "answered", "{event}");
            return Ok(());
        }
    }
    bail!("run {run} broke off")
}

/// With HTTP/1.0 the response comes unchunked, and ends with the connection.
fn request(address: &str, route: &str, body: &str) -> Result<TcpStream> {
    let head = format!(
        "Host: {address}\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {}",
        body.len()
    );
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(format!("{route} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes())?;
    Ok(stream)
}
