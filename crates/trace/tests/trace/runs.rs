//! Scripted runs through the real loop. The model's words, its price and the tools' output are made up.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Map, Value, json};
use windlass_core::{
    Access, Block, ErrorCode, Fault, Limits, ModelError, ModelInfo, Observation, Reply, RunId,
};
use windlass_runtime::{
    Agent, AgentBuilder, Error, FnTool, Model, Progress, Request, Scripted, Store, async_trait,
};

/// Text that would act on a browser or a terminal, were it not kept as text.
pub(crate) const MARKUP: &str = "</script><script>document.title='ran'</script><img src=x \
    onerror=\"document.title='ran'\"><!-- /*data*/ \x1b[2J\x1b]0;ran\x07\u{9b}31m\u{202e} 中文";

const DIFF: &str = "--- a/billing/invoice.py\n+++ b/billing/invoice.py\n\
@@ -1,8 +1,8 @@\n-from decimal import Decimal\n+from decimal import ROUND_HALF_UP, Decimal\n \n \
CENT = Decimal(\"0.01\")\n \n def total(lines, tax_rate):\n     net = sum(line.price * line.count for line in lines)\n\
-    tax = Decimal(round(float(net * tax_rate), 2))\n+    tax = (net * tax_rate).quantize(CENT, ROUND_HALF_UP)\n     \
return (net + tax).quantize(CENT)\n";

/// A script with a price, a small window and a pace, which also writes summaries.
struct Paced {
    script: Scripted,
    pace: Duration,
    last_input: AtomicU64,
}

#[async_trait]
impl Model for Paced {
    fn info(&self) -> ModelInfo {
        let mut info = self.script.info();
        (info.context_window, info.max_output, info.price) = (4000, 800, "3,15".parse().ok());
        info
    }

    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        if !request.is_step {
            return Ok(Reply::new(vec![Block::text(
                "The earlier steps read files and ran tests.",
            )]));
        }
        let input = json!(request.context).to_string().len() as u64 / 3;
        let mut reply = self.script.reply(request, progress).await?;
        let output = windlass_core::tokens::of_reply(&reply);
        wait(self.pace * (30 + output as u32) / 10).await;
        let before = self.last_input.swap(input, Ordering::Relaxed);
        (reply.usage.input_tokens, reply.usage.output_tokens) = (input, output);
        reply.usage.cached_tokens = if before < input { before } else { 0 };
        Ok(reply)
    }
}

async fn wait(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}

pub(crate) fn agent(store: &Store, script: Scripted, pace: Duration) -> AgentBuilder {
    Agent::builder(Paced { script, pace, last_input: AtomicU64::new(0) }).store(store.clone())
}

/// A tool that takes `time`, and answers by its arguments and the number of its earlier calls.
pub(crate) fn tool(
    name: &str,
    time: Duration,
    answer: impl Fn(&Value, u64) -> Observation + Send + Sync + 'static,
) -> FnTool {
    let calls = Arc::new(AtomicU64::new(0));
    FnTool::new(name, "A scripted tool.", move |args: Map<String, Value>| {
        let observation = answer(&args.into(), calls.fetch_add(1, Ordering::Relaxed));
        async move {
            wait(time).await;
            Ok(observation)
        }
    })
}

pub(crate) fn echo() -> FnTool {
    tool("echo", Duration::ZERO, |args, _| match args["text"].as_str() {
        Some(text) => text.into(),
        None => Observation::error(ErrorCode::ToolFailed, "there is no text"),
    })
}

fn says(text: &str, calls: &[(&str, Value)]) -> Result<Reply, ModelError> {
    let calls = calls.iter().map(|(name, args)| Block::call(*name, args.clone()));
    let text = (!text.is_empty()).then(|| Block::text(text));
    Ok(Reply::new(text.into_iter().chain(calls).collect()))
}

fn plan(done: usize) -> (&'static str, Value) {
    let steps = ["Reproduce the failure", "Find the cause", "Fix it", "Run the tests"];
    let status =
        |at: usize| ["done", "in_progress", "pending"][(at + 1).saturating_sub(done).min(2)];
    let items =
        steps.iter().enumerate().map(|(at, step)| json!({"step": step, "status": status(at)}));
    ("update_plan", json!({"plan": items.collect::<Value>()}))
}

fn bug_fix_script() -> Scripted {
    let test = || ("bash", json!({"command": "pytest -q tests/test_invoice.py"}));
    let read = |path: &str| ("read_file", json!({"path": path}));
    let edit = json!({
        "path": "billing/invoice.py",
        "old": "Decimal(round(float(net * tax_rate), 2))",
        "new": "(net * tax_rate).quantize(CENT, ROUND_HALF_UP)",
    });
    let survey = json!({"task": "Find every other place that rounds money through a float."});
    Scripted::new()
        .then(says("I'll reproduce the failure first.", &[plan(0), test()]))
        .then(says(
            "One cent short. Reading the code.",
            &[read("billing/invoice.py"), read("logs/tests.log")],
        ))
        .then(says("The rates may matter too.", &[read("billing/rates.py")]))
        .then(says("", &[read("billing/rates.py")]))
        .then(says("", &[read("billing/rates.py")]))
        .then(says("That file is not there. Trying the log.", &[plan(1), read("logs/billing.log")]))
        .then(Err(ModelError::new(Fault::Transient, "HTTP 529: the server is overloaded")))
        .then(says("", &[read("logs/orders.log"), read("logs/refunds.log")]))
        .then(says(
            "Tax goes through a float. Is that so elsewhere?",
            &[("delegate", survey), plan(2)],
        ))
        .then(says("Only here. Rounding in Decimal, half up.", &[("edit_file", edit)]))
        .then(says("Now the tests.", &[plan(3), test()]))
        .then(says("", &[plan(4)]))
        .answer(
            "Fixed. total() rounded the tax through a float, so 2.675 became 2.67. It now rounds \
             in Decimal, half up, and all 14 tests pass. No other code rounds money that way.",
        )
}

fn read_file(args: &Value, _: u64) -> Observation {
    let source = DIFF.lines().skip(3).filter(|line| !line.starts_with('+')).map(|line| &line[1..]);
    let log = |n| {
        format!("09:{n:02}:07 INFO invoice 40{n:02} 发票已开具 net=26.75 tax=2.67 total=29.42\n")
    };
    match args["path"].as_str().unwrap_or_default() {
        "billing/invoice.py" => source.collect::<Vec<_>>().join("\n").into(),
        path if path.ends_with(".log") => (0..60).map(log).collect::<String>().into(),
        path => Observation::error(ErrorCode::FileNotFound, format!("{path} does not exist")),
    }
}

/// A plan, failed calls, a stall, a retry, a compaction, a sub-agent, an edit and an answer.
pub(crate) async fn bug_fix(store: &Store, pace: Duration) -> Result<RunId, Error> {
    let search = Scripted::new()
        .call("search_files", json!({"pattern": "round\\(float"}))
        .answer("Only billing/invoice.py, line 7.");
    let found = |_: &Value, _| {
        "billing/invoice.py:7: tax = Decimal(round(float(net * tax_rate), 2))".into()
    };
    let child = agent(store, search, pace).tool(tool("search_files", pace * 3, found)).build()?;
    let bash = tool("bash", pace * 18, |_, earlier| match earlier {
        0 => Observation::error(
            ErrorCode::CommandFailed,
            "exit 1\nFAILED test_total_rounds_half_up\nE  assert Decimal('29.42') == Decimal('29.43')\n1 failed, 13 passed",
        ),
        _ => "14 passed".into(),
    });
    let edit = tool("edit_file", pace / 2, |_, _| {
        let mut edited = Observation::new("Edited billing/invoice.py");
        (edited.diff, edited.changed) = (Some(DIFF.into()), vec!["billing/invoice.py".into()]);
        edited
    });
    let update_plan = tool("update_plan", Duration::ZERO, |args, _| {
        let mut updated = Observation::new("The plan is updated.");
        updated.plan = serde_json::from_value(args["plan"].clone()).ok();
        updated
    });
    let agent = agent(store, bug_fix_script(), pace)
        .max_steps(30)
        .tool(bash)
        .tool(edit)
        .tool(tool("read_file", pace / 3, read_file).access(Access::Read))
        .tool(update_plan.access(Access::Notes))
        .tool(child.into_tool("delegate", "Hands a task to a sub-agent."));
    let task = "Invoice totals are sometimes a cent short. Find out why, and fix it.";
    Ok(agent.build()?.run(task).await?.run)
}

/// `steps` steps in Chinese, of which each 97th fails.
pub(crate) async fn long(store: &Store, steps: u64) -> Result<RunId, Error> {
    let script = (1..steps).fold(Scripted::new(), |script, step| {
        let text = (step % 97 != 0).then(|| format!("第 {step} 条记录已核对。").repeat(12));
        script.call("echo", json!({"text": text}))
    });
    let mut limits = Limits::default();
    (limits.steps, limits.tool_calls, limits.cost_usd) = (steps + 10, steps + 10, 100.0.into());
    let agent = agent(store, script.answer("全部核对完毕。"), Duration::ZERO).limits(limits);
    Ok(agent.tool(echo().access(Access::Read)).build()?.run("逐条核对账目。").await?.run)
}

/// [`MARKUP`] in every place that a user, a model or a tool writes to.
pub(crate) async fn markup(store: &Store) -> Result<RunId, Error> {
    let plan = json!([{"step": MARKUP, "status": "done"}]);
    let loud = tool("echo", Duration::ZERO, move |_, _| {
        let mut observation = Observation::new(MARKUP);
        observation.plan = serde_json::from_value(plan.clone()).ok();
        (observation.diff, observation.changed) = (Some(MARKUP.into()), vec![MARKUP.into()]);
        observation
    });
    let calls = [("echo", json!({MARKUP: MARKUP})), (MARKUP, json!({}))];
    let script = Scripted::new().then(says(MARKUP, &calls)).answer(MARKUP);
    let agent = agent(store, script, Duration::ZERO).instructions(MARKUP).tool(loud);
    Ok(agent.build()?.run(MARKUP).await?.run)
}
