//! Just enough HTTP/1.1: kept-alive connections and chunked responses.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

use crate::turn::{End, Events};
use crate::{Request, Turn};

/// A comment, an event and an empty chunk.
const KEEP_ALIVES: &str = ": ping\n\nevent: ping\ndata: {\"type\":\"ping\"}\n\n\
    data: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n";

/// Answers requests until the client hangs up, or `answer` has no turn.
pub(crate) fn serve(
    stream: &TcpStream,
    answer: impl Fn(&mut Request) -> Option<Turn>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let mut request = read(&mut reader)?;
        let Some(turn) = answer(&mut request) else { return Ok(()) };
        std::thread::sleep(turn.delay);
        if turn.end != End::HangUp {
            respond(stream, &turn, &request)?;
        }
        match turn.end {
            End::Clean => {}
            End::Silent => return io::copy(&mut reader, &mut io::sink()).map(drop),
            End::Cut | End::Endless | End::HangUp | End::Pings { .. } => return Ok(()),
        }
    }
}

fn read(reader: &mut impl BufRead) -> io::Result<Request> {
    let mut lines = reader.by_ref().lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let path = first.split(' ').nth(1).unwrap_or_default().to_owned();
    let mut request = Request { path, ..Request::default() };
    for line in lines {
        let line = line?;
        let Some((name, value)) = line.split_once(':') else { break };
        request.headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    let length = request.header("content-length").and_then(|length| length.parse().ok());
    request.raw = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut request.raw)?;
    Ok(request)
}

fn respond(mut stream: &TcpStream, turn: &Turn, request: &Request) -> io::Result<()> {
    let status = turn.raw.as_ref().map_or(200, |(status, _)| *status);
    let kind = if status == 200 { "text/event-stream" } else { "application/json" };
    let mut head =
        format!("HTTP/1.1 {status} \r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n");
    head.extend(turn.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    let mut out = (head + "\r\n").into_bytes();
    if let Some((_, body)) = &turn.raw {
        out.extend(chunk(body));
    } else {
        let Events { opening, text, calls, closing } = turn.parts(request);
        out.extend([&opening, &text, &calls].into_iter().flat_map(|events| framed(events)));
        match turn.end {
            End::Clean => out.extend(framed(&closing)),
            End::Endless => loop {
                stream.write_all(&out)?;
                out = framed(&text);
            },
            End::Pings { finished } => {
                out.extend(framed(&closing[..usize::from(finished)]));
                loop {
                    stream.write_all(&out)?;
                    std::thread::sleep(Duration::from_millis(50));
                    out = chunk(KEEP_ALIVES.as_bytes());
                }
            }
            End::Cut | End::Silent | End::HangUp => {}
        }
    }
    if turn.end == End::Clean {
        out.extend(b"0\r\n\r\n");
    }
    stream.write_all(&out)
}

fn framed(events: &[Value]) -> Vec<u8> {
    let frame = |event: &Value| match (event.as_str(), event["type"].as_str()) {
        (Some(word), _) => format!("data: {word}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    chunk(events.iter().map(frame).collect::<String>().as_bytes())
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    // An empty chunk would end the body.
    if bytes.is_empty() {
        return Vec::new();
    }
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}
