//! Trajectories. `.ci/trace-checks` also puts them through Harbor's validator.

use serde_json::{Value, json};
use windlass_trace::Trace;

use crate::{bug_fix, child, store};

fn replies(atif: &Value) -> Vec<&Value> {
    atif["steps"].as_array().unwrap().iter().filter(|step| step["source"] == "agent").collect()
}

#[tokio::test]
async fn a_trajectory_ties_results_to_calls_and_embeds_sub_agents() {
    let (_dir, store) = store();
    let (run, trace) = bug_fix(&store).await;
    let atif = trace.atif();
    for (id, step) in (1..).zip(atif["steps"].as_array().unwrap()) {
        assert_eq!(step["step_id"], json!(id));
    }
    assert_eq!([&atif["steps"][0]["source"], &atif["steps"][1]["source"]], ["system", "user"]);
    let replies = replies(&atif);
    assert_eq!(replies.len(), 12);
    let failed = &replies[0]["observation"]["results"][1];
    assert_eq!(failed["source_call_id"], replies[0]["tool_calls"][1]["tool_call_id"]);
    assert_eq!(failed["extra"]["error"], "COMMAND_FAILED");
    let results = replies[7]["observation"]["results"].as_array().unwrap();
    let delegated = results.iter().find(|result| result["source_call_id"] == "8.1").unwrap();
    assert_eq!(delegated["subagent_trajectory_ref"][0]["trajectory_id"], json!(child(&run)));
    assert_eq!(atif["subagent_trajectories"][0]["trajectory_id"], json!(child(&run)));
}

#[tokio::test]
async fn a_step_costs_its_own_tokens_at_the_price() {
    let (_dir, store) = store();
    for reply in replies(&bug_fix(&store).await.1.atif()) {
        let metric = |name: &str| reply["metrics"][name].as_f64().unwrap();
        let expected = (metric("prompt_tokens") * 3.0 + metric("completion_tokens") * 15.0) / 1e6;
        assert!((metric("cost_usd") - expected).abs() < 1e-9, "{reply}");
    }
}

#[tokio::test]
async fn the_replies_that_a_fork_inherits_are_marked_as_copied() {
    let (_dir, store) = store();
    let (run, trace) = bug_fix(&store).await;
    let fork = store.fork(&run, 2).unwrap().state().run().clone();
    let atif = Trace::load(&store, &fork).unwrap().atif();
    assert_eq!(replies(&atif).iter().filter(|step| step["is_copied_context"] == true).count(), 2);
    assert!(!trace.atif().to_string().contains("is_copied_context"));
}
