//! What helps with a long task: the project's conventions, memory, a plan and sub-agents.

use std::path::PathBuf;

use windlass::AgentBuilder;
use windlass::tools::{Conventions, Memory, plan_tool};

use crate::config::Settings;
use crate::display::warn;
use crate::options::{Approval, on};

/// The parts of the window, as divisors, that conventions and memory may fill.
const CONVENTIONS_SHARE: u64 = 6;
const MEMORY_SHARE: u64 = 20;

pub(super) struct Knowledge {
    conventions: Conventions,
    window: u64,
}

impl Knowledge {
    pub(super) fn load(settings: &Settings, window: u64) -> Self {
        let shared = |home: PathBuf| [".claude", ".agents"].map(|name| home.join(name));
        let mut user_dirs: Vec<_> = std::env::home_dir().into_iter().flat_map(shared).collect();
        // The later wins, and what was written for Windlass should.
        user_dirs.push(settings.home.config.clone());
        let conventions =
            Conventions::load(&settings.workspace, &user_dirs, window / CONVENTIONS_SHARE);
        conventions.warnings.iter().for_each(warn);
        Self { conventions, window }
    }

    /// The skills' folders, which the file tools must be able to read.
    pub(super) fn readable(&self) -> &[PathBuf] {
        &self.conventions.readable
    }

    pub(super) fn equip(
        self,
        mut agent: AgentBuilder,
        settings: &Settings,
        task: &str,
    ) -> AgentBuilder {
        let Settings { home, workspace, options, .. } = settings;
        // The embedded model can't make use of these tools, and each one slows it down.
        let able = !options.is_embedded();
        agent = agent.instructions(&self.conventions.text);
        if !on(options.no_memory) {
            let memory = Memory::new(home.memory(), workspace).runs(home.store());
            let reads_only = options.approval == Some(Approval::ReadOnly);
            let tools = memory
                .tools()
                .into_iter()
                .filter(|tool| able && !(reads_only && tool.spec().name == "remember"));
            agent =
                agent.instructions(&memory.relevant(task, self.window / MEMORY_SHARE)).tools(tools);
        }
        if able { agent.tools([plan_tool()]).delegation() } else { agent }
    }
}
