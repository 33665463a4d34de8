//! `trust`: vouch for a project's config and agents as they stand.

use anyhow::Result;
use windlass::Settings;
use windlass::host::{ConfigFile, Environment};

use crate::args::Trust;
use crate::display::warn;

pub(crate) fn trust(args: &Trust) -> Result<()> {
    let Settings { home, workspace, .. } =
        Settings::new(args.place.path(), &Environment::current())?;
    let agents = home.trust_agents(&workspace, !args.revoke)?;
    let state = if args.revoke { "no longer trusted" } else { "trusted until it changes" };
    agents.iter().for_each(|file| warn(format_args!("{} is {state}", file.display())));
    if !agents.is_empty() && ConfigFile::of_project(&workspace).is_none() {
        return Ok(());
    }
    if args.revoke {
        warn(format_args!("{} is {state}", home.distrust(&workspace)?.display()));
    } else {
        let (file, options) = home.trust(&workspace)?;
        let keys = Vec::from_iter(options.keys()).join(", ");
        warn(format_args!("{} is {state}. It sets: {keys}", file.display()));
    }
    Ok(())
}
