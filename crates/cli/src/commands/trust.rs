//! `trust`: vouch for a project's config as it stands.

use anyhow::Result;
use windlass::Settings;
use windlass::host::Environment;

use crate::args::Trust;
use crate::display::warn;

pub(crate) fn trust(args: &Trust) -> Result<()> {
    let Settings { home, workspace, .. } =
        Settings::new(args.place.path(), &Environment::current())?;
    if args.revoke {
        warn(format_args!("{} is no longer trusted", home.distrust(&workspace)?.display()));
    } else {
        let (file, options) = home.trust(&workspace)?;
        let keys = Vec::from_iter(options.keys()).join(", ");
        warn(format_args!("{} is trusted until it changes. It sets: {keys}", file.display()));
    }
    Ok(())
}
