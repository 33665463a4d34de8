//! The file tools and the shell, and what confines them.

use std::path::PathBuf;

use anyhow::Result;
use windlass::tools::{Confinement, Files, Shell, ShellBuilder, credential_stores};
use windlass::{AgentBuilder, Secrets};

use crate::config::{self, PROJECT_DIR, Settings};
use crate::display::warn;
use crate::options::{Approval, on};

pub(super) fn equip(
    agent: AgentBuilder,
    settings: &Settings,
    key_variables: &[String],
    secrets: &Secrets,
    readable: &[PathBuf],
) -> Result<AgentBuilder> {
    let Settings { workspace, options, .. } = settings;
    let files = Files::new(workspace)?;
    let files = options.allow_read.iter().chain(readable).fold(files, Files::allow_read);
    let files = options.allow_write.iter().fold(files, Files::allow_write);
    let files = protected(settings).iter().fold(files, Files::protect);
    let files = hidden(settings).iter().fold(files, Files::hide);

    let shell = shell(settings).remove_env(key_variables).secrets(secrets.clone()).build();
    let confinement = shell.confinement();
    match &confinement {
        _ if on(options.no_sandbox) => {}
        Confinement::Partial(lost) => warn(format_args!("the sandbox is partial here: {lost}")),
        Confinement::None(why) => warn(format_args!(
            "there is no sandbox ({why}), so each command needs approval; --no-sandbox runs them unasked"
        )),
        _ => {}
    }

    let agent = agent.tools(files.tools()).tool(shell.tool());
    let agent = super::permissions::equip(agent, settings, &confinement, files)?;
    let agent = agent.instructions(&format!(
        "The workspace is {}. Paths are relative to it.",
        workspace.display()
    ));
    Ok(match &options.verify {
        Some(command) => agent.tool(shell.test_tool(command)).verifier(shell.verifier(command)),
        None => agent,
    })
}

pub(crate) fn shell(settings: &Settings) -> ShellBuilder {
    let options = &settings.options;
    let shell = Shell::builder(&settings.workspace)
        .sandbox(!on(options.no_sandbox))
        .allow_network(on(options.allow_network))
        .read_only(options.approval == Some(Approval::ReadOnly));
    let shell = options.allow_write.iter().fold(shell, ShellBuilder::allow_write);
    // Guarding an absent directory takes a placeholder, which would trip `git clone` and
    // `git stash -u`. A config that a command creates there is untrusted anyway.
    let own = settings.workspace.join(PROJECT_DIR);
    let guarded = protected(settings)
        .into_iter()
        .filter(|path| *path != own || path.symlink_metadata().is_ok());
    let shell = guarded.fold(shell, ShellBuilder::protect);
    hidden(settings).iter().fold(shell, ShellBuilder::hide)
}

/// What a run must not change, since it would change what later runs may do.
fn protected(settings: &Settings) -> Vec<PathBuf> {
    let project =
        config::project_file(&settings.workspace).and_then(|file| Some(file.parent()?.to_owned()));
    settings
        .home
        .owned()
        .into_iter()
        .chain([settings.workspace.join(PROJECT_DIR)])
        .chain(project)
        .collect()
}

/// What a run must not read. The user's config may hold keys.
fn hidden(settings: &Settings) -> Vec<PathBuf> {
    credential_stores()
        .into_iter()
        .chain([settings.home.config_file()])
        .chain(settings.hidden.clone())
        .collect()
}
