//! The search that stands in for many tools.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use windlass_core::{Access, Call, Decision, ErrorCode, Message, tokens};
use windlass_runtime::{Agent, Middleware, RunInfo, Scripted, async_trait};

use crate::kit::{assert_has, call, python};
use crate::mcp::{connect, offering};

fn two_hundred() -> Value {
    let tool = |name: String, description: &str| {
        let id = json!({"type": "integer", "description": "Which one. ".repeat(10)});
        json!({"name": name, "description": description, "inputSchema": {"properties": {"id": id}}})
    };
    let filler = (0..198).map(|n| tool(format!("get_report_{n}"), "Gets a report from a tracker."));
    let wanted = [
        tool("shut_ticket".into(), "Closes an issue in the tracker."),
        tool("weather".into(), "查询城市的天气"),
    ];
    json!({"s": offering(filler.chain(wanted).collect())})
}

/// Notes each call that it is asked about.
#[derive(Clone, Default)]
struct Judge(Arc<Mutex<Vec<(String, Value, Access)>>>);

#[async_trait]
impl Middleware for Judge {
    fn name(&self) -> &str {
        "judge"
    }

    async fn before(&self, call: &Call, _: &RunInfo) -> Decision {
        self.0.lock().unwrap().push((call.name.clone(), call.args.clone(), call.access));
        Decision::Allow
    }
}

#[tokio::test]
async fn two_hundred_tools_cost_few_tokens_and_each_is_judged_under_its_own_name() {
    let Some(()) = python() else { return };
    let (_dir, servers) = connect(two_hundred()).await;
    let name = "mcp__s__shut_ticket";
    let model = Scripted::new()
        .call("mcp_call", json!({"name": name, "arguments": {"id": 1}}))
        .call("mcp_call", json!({"name": name, "arguments": "{\"id\": \"2\"}"}))
        .call("mcp_call", json!({"name": name, "id": 3}))
        .call(name, json!({"id": 4}))
        .call("mcp_call", json!({"name": "shut_ticket", "arguments": {"id": 5}}))
        .answer("done");
    let judge = Judge::default();
    let agent = Agent::builder(model.clone()).tools(servers.tools()).middleware(judge.clone());
    agent.build().unwrap().run("go").await.unwrap();

    let judged = (1..=5).map(|id| (name.to_owned(), json!({"id": id}), Access::Write));
    assert_eq!(*judge.0.lock().unwrap(), judged.collect::<Vec<_>>());
    let last = model.requests().pop().unwrap();
    let Some(Message::Step { observations, .. }) = last.messages().get(1) else { panic!() };
    assert_eq!(observations[0].text, "called shut_ticket with {\"id\": 1}");
    assert!(last.tools().iter().map(|tool| &tool.name).eq(["mcp_search", "mcp_call"]));
    let added = tokens::estimate(&json!(last.tools()).to_string());
    assert!(added < 2000, "{added}");
}

#[tokio::test]
async fn the_best_match_comes_first_with_its_arguments_and_a_wrong_call_says_why() {
    let Some(()) = python() else { return };
    let (_dir, servers) = connect(two_hundred()).await;
    let ask = |tool, args| call(servers.tools(), tool, args);
    for (query, best) in [
        ("close tracker issues", "shut_ticket"),
        ("天气", "weather"),
        ("report 77", "get_report_77"),
        ("get_report_19", "get_report_19"),
        ("mcp__s__get_report_7", "get_report_7"),
    ] {
        let seen = ask("mcp_search", json!({"query": query})).await.text;
        assert_has(&seen, &format!("first:\n\nmcp__s__{best}: "));
        assert_has(&seen, "\"id\":{\"type\":\"integer\"");
    }
    assert_has(&ask("mcp_search", json!({"query": "zebra"})).await.text, "\nmcp__s__weather");
    for (args, code) in [
        (json!({"name": "mcp__s__absent"}), ErrorCode::UnknownTool),
        (json!({"name": "mcp__s__weather", "arguments": {"id": "x"}}), ErrorCode::InvalidArguments),
        (json!({"name": "mcp_call", "arguments": {"name": "x"}}), ErrorCode::InvalidArguments),
        (json!({}), ErrorCode::InvalidArguments),
    ] {
        assert_eq!(ask("mcp_call", args).await.error, Some(code));
    }
}
