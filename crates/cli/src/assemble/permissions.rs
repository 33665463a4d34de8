//! The middleware between the model and its tools: the user's hooks, then the approval rules.

use anyhow::Result;
use windlass::AgentBuilder;
use windlass::tools::{Approvals, Confinement, Files, Mode};

use crate::config::Settings;
use crate::display::warn;
use crate::options::{Approval, Options, on};

/// Every tool that the command can offer, so that a rule about one that is off today is no mistake.
const BUILT_IN: [&str; 13] = [
    "list_files",
    "read_file",
    "search_files",
    "write_file",
    "edit_file",
    "bash",
    "run_test",
    "query_sql",
    "http_get",
    "update_plan",
    "remember",
    "recall",
    "delegate",
];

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
    let approvals = with_rules(approvals, options)?;
    let hooks = options.hooks.iter().map(|hook| hook.clone().workspace(workspace));
    Ok(hooks.fold(agent, AgentBuilder::middleware).middleware(approvals))
}

pub(crate) fn with_rules(approvals: Approvals, options: &Options) -> Result<Approvals> {
    let approvals = options.allow.iter().try_fold(approvals, |rules, rule| rules.allow(rule))?;
    let approvals = options.deny_rule.iter().try_fold(approvals, |rules, rule| rules.deny(rule))?;
    let approvals = options.stop_on.iter().try_fold(approvals, |rules, rule| rules.stop(rule))?;
    for rule in approvals.idle_rules(&BUILT_IN).into_iter().filter(|rule| !rule.contains("mcp")) {
        warn(format_args!(
            "the rule `{rule}` is about no tool; a command is written as `bash({rule})`"
        ));
    }
    Ok(approvals)
}
