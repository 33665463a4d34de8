//! `http_get` against a server that the test opens.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use windlass_connectors::HttpGet;
use windlass_core::{ErrorCode, Observation};

use crate::kit::{assert_has, call};

struct Site {
    port: u16,
    connections: Arc<AtomicUsize>,
}

/// Answers every request with `head` and `body`, and then with `forever` over and over, if given.
async fn site(head: &str, body: impl AsRef<[u8]>, forever: Option<Vec<u8>>) -> Site {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = Site { port: listener.local_addr().unwrap().port(), connections: Arc::default() };
    let response = [format!("HTTP/1.0 {head}\r\n\r\n").as_bytes(), body.as_ref()].concat();
    let connections = site.connections.clone();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            connections.fetch_add(1, Ordering::SeqCst);
            let _ = socket.read(&mut [0; 4096]).await;
            let _ = socket.write_all(&response).await;
            while let Some(more) = &forever
                && socket.write_all(more).await.is_ok()
            {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
    });
    site
}

async fn get(tool: HttpGet, url: &str) -> Observation {
    call(vec![Arc::new(tool)], "http_get", json!({"url": url})).await
}

impl Site {
    async fn get(&self, tool: HttpGet) -> Observation {
        let host = format!("127.0.0.1:{}", self.port);
        get(tool.allow_host(&host), &format!("http://{host}/")).await
    }
}

async fn fetched(head: &str, body: impl AsRef<[u8]>) -> String {
    site(head, body, None).await.get(HttpGet::new()).await.text
}

#[tokio::test]
async fn a_page_becomes_readable_text() {
    let page = "<html><head><style>p{color:red}</style><script>track()</script></head><body>\
        <h1>Hangzhou</h1><p>Rain &amp; wind. <a href='/week'>More</a></p>\
        <table><tr><td>High</td><td>12</td></tr></table></body></html>";
    let text = fetched("200 OK\r\nContent-Type: text/html", page).await;
    for part in ["# Hangzhou", "Rain & wind.", "/week", "| High | 12"] {
        assert_has(&text, part);
    }
    assert!(!["color", "track", "<"].iter().any(|part| text.contains(part)), "{text}");
    assert_has(
        &fetched("200 OK\r\nContent-Type: application/json", "{\"a\":\"<b>\"}").await,
        "{\"a\":\"<b>\"}",
    );
}

#[tokio::test]
async fn a_long_cell_does_not_pad_the_other_rows() {
    let page = format!("<table><tr><td>{}<td>a<tr><td>short<td>b</table>", "word ".repeat(99));
    assert_has(&fetched("200 OK\r\nContent-Type: text/html", page).await, "\n| short | b");
}

#[tokio::test]
async fn gbk_is_decoded_whether_or_not_it_is_declared() {
    for (header, meta) in [("; charset=GBK", ""), ("", "<meta charset='gb2312'>"), ("", "")] {
        let page = format!("{meta}<p>杭州今天小雨，明天多云，出门记得带伞。</p>");
        let head = format!("200 OK\r\nContent-Type: text/html{header}");
        let bytes = windlass_text::encoding("gbk").unwrap().encode(&page).0;
        let seen = site(&head, bytes, None).await.get(HttpGet::new()).await;
        assert_has(&seen.text, "杭州今天小雨");
        assert_eq!(seen.facts.encoding.as_deref(), Some("GBK"));
    }
}

#[tokio::test]
async fn a_local_address_is_never_connected_to_however_it_is_spelt() {
    let Site { port, connections } = site("200 OK", "inside", None).await;
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let seen = get(HttpGet::new(), &format!("http://{host}:{port}/")).await;
        assert_eq!(seen.error, Some(ErrorCode::Denied), "{}", seen.text);
        assert_has(&seen.text, "--allow-host");
    }
    assert_eq!(connections.load(Ordering::SeqCst), 0);
    assert_has(
        &get(HttpGet::new().allow_host("localhost"), &format!("http://localhost:{port}"))
            .await
            .text,
        "inside",
    );
}

#[tokio::test]
async fn each_redirect_is_checked_like_the_first_request() {
    let inner = site("200 OK", "inside", None).await;
    let outer =
        site(&format!("302 Found\r\nLocation: http://127.0.0.1:{}/", inner.port), "", None).await;
    assert_eq!(outer.get(HttpGet::new()).await.error, Some(ErrorCode::Denied));
    assert_eq!(inner.connections.load(Ordering::SeqCst), 0);
    assert_has(&outer.get(HttpGet::new().allow_host("127.0.0.1")).await.text, "inside");
    assert_has(&fetched("302 Found\r\nLocation: /again", "").await, "after 10 redirects");
    assert_has(
        &fetched("302 Found\r\nLocation: file:///absent", "").await,
        "not an http or https URL",
    );
}

#[tokio::test]
async fn a_body_is_bounded_in_size_and_time() {
    let flood = site("200 OK", "", Some(vec![b'x'; 1000])).await;
    assert_has(&flood.get(HttpGet::new().max_bytes(5000)).await.text, "only the first 5000 bytes");
    let drip = site("200 OK", "", Some(vec![b'x'])).await;
    let late = drip.get(HttpGet::new().timeout(Duration::from_millis(200))).await;
    assert_eq!(late.error, Some(ErrorCode::Timeout));

    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&[b'y'; 100_000]).unwrap();
    let packed = site("200 OK\r\nContent-Encoding: gzip", packer.finish().unwrap(), None).await;
    assert_has(
        &packed.get(HttpGet::new().max_bytes(5000)).await.text,
        "5000 bytes were read.]\nyyy",
    );
}

#[tokio::test]
async fn a_page_is_read_to_its_end_however_it_is_nested_or_spanned() {
    let spanned = format!("<table>{}", "<tr><td rowspan=9999 colspan=1000>a".repeat(4000));
    for page in ["<b>".repeat(600_000), "<table><tr><td>a".repeat(5000), spanned] {
        let site = site("200 OK\r\nContent-Type: text/html", page + "bottom", None).await;
        let seen = site.get(HttpGet::new().timeout(Duration::from_secs(600))).await;
        assert!(seen.text.ends_with("bottom"), "{}", seen.text);
    }
}

#[tokio::test]
async fn named_domains_are_reached_and_no_others_even_by_a_redirect() {
    let other = site("200 OK", "inside", None).await;
    let inside = format!("http://127.0.0.1:{}/", other.port);
    let named = site(&format!("302 Found\r\nLocation: {inside}"), "", None).await;
    let only = |ports: &[u16]| {
        let rules = ports.iter().map(|port| format!("127.0.0.1:{port}").parse().unwrap());
        HttpGet::new().only_domains(rules)
    };
    let start = format!("http://127.0.0.1:{}/", named.port);
    for url in [&start, &inside] {
        let seen = get(only(&[named.port]), url).await;
        assert_eq!(seen.error, Some(ErrorCode::Denied));
        assert_has(&seen.text, "--allow-domain 127.0.0.1");
    }
    assert_eq!(other.connections.load(Ordering::SeqCst), 0);
    assert_has(&get(only(&[named.port, other.port]), &start).await.text, "inside");
}

#[tokio::test]
async fn what_cannot_be_read_says_why() {
    assert_has(&fetched("404 Not Found", "no such city").await, "TOOL_FAILED: HTTP 404 Not Found");
    assert_has(
        &fetched("200 OK\r\nContent-Type: image/png", b"\x89PNG").await,
        "not text (image/png)",
    );
    assert_has(&fetched("204 No Content", "").await, "The body is empty");
    assert_has(&fetched("200 OK\r\nContent-Length: 99", "half").await, "Could not fetch");
    assert_eq!(get(HttpGet::new(), "weather").await.error, Some(ErrorCode::InvalidArguments));
}
