//! The middleware between the model and its tools: the user's hooks, then the approval rules.

use anyhow::Result;
use windlass::AgentBuilder;
use windlass::tools::{Approvals, Confinement, Files, Mode};

use crate::config::Settings;
use crate::options::{Approval, on};

pub(super) fn equip(
    agent: AgentBuilder,
    settings: &Settings,
    confinement: &Confinement,
    files: Files,
) -> Result<AgentBuilder> {
    let Settings { workspace, options, .. } = settings;
    let mode = match options.approval.unwrap_or_default() {
        Approval::Auto => Mode::Auto,
        Approval::Ask => Mode::Ask,
        Approval::ReadOnly => Mode::ReadOnly,
    };
    let confined = !matches!(confinement, Confinement::None(_));
    let approvals = Approvals::new(mode)
        .workspace(workspace)
        .confined(confined)
        .ask_each_command(!confined && !on(options.no_sandbox))
        .network(on(options.allow_network))
        .preview(move |call| files.preview(call));
    let approvals = options.allow.iter().try_fold(approvals, |rules, rule| rules.allow(rule))?;
    let approvals = options.deny_rule.iter().try_fold(approvals, |rules, rule| rules.deny(rule))?;
    let approvals = options.stop_on.iter().try_fold(approvals, |rules, rule| rules.stop(rule))?;
    let hooks = options.hooks.iter().map(|hook| hook.clone().workspace(workspace));
    Ok(hooks.fold(agent, AgentBuilder::middleware).middleware(approvals))
}
