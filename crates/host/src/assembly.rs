//! From settings to an agent: the tools that a session keeps, and what each message adds to them.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use windlass_approvals::{Hook, Mode, When};
use windlass_checkpoint::Protection;
use windlass_core::{Access, Call, Decision, ModelInfo, ToolKind};
use windlass_runtime::{AgentBuilder, Assist, Middleware, RunInfo, Tool, async_trait};
use windlass_shell::{Confinement, Shell};
use windlass_tools::{Conventions, Files, Leads, Memory, SecretGuard, plan_tool};

use crate::agents::NamedAgent;
use crate::checks::{Guarded, Recheck};
use crate::connectors::Connectors;
use crate::hooks::Hooks;
use crate::models::Models;
use crate::settings::on;
use crate::surroundings::Surroundings;
use crate::{Error, OutputSchema, Settings, Warnings, Workspace};

/// The parts of the window, as divisors, that conventions and memory may fill.
const CONVENTIONS_SHARE: u64 = 6;
const MEMORY_SHARE: u64 = 20;
/// What the rules of one subdirectory may take. The model is told where to read the rest.
const NESTED_RULES_TOKENS: u64 = 2000;
/// The key, in a run's host data, of the digest of the conventions and instructions in its system prompt.
pub(crate) const CONVENTIONS: &str = "conventions";

/// The tools that keep something going: the sandbox with its jobs, databases and MCP servers.
pub struct Toolbox {
    workspace: Workspace,
    files: Files,
    shell: Shell,
    secret_guard: SecretGuard,
    protection: Option<Protection>,
    connectors: Connectors,
}

impl Toolbox {
    pub(crate) fn new(
        settings: &Settings,
        mut connectors: Connectors,
        warnings: &Warnings,
    ) -> Result<Self, Error> {
        if settings.options.is_isolated() != settings.copy.is_some() {
            return Err(Error::IsolationIsFixed);
        }
        let mut workspace = Workspace::new(settings);
        workspace.add_secrets(std::mem::take(&mut connectors.secrets));
        drop(workspace.rules(warnings)?);
        let files = workspace.files()?.nested_rules(NESTED_RULES_TOKENS);
        #[cfg(feature = "sql")]
        let files = files.describe_binary(windlass_connectors::Sql::describe_workbook);
        let shell = workspace.shell().build();
        if matches!(shell.confinement(), Confinement::None(_)) && !settings.options.hide.is_empty()
        {
            warnings.add("without a sandbox, --hide holds for the file tools but not for commands");
        }
        match shell.confinement() {
            _ if on(settings.options.no_sandbox) => {}
            Confinement::Partial(lost) => {
                warnings.add(format_args!("the sandbox is partial here: {lost}"))
            }
            Confinement::None(why) => warnings.add(format_args!(
                "there is no sandbox ({why}), so each command needs approval; --no-sandbox runs them unasked"
            )),
            _ => {}
        }
        let (protected, bash) = (workspace.protected_globs(), shell.tool());
        let is_busy = move |run: &RunInfo| !bash.running(run).is_empty();
        Ok(Self {
            protection: (!protected.is_empty())
                .then(|| Protection::new(workspace.root(), protected, is_busy)),
            secret_guard: workspace.secret_guard(),
            workspace,
            files,
            shell,
            connectors,
        })
    }

    pub(crate) fn workspace(&mut self) -> &mut Workspace {
        &mut self.workspace
    }

    /// Ends the MCP servers.
    pub async fn close(&self) {
        self.connectors.close().await;
    }

    /// An agent with the tools that act and all that guards them, and with nothing that it knows.
    pub(crate) fn bare_agent(
        &self,
        settings: &Settings,
        models: Models,
        warnings: &Warnings,
    ) -> Result<AgentBuilder, Error> {
        Ok(self.acting_agent(settings, models, &[], None, warnings)?.host_data(settings.record()))
    }

    /// The same, with what else the file tools may read, and any leads for a small model.
    fn acting_agent(
        &self,
        settings: &Settings,
        models: Models,
        readable: &[PathBuf],
        leads: Option<Leads>,
        warnings: &Warnings,
    ) -> Result<AgentBuilder, Error> {
        let (Self { workspace, shell, .. }, options) = (self, &settings.options);
        let files = readable.iter().fold(self.files.clone(), Files::allow_read);
        // A small model is given the files' names, and is only confused by more tools.
        let is_small = models.main.info().is_small;
        let tools = files
            .tools()
            .into_iter()
            .filter(|tool| !is_small || tool.spec().kind != ToolKind::List);
        let mut agent = models.agent().tools(tools);
        let asks = options.approval == Some(Mode::Ask);
        agent =
            if asks { agent.tool(shell.tool_with_read_only()) } else { agent.tool(shell.tool()) };
        if !is_small {
            agent = agent.tool(shell.job_tool());
        }
        if options.knows_patches() && !options.hooks.iter().any(Hook::overlooks_patches) {
            agent = agent.tools([files.patch_tool()]);
        }
        if let Some(command) = &options.verify {
            let (here, protection) = (workspace.meaning(command), self.protection.clone());
            let check =
                Guarded { check: shell.verifier(&here), command: command.clone(), protection };
            agent = agent.verifier(check);
            if !is_small {
                agent = agent.tool(shell.test_tool(&here));
            }
            if let Some(copy) = settings.copy.clone() {
                let (workspace, command) = (workspace.clone(), command.clone());
                agent = agent.verifier(Recheck { workspace, copy, command });
            }
        }
        let mut policy = options.policy();
        policy.require_evidence = options.require_evidence.unwrap_or(is_small);
        if options.verify.is_some()
            || options.output_schema.is_some()
            || policy.review
            || policy.require_evidence
        {
            agent = agent.allow_giving_up();
        }
        agent = agent.tools(self.connectors.tools.clone());

        // Leads quote files, so they come before any hook that screens a result.
        agent = leads.into_iter().fold(agent, AgentBuilder::middleware);
        let hooks = options.hooks.iter().map(|hook| hook.clone().workspace(workspace.root()));
        agent = hooks.fold(agent, AgentBuilder::middleware);
        agent = agent.middleware(files.consent_guard());
        agent = agent
            .middleware(workspace.approvals(files.clone(), shell, warnings)?.run_reading(asks));
        if settings.sealed {
            agent = agent.middleware(StayInside);
        }
        // It may put a file back, which the checkpoints must see.
        self.secret_guard.refresh();
        agent = agent.observer(self.secret_guard.clone());
        agent = self.protection.iter().cloned().fold(agent, AgentBuilder::observer);
        let reaches_out = on(options.allow_network)
            || !(options.allow_domain.is_empty() && options.allow_write.is_empty());
        let stay_inside = shell.confinement() == Confinement::Full && !reaches_out;
        let checkpoints = workspace.checkpoints(warnings);
        let checkpoints = checkpoints.map(|it| it.commands_stay_inside(stay_inside));
        agent = checkpoints.into_iter().fold(agent, AgentBuilder::observer);
        #[cfg(feature = "otel")]
        let agent =
            windlass_trace::Otel::from_env().into_iter().fold(agent, AgentBuilder::observer);

        let agent = agent.limits(options.limits()).policy(policy);
        Ok(agent.secrets(workspace.secrets().clone()).store(settings.home.store()))
    }

    /// The whole agent, with the conventions and surroundings as they are now. `task` picks what is
    /// remembered.
    pub(crate) async fn agent(
        &self,
        settings: &Settings,
        models: Models,
        task: &str,
        warnings: &Warnings,
    ) -> Result<(AgentBuilder, Surroundings), Error> {
        let Settings { home, workspace, options, .. } = settings;
        let ModelInfo { context_window: window, is_small, .. } = models.main.info();
        let conventions = conventions(settings, window / CONVENTIONS_SHARE);
        conventions.warnings.iter().for_each(|warning| warnings.add(warning));
        let mut record = settings.record();
        let role =
            options.agent.as_ref().map(|name| NamedAgent::find(name, home, workspace, warnings));
        let (role, sub_agents) = (role.transpose()?, models.sub_agents.clone());
        let prompt = role.as_ref().map_or("", |role| &role.prompt);
        let instructions = options.instructions.as_deref().unwrap_or_default();
        let schema = options.output_schema.as_ref().map(OutputSchema::load).transpose()?;
        let schema = schema.map(Value::from);
        let wanted = schema.as_ref().map(Value::to_string).unwrap_or_default();
        let given = [&conventions.text, prompt, instructions, &wanted].concat();
        record[CONVENTIONS] = json!(blake3::hash(given.as_bytes()).to_hex()[..16]);
        let secrets = self.workspace.secrets();
        // Leads are a search that no rule or hook would see.
        let has_leads = is_small
            && options.assist.unwrap_or_default() == Assist::All
            && !options.hooks.iter().any(|hook| hook.runs_at(When::Before))
            && !self.workspace.rules(&Warnings::default())?.guards_reading();
        let leads = has_leads.then(|| self.files.leads(task, secrets.clone()));
        let agent =
            self.acting_agent(settings, models, &conventions.readable, leads.clone(), warnings)?;
        let mut agent = agent.host_data(record);
        agent = agent.instructions(&self.connectors.instructions).instructions(&conventions.text);
        agent = agent.own_instructions(prompt).instructions(instructions);
        agent = role.iter().fold(agent, |agent, role| agent.only_tools(role.filter()));
        agent = schema
            .iter()
            .try_fold(agent, AgentBuilder::answer_schema)
            .map_err(OutputSchema::error)?;
        agent =
            Hooks::at(When::Stop, settings).within(self.workspace.root()).watch(agent, warnings);

        if secrets.values().iter().any(|secret| !secrets.withholds(secret)) {
            agent = agent.instructions(include_str!("prompts/secrets.txt"));
        }

        if !options.protect.is_empty() {
            let globs = options.protect.join(", ");
            agent = agent.instructions(&format!("You can't change or add these paths: {globs}"));
        }
        if let Some(copy) = &settings.copy {
            let original = copy.stands_for().to_string_lossy();
            agent = agent.instructions(&include_str!("prompts/copy.txt").replace("{}", &original));
        }

        let able = !is_small;
        if !on(options.no_memory) {
            let memory = Memory::new(home.memory(), workspace).runs(home.store());
            let may_write = options.approval != Some(Mode::ReadOnly);
            let is_offered =
                |tool: &Arc<dyn Tool>| able && (may_write || tool.spec().access == Access::Read);
            agent = agent.tools(memory.tools().into_iter().filter(is_offered));
            agent = agent.instructions(&memory.relevant(task, window / MEMORY_SHARE));
        }
        if able {
            agent = agent.tools([plan_tool()]).delegation_to(sub_agents);
        }
        let small = is_small.then(|| (self.files.clone(), leads));
        let surroundings = Surroundings::of(self.workspace.root(), &self.shell, small).await;
        Ok((agent.instructions(&surroundings.text), surroundings))
    }
}

fn conventions(settings: &Settings, max_tokens: u64) -> Conventions {
    let user_home = settings.environment.user_home().into_iter();
    let mut dirs: Vec<_> =
        user_home.flat_map(|home| [".claude", ".agents"].map(|name| home.join(name))).collect();
    // The later wins, and what was written for Windlass should.
    dirs.push(settings.home.config.clone());
    Conventions::load(&settings.workspace, &dirs, max_tokens)
}

/// Whoever submits a run to a server can also approve its calls, so no approval may lift the sandbox.
struct StayInside;

#[async_trait]
impl Middleware for StayInside {
    fn name(&self) -> &str {
        "worker"
    }

    async fn before(&self, call: &Call, _: &RunInfo) -> Decision {
        let leaves = ["outside_sandbox", "keep"].iter().any(|right| call.args[right] == true);
        match call.kind == ToolKind::Command && leaves {
            true => Decision::Deny(
                "no command leaves the sandbox or outlives its run on this worker".into(),
            ),
            false => Decision::Allow,
        }
    }
}
