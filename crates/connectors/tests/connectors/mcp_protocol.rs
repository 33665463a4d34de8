//! Versions of the protocol, and what a server may send, over each transport.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};
use windlass_connectors::McpServers;
use windlass_core::{ErrorCode, Observation};

use crate::kit::{assert_has, call, eventually, python};
use crate::mcp::{connect, offering, specs, unruly};

/// The start of a PNG of one pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ";

/// The same unruly `server` over HTTP, with replies as `json` or `sse`, and its address.
async fn over_http(server: &Value, form: &str) -> (Child, String) {
    let mut command = Command::new("python3");
    for (name, value) in server["env"].as_object().unwrap() {
        command.env(name, value.as_str().map_or(value.to_string(), String::from));
    }
    command.args(["-c", include_str!("unruly_server.py"), form]).kill_on_drop(true);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await;
    (child, format!("http://127.0.0.1:{}", port.unwrap().unwrap()))
}

/// Runs `check` on `server` over stdio, and then over HTTP, where /mcp redirects to /mcp/.
async fn each_way(server: Value, check: impl AsyncFn(&McpServers)) {
    let Some(()) = python() else { return };
    check(&connect(json!({"s": server})).await.1).await;
    for form in ["json", "sse"] {
        let (_child, address) = over_http(&server, form).await;
        check(&connect(json!({"s": {"url": format!("{address}/mcp")}})).await.1).await;
    }
}

async fn ask(servers: &McpServers, tool: &str, args: Value) -> Observation {
    let seen = call(servers.tools(), &format!("mcp__s__{tool}"), args).await;
    assert_ne!(seen.error, Some(ErrorCode::UnknownTool), "{:?}", servers.warnings());
    seen
}

fn with(mut server: Value, variable: &str, value: &str) -> Value {
    server["env"][variable] = value.into();
    server
}

#[tokio::test]
async fn a_server_that_knows_only_2026_07_28_is_spoken_to_in_it() {
    let server = with(with(unruly(&["version"]), "ERA", "new"), "INSTRUCTIONS", "Warm the pot.");
    each_way(server, async |servers| {
        assert_eq!(ask(servers, "version", json!({})).await.text, "2026-07-28");
        assert_has(&servers.instructions(), "`s` says of its own tools:\nWarm the pot.");
    })
    .await;
}

#[tokio::test]
async fn an_old_server_that_exits_at_an_unknown_method_is_started_again() {
    let Some(()) = python() else { return };
    let (_dir, servers) = connect(json!({"s": with(unruly(&["ping"]), "ERA", "brittle")})).await;
    assert_eq!(ask(&servers, "ping", json!({})).await.text, "called ping");
}

#[tokio::test]
async fn a_redirect_to_another_server_is_not_followed() {
    let Some(()) = python() else { return };
    let other = TcpListener::bind("127.0.0.1:0").await.unwrap().into_std().unwrap();
    let server = with(unruly(&[]), "AWAY", &format!("http://{}/", other.local_addr().unwrap()));
    let (_child, address) = over_http(&server, "json").await;
    let (_dir, servers) = connect(json!({"s": {"url": format!("{address}/away")}})).await;
    assert_has(&servers.warnings()[0], "put the new address in `url`");
    assert!(other.accept().is_err());
}

#[tokio::test]
async fn a_tool_that_cannot_be_used_costs_only_itself() {
    let tools = json!([
        {"name": "bare"},
        {"name": "null", "inputSchema": null, "description": 7, "annotations": []},
        {"name": "optional", "inputSchema": {}, "execution": {"taskSupport": "optional"}},
        {"name": "task", "inputSchema": {}, "execution": {"taskSupport": "required"}},
        {"name": "word", "inputSchema": "object"},
        7,
    ]);
    each_way(offering(tools), async |servers| {
        let names: Vec<String> = specs(servers).into_iter().map(|spec| spec.name).collect();
        assert_eq!(names, ["mcp__s__bare", "mcp__s__null", "mcp__s__optional"]);
        let causes = ["it has no name", "only as an MCP task", "not an object"];
        assert_eq!(servers.warnings().len(), causes.len());
        servers.warnings().iter().zip(causes).for_each(|(told, cause)| assert_has(told, cause));
    })
    .await;
}

#[tokio::test]
async fn structured_content_is_shown_unless_the_text_says_the_same() {
    let Some(()) = python() else { return };
    let (_dir, servers) = connect(json!({"s": unruly(&["return"])})).await;
    for (texts, data, told) in [
        (vec!["Found 12."], json!({"id": 1}), "Found 12.\n{\"id\":1}"),
        (vec!["{\"b\": 2, \"a\": 1}"], json!({"a": 1, "b": 2}), "{\"b\": 2, \"a\": 1}"),
        (vec!["tea"], json!({"result": "tea"}), "tea"),
        (vec!["a", "7"], json!({"result": ["a", 7]}), "a\n7"),
        (vec![], json!({"result": []}), "{\"result\":[]}"),
    ] {
        let content: Value = texts.iter().map(|it| json!({"type": "text", "text": it})).collect();
        let result = json!({"content": content, "structuredContent": data});
        assert_eq!(ask(&servers, "return", result).await.text, told);
    }
}

#[tokio::test]
async fn a_pictures_bytes_decide_its_type_and_an_odd_block_costs_no_other() {
    let Some(()) = python() else { return };
    let (_dir, servers) = connect(json!({"s": unruly(&["return"])})).await;
    let image = |label, data| json!({"type": "image", "mimeType": label, "data": data});
    let content = json!([
        image("image/jpeg", PNG),
        image("image/png", "bm90IGEgcGljdHVyZSBhdCBhbGw="),
        {"type": "resource", "resource": {"uri": "a:b", "mimeType": "image/jpg", "blob": PNG}},
        {"type": "novel", "n": 1},
    ]);
    let seen = ask(&servers, "return", json!({"content": content})).await;
    let told = "[image: image/png]\n[image that cannot be shown: it is not PNG, JPEG, GIF or WebP]\n\
                [image: image/png]\n{\"type\":\"novel\",\"n\":1}";
    assert_eq!(seen.text, told);
    let pictures = seen.images.iter().map(|image| (&*image.media_type, &*image.data));
    assert!(pictures.eq([("image/png", PNG); 2]));
}

#[tokio::test]
async fn a_reply_in_another_encoding_is_decoded_and_says_so() {
    let Some(()) = python() else { return };
    let (_dir, servers) = connect(json!({"s": with(unruly(&["say"]), "ENCODING", "gbk")})).await;
    let seen = ask(&servers, "say", json!({})).await;
    assert_eq!((&*seen.text, seen.facts.encoding), ("called say", None));
    let (_dir, servers) = connect(json!({"s": with(unruly(&["return"]), "ENCODING", "gbk")})).await;
    let words = "杭州今天小雨，明天多云，出门记得带伞。";
    let seen = ask(&servers, "return", json!({"content": [{"type": "text", "text": words}]})).await;
    assert_eq!(seen.text, format!("{words}\n[Decoded from GBK.]"));
    assert_eq!(seen.facts.encoding.as_deref(), Some("GBK"));
}

#[tokio::test]
async fn a_reply_that_is_too_long_fails_only_its_own_call() {
    each_way(unruly(&["flood"]), async |servers| {
        let long = ask(servers, "flood", json!({"bytes": 17 << 20})).await;
        assert_has(&long.text, "its result is over 16 MiB");
        assert_eq!(ask(servers, "flood", json!({"bytes": 1})).await.text, "x");
    })
    .await;
}

#[tokio::test]
async fn a_reply_that_is_not_json_fails_its_call_without_a_wait() {
    each_way(unruly(&["nan"]), async |servers| {
        assert_eq!(ask(servers, "nan", json!({})).await.error, Some(ErrorCode::ToolFailed));
    })
    .await;
}

#[tokio::test]
async fn pings_are_answered_and_a_flood_of_them_does_not_hold_a_call_up() {
    each_way(unruly(&["ask"]), async |servers| {
        assert_has(&ask(servers, "ask", json!({"pings": 3000})).await.text, "called ask");
    })
    .await;
    let Some(()) = python() else { return };
    let (dir, servers) = connect(json!({"s": unruly(&["ask"])})).await;
    let answers = || std::fs::read_to_string(dir.path().join("answers")).unwrap_or_default();
    ask(&servers, "ask", json!({"pings": 2})).await;
    eventually("both are answered", async || answers().matches("\"result\":{}").count() == 2).await;
    // The server reads nothing while it floods, so all that is answered would have to be kept.
    ask(&servers, "ask", json!({"pings": 20_000})).await;
    ask(&servers, "ask", json!({})).await;
    assert!(answers().lines().count() < 10_000);
}
