//! The MCP client, against the reference servers and a server with bad manners.

use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use windlass_connectors::{McpConfig, McpServers};
use windlass_core::{Access, ErrorCode, ToolSpec};

use crate::kit::{assert_has, call, eventually, python, service};

pub(crate) async fn connect(servers: Value) -> (TempDir, McpServers) {
    let dir = tempfile::tempdir().unwrap();
    let config = McpConfig::from_json(&json!({"mcpServers": servers}).to_string()).unwrap();
    let servers = config.connect(dir.path()).await;
    (dir, servers)
}

pub(crate) fn offering(tools: Value) -> Value {
    json!({"command": "python3", "args": ["-c", include_str!("unruly_server.py")], "env": {"TOOLS": tools}})
}

pub(crate) fn unruly(names: &[&str]) -> Value {
    offering(
        names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect(),
    )
}

pub(crate) fn specs(servers: &McpServers) -> Vec<ToolSpec> {
    servers.tools().iter().map(|tool| tool.spec()).collect()
}

/// How many of the unruly server and its child are running.
fn alive(dir: &TempDir) -> usize {
    let pids = std::fs::read_to_string(dir.path().join("pids")).unwrap();
    let states =
        pids.split(' ').flat_map(|pid| std::fs::read_to_string(format!("/proc/{pid}/stat")));
    states.filter(|stat| !stat.contains(") Z ")).count()
}

#[tokio::test]
async fn the_reference_servers_work_over_stdio() {
    let Some(bin) = service("WINDLASS_TEST_MCP_BIN") else { return };
    let (dir, servers) = connect(json!({
        "all": {"command": format!("{bin}/mcp-server-everything")},
        "files": {"command": format!("{bin}/mcp-server-filesystem"), "args": ["."]},
    }))
    .await;
    assert_eq!(servers.warnings().len(), 1, "{:?}", servers.warnings());
    assert_has(&servers.warnings()[0], "`simulate-research-query` of MCP server `all` is left out");
    assert_has(&servers.instructions(), "The MCP server `all` says");
    let ask = |name, args| call(servers.tools(), name, args);
    assert_has(&ask("mcp__all__echo", json!({"message": "你好"})).await.text, "你好");
    assert_eq!(ask("mcp__all__get-tiny-image", json!({})).await.images[0].media_type, "image/png");
    let path = dir.path().join("a.txt");
    assert_eq!(
        ask("mcp__files__read_text_file", json!({"path": path})).await.error,
        Some(ErrorCode::ToolFailed)
    );
    ask("mcp__files__write_file", json!({"path": path, "content": "tea"})).await;
    assert_eq!(ask("mcp__files__read_text_file", json!({"path": path})).await.text, "tea");
    let access = |name| specs(&servers).into_iter().find(|spec| spec.name == name).unwrap().access;
    assert_eq!(access("mcp__files__read_text_file"), Access::Read);
    assert_eq!(access("mcp__files__write_file"), Access::Write);
    servers.shutdown().await;
}

#[tokio::test]
async fn the_reference_server_works_over_both_http_transports() {
    let Some(bin) = service("WINDLASS_TEST_MCP_BIN") else { return };
    for (transport, kind, path) in [("streamableHttp", "http", "mcp"), ("sse", "sse", "sse")] {
        let address = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
        let mut command = tokio::process::Command::new(format!("{bin}/mcp-server-everything"));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.arg(transport).env("PORT", address.port().to_string()).kill_on_drop(true);
        let _server = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the server listens", async || TcpStream::connect(address).await.is_ok()).await;
        let (_dir, servers) =
            connect(json!({"web": {"type": kind, "url": format!("http://{address}/{path}")}}))
                .await;
        let sum = call(servers.tools(), "mcp__web__get-sum", json!({"a": 40, "b": 2})).await;
        assert!(sum.text.contains("42"), "{} {:?}", sum.text, servers.warnings());
        servers.shutdown().await;
    }
}

#[tokio::test]
async fn each_broken_server_costs_one_warning_and_the_rest_work() {
    let Some(()) = python() else { return };
    let (_dir, servers) = connect(json!({
        "a-absent": {"command": "./absent"},
        "b-dies": {"command": "sh", "args": ["-c", "echo bad key $API_KEY >&2; exit 3"], "env": {"API_KEY": "hunter22"}},
        "c-silent": {"command": "sleep", "args": ["120"], "startupTimeout": 0.2},
        "d-unset": {"command": "${WINDLASS_TEST_UNSET}"},
        "e-empty": {},
        "f-bare": {"url": "localhost:8080/mcp"},
        "off": {"command": "./absent", "disabled": true},
        "good": unruly(&["ping"]),
    }))
    .await;
    let causes = [
        "cannot start `./absent`",
        "exit status: 3. Its stderr ends: bad key [REDACTED]",
        "not ready within 200ms",
        "WINDLASS_TEST_UNSET is not set",
        "either a `command` or a `url`",
        "must start with http://",
    ];
    assert_eq!(servers.warnings().len(), causes.len(), "{:?}", servers.warnings());
    servers.warnings().iter().zip(causes).for_each(|(warning, cause)| assert_has(warning, cause));
    assert_eq!(call(servers.tools(), "mcp__good__ping", json!({})).await.text, "called ping");
}

#[tokio::test]
async fn headers_are_sent_and_a_failure_repeats_neither_them_nor_the_url() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url =
        format!("http://{}/path-secret/mcp?key=query-secret-7", listener.local_addr().unwrap());
    let hang_up = async move {
        let (mut socket, mut request) = (listener.accept().await.unwrap().0, [0; 4096]);
        let count = socket.read(&mut request).await.unwrap();
        socket.write_all(b"nonsense\r\n\r\n").await.unwrap();
        drop(listener);
        String::from_utf8_lossy(&request[..count]).into_owned()
    };
    let server = json!({"url": url, "headers": {"Authorization": "Bearer ${WINDLASS_TEST_UNSET:-header-secret}"}});
    let ((_dir, servers), request) = tokio::join!(connect(json!({"web": server})), hang_up);
    assert_has(&request, "authorization: Bearer header-secret");
    assert!(!servers.warnings()[0].contains("secret"), "{:?}", servers.warnings());
    assert!(
        ["header-secret", "query-secret-7"]
            .iter()
            .all(|one| servers.secrets().contains(&one.to_string()))
    );
}

#[tokio::test]
async fn a_call_fails_when_its_server_is_late_or_dies() {
    let Some(()) = python() else { return };
    let mut server = unruly(&["hang"]);
    server["toolTimeout"] = json!(0.2);
    let (dir, servers) = connect(json!({"late": server, "dying": unruly(&["crash"])})).await;
    assert_eq!(
        call(servers.tools(), "mcp__late__hang", json!({})).await.error,
        Some(ErrorCode::Timeout)
    );
    eventually("the server is told", async || dir.path().join("cancelled").exists()).await;
    assert_has(&call(servers.tools(), "mcp__dying__crash", json!({})).await.text, "out of tea");
}

#[tokio::test]
async fn servers_outlast_a_run_and_end_with_their_children_on_shutdown_or_drop() {
    let Some(()) = python() else { return };
    for is_polite in [true, false] {
        let (dir, servers) = connect(json!({"s": unruly(&["ping"])})).await;
        call(servers.tools(), "mcp__s__ping", json!({})).await;
        assert_eq!(alive(&dir), 2);
        if is_polite {
            servers.shutdown().await;
        } else {
            drop(servers);
        }
        eventually("both have ended", async || alive(&dir) == 0).await;
    }
}

#[tokio::test]
async fn every_kind_of_result_is_told() {
    let Some(()) = python() else { return };
    let (_dir, servers) = connect(json!({"s": unruly(&["return", "flood"])})).await;
    for (result, told) in [
        (json!({"content": []}), "(The tool returned nothing.)"),
        (json!({"content": [], "structuredContent": {"n": 1}}), "{\"n\":1}"),
        (json!({"content": [{"type": "text", "text": "no"}], "isError": true}), "TOOL_FAILED: no"),
        (
            json!({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "c"}}]}),
            "[a:b]\nc",
        ),
        (
            json!({"content": [{"type": "audio", "data": "AA==", "mimeType": "audio/wav"}]}),
            "cannot be shown",
        ),
    ] {
        assert_has(&call(servers.tools(), "mcp__s__return", result).await.text, told);
    }
    assert_has(
        &call(servers.tools(), "mcp__s__flood", json!({})).await.text,
        "of 500000 bytes cut",
    );
}

#[tokio::test]
async fn names_are_made_valid_and_still_reach_their_own_tool() {
    let Some(()) = python() else { return };
    let long = "x".repeat(80);
    let names = ["read/file", "read.file", "read_file", "查询", "搜索", &long, &format!("{long}y")];
    let (_dir, servers) = connect(json!({"files.local": unruly(&names)})).await;
    let mut reached = Vec::new();
    for spec in specs(&servers) {
        // An agent refuses a name that is invalid or taken.
        reached
            .push(call(servers.tools(), &spec.name, json!({})).await.text.replace("called ", ""));
    }
    let mut names = names.to_vec();
    names.sort_unstable();
    assert_eq!(reached, names);
}

#[tokio::test]
async fn schemas_are_rewritten_in_the_subset_that_providers_accept() {
    let Some(()) = python() else { return };
    let text = json!({"type": "string"});
    let object = |properties| json!({"type": "object", "properties": properties});
    let strict = json!({"type": "object", "additionalProperties": false, "properties": {
        "when": {"type": "string", "format": "date-time"},
        "labels": {"type": "object", "additionalProperties": text},
        "owner": {"anyOf": [text, {"type": "null"}]}}});
    let cases = [
        (json!({"$schema": "x", "title": "x"}), object(json!({}))),
        (Value::Null, object(json!({}))),
        (strict.clone(), strict),
        (
            json!({"anyOf": [{"properties": {"a": text}, "required": ["a"]}, {"properties": {"b": text}}]}),
            object(json!({"a": text, "b": text})),
        ),
        (
            json!({"allOf": [{"properties": {"a": text}, "required": ["a", "gone"]}, {"$ref": "#/$defs/b"}],
                "$defs": {"b": {"properties": {"b": text}}}}),
            json!({"type": "object", "properties": {"a": text, "b": text}, "required": ["a"]}),
        ),
        (
            object(
                json!({"$schema": text, "additionalProperties": {"type": "string", "required": ["x"], "properties": {}}}),
            ),
            object(json!({"$schema": text, "additionalProperties": text})),
        ),
        (
            object(
                json!({"a": {"type": "array"}, "b": {"type": "array", "items": {"type": ["object", "null"]}},
                "c": true, "d": {"anyOf": [text, {"type": "null"}], "default": null}, "e": {"const": "k"}}),
            ),
            object(
                json!({"a": {"type": "array", "items": {}}, "b": {"type": "array", "items": {"type": ["null", "object"]}},
                "c": {}, "d": text, "e": {"enum": ["k"]}}),
            ),
        ),
        (
            json!({"type": "object", "properties": {"a": text}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
            object(json!({"a": text})),
        ),
    ];
    let odd = [object(json!({"next": {"$ref": "#"}})), text.clone()];
    let given = cases.iter().map(|(given, _)| given).chain(&odd).enumerate();
    let tools = given.map(|(n, schema)| json!({"name": format!("t{n}"), "inputSchema": schema}));
    let (_dir, servers) = connect(json!({"s": offering(tools.collect())})).await;
    let specs = specs(&servers);
    specs
        .iter()
        .zip(&cases)
        .for_each(|(spec, (_, expected))| assert_eq!(spec.parameters, *expected));
    assert!(!specs[cases.len()].parameters.to_string().contains("$ref"));
    assert_eq!(
        servers.warnings(),
        ["The tool `t9` of MCP server `s` is left out: its arguments are not an object."]
    );
}

#[tokio::test]
async fn only_real_secrets_are_masked() {
    let (_dir, servers) = connect(json!({"s": {
        "args": ["--auth", "default", "--api-key", "flag-4-secret", "postgres://me:url-4-secret@db"],
        "env": {"AUTH_MODE": "default", "SESSION_NAME": "staging", "API_TOKEN": "env-4-secret"},
        "headers": {"X-Tenant": "default", "X-Region": "us-east-1", "X-Odd": "header-4-secret"},
    }}))
    .await;
    let mut secrets = servers.secrets();
    secrets.sort();
    secrets.dedup();
    assert_eq!(secrets, ["env-4-secret", "flag-4-secret", "header-4-secret", "url-4-secret"]);
}

#[test]
fn the_config_reads_as_people_write_it_and_shows_no_value() {
    let toml = "[a]\ncommand = 'x'\nenv = { PORT = 80, KEY = 'hunter22' }\nstartupTimeout = 5\n[b]\ndisabled = true";
    assert_eq!(format!("{:?}", toml::from_str::<McpConfig>(toml).unwrap()), "[\"a\"]");
    let typed = r#"// Ours.
        {"servers": {"a": {"url": "http://a.test/*", /* why */ "args": ["-p", 80,], "env": null, "toolTimeout": "5",},},}"#;
    assert!(McpConfig::from_json(typed).unwrap().names().eq(["a"]));
    for (text, cause) in [
        ("{}", "missing field `mcpServers`"),
        (r#"{"mcpServers": {"a": {"toolTimeout": "5 min"}}}"#, "a number of seconds"),
        ("// Nothing yet.", "the file is empty"),
        ("{\"mcpServers\": {\n\"a\": {\"args\": \"--key hunter22\"}}}", "`args` must be a list"),
        ("{\"mcpServers\": {\n\"a\": {} \"b\": {}}}", "line 2"),
    ] {
        let error = McpConfig::from_json(text).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter22"), "{error}");
    }
}
