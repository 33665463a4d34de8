//! `trust`: vouch for a project's config as it stands.

use anyhow::Result;

use crate::args::Trust;
use crate::config::{self, PROJECT_DIR};
use crate::display::warn;
use crate::exit::misuse;
use crate::home::Home;
use crate::trust;

pub(crate) fn trust(args: &Trust) -> Result<()> {
    let (home, workspace) = (Home::find()?, config::workspace(args.place.dir.as_deref())?);
    let absent = || misuse(format!("{} has no {PROJECT_DIR}/config.toml", workspace.display()));
    let file = config::project_file(&workspace).ok_or_else(absent)?;
    if args.revoke {
        trust::revoke(&home, &file)?;
        warn(format_args!("{} is no longer trusted", file.display()));
        return Ok(());
    }
    let text = config::read(&file).map_err(misuse)?.ok_or_else(absent)?;
    let keys: Vec<String> =
        config::parse(&file, &text).map_err(misuse)?.into_iter().map(|(key, _)| key).collect();
    trust::grant(&home, &file, &text)?;
    warn(format_args!(
        "{} is trusted until it changes. It sets: {}",
        file.display(),
        keys.join(", ")
    ));
    Ok(())
}
