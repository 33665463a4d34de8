//! `update_plan`: the model's list of steps, which the run keeps through any compaction.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::{Access, ErrorCode, Observation, PlanItem, PlanStatus, ToolKind, text};
use windlass_runtime::{FnTool, Tool, ToolError};

const DESCRIPTION: &str = "Set the whole plan of a task with many steps. Rewrite it as you learn.";
/// The plan is part of the run's state and of every summary, so it must stay small.
const MAX_ITEMS: usize = 40;
const STEP_BYTES: usize = 300;

#[derive(Deserialize, JsonSchema)]
struct Update {
    plan: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    step: String,
    status: Status,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Done,
}

/// The `update_plan` tool. Each call replaces the run's plan, and an empty one drops it.
pub fn plan_tool() -> Arc<dyn Tool> {
    Arc::new(
        FnTool::new("update_plan", DESCRIPTION, update).access(Access::Notes).kind(ToolKind::Plan),
    )
}

async fn update(Update { plan }: Update) -> Result<Observation, ToolError> {
    let invalid = |message: String| Err(ToolError::new(ErrorCode::InvalidArguments, message));
    if plan.len() > MAX_ITEMS {
        return invalid(format!("a plan has at most {MAX_ITEMS} steps. Merge some."));
    }
    if let Some(blank) = plan.iter().position(|item| item.step.trim().is_empty()) {
        return invalid(format!("step {} is empty. Say what is to be done.", blank + 1));
    }
    let item = |item: &Item| {
        let status = match item.status {
            Status::Pending => PlanStatus::Pending,
            Status::InProgress => PlanStatus::InProgress,
            Status::Done => PlanStatus::Done,
        };
        PlanItem::new(text::one_line(&item.step, STEP_BYTES), status)
    };
    let plan: Vec<PlanItem> = plan.iter().map(item).collect();
    let with = |status| plan.iter().filter(move |item| item.status == status);
    let progress = format!("{} of {} done.", with(PlanStatus::Done).count(), plan.len());
    let next = with(PlanStatus::InProgress).chain(with(PlanStatus::Pending)).next();
    let mut observation = Observation::new(match next {
        _ if plan.is_empty() => "The plan is dropped.".into(),
        Some(next) => format!("{progress} Now: {}", next.step),
        None => progress,
    });
    observation.plan = Some(plan);
    Ok(observation)
}
