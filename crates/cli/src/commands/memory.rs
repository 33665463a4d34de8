//! `memory`: list and remove what runs have remembered.

use anyhow::Result;
use windlass::Settings;
use windlass::host::Environment;
use windlass::tools::{Memory, Scope};

use crate::args::{self, MemoryAction};
use crate::display::warn;
use crate::exit::{misuse, print};

pub(crate) fn memory(args: args::Memory) -> Result<()> {
    let settings = Settings::new(args.dir.unwrap_or(".".into()), &Environment::current())?;
    let memory = Memory::new(settings.home.memory(), settings.workspace);
    if let Some(MemoryAction::Remove { ids }) = args.action {
        for id in ids {
            warn(format_args!("removed: {}", memory.remove(&id).map_err(misuse)?.text));
        }
        return Ok(());
    }
    let facts = memory.list()?;
    for fact in &facts {
        let source = fact.run.as_ref().map(|run| format!(" (run {run})")).unwrap_or_default();
        print(format_args!("{}  {:7}  {}{source}", fact.id, fact.scope, fact.text))?;
    }
    let [project, user] = [Scope::Project, Scope::User].map(|scope| memory.path(scope));
    let start = if facts.is_empty() { "nothing is remembered yet; " } else { "" };
    warn(format_args!("{start}the files are {} and {}", project.display(), user.display()));
    Ok(())
}
