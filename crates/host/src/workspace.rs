//! The directory that a run works in, and what confines it there.

use std::path::{Path, PathBuf};

use windlass_approvals::{Approvals, Mode};
use windlass_checkpoint::{Checkpoints, WorkingCopy};
use windlass_runtime::{Hidden, PathGlob, Protected, Secrets, StandIn};
use windlass_shell::{Confinement, Shell, ShellBuilder, credential_stores};
use windlass_tools::{Files, SecretGuard};

use crate::agents::BUILT_IN;
use crate::settings::{PROJECT_DIR, on};
use crate::{ConfigFile, Environment, Error, Home, Options, Settings, Warnings};

/// A root, what may be read, written or seen, the network and the secrets. The file tools, shell,
/// approvals and checkpoints that it makes agree with each other.
#[derive(Clone)]
pub struct Workspace {
    root: PathBuf,
    /// The copy that `root` is in, if it is in one.
    copy: Option<WorkingCopy>,
    home: Home,
    options: Options,
    hidden: Vec<PathBuf>,
    key_variables: Vec<String>,
    secrets: Secrets,
}

impl Workspace {
    /// The one that `settings` describe.
    pub fn new(settings: &Settings) -> Self {
        let Settings { home, workspace, options, hidden, secrets, environment, .. } = settings;
        let key_variables = options.providers().key_variables();
        let keys = key_variables.iter().filter_map(|name| environment.get(name));
        let secrets = Secrets::new(keys.chain(secrets.iter().map(String::as_str)));
        let revealed = options.reveal.iter().filter_map(|it| PathGlob::new(workspace, it).ok());
        let revealed: Vec<_> = revealed.collect();
        // Commands inherit the process's variables, whatever the settings were resolved in.
        for (name, value) in environment.variables().chain(Environment::current().variables()) {
            if !revealed.iter().any(|glob| glob.covers(&workspace.join(name))) {
                secrets.learn_variable(name, value);
            }
        }
        // The user's config may hold keys.
        let hidden = [vec![home.config_file(), home.mcp_logins()], hidden.clone()].concat();
        let (root, home, options) = (settings.root(), home.clone(), options.clone());
        Self { root, copy: settings.copy.clone(), home, options, hidden, key_variables, secrets }
    }

    /// The same rules around another directory, such as a copy of this one.
    pub fn at(self, root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), ..self }
    }

    pub(crate) fn set_approval(&mut self, mode: Option<Mode>) {
        self.options.approval = mode;
    }

    /// The same rules around a copy, which stands in for its original.
    pub fn in_copy(self, copy: WorkingCopy) -> Self {
        Self { root: copy.workspace(), copy: Some(copy), ..self }
    }

    /// Its directory.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The values that must be masked.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// What finds the secrets in its `.env` files for [`secrets`](Self::secrets), and keeps them whole.
    pub fn secret_guard(&self) -> SecretGuard {
        SecretGuard::new(&self.root, self.secrets.clone(), self.hidden())
    }

    /// What no tool or command may read.
    pub fn hidden(&self) -> Hidden {
        // Other runs may be of other projects, or of a service's other users.
        let private = credential_stores().into_iter().chain([self.home.runs(), self.home.memory()]);
        let hidden =
            private.chain([self.home.copies()]).fold(Hidden::default(), Hidden::by_default);
        let hidden =
            self.copy.iter().filter_map(|it| it.top().parent()).fold(hidden, Hidden::except);
        // The runs' checkpoints hold copies of the files that the user hides.
        let runs = (!self.options.hide.is_empty()).then(|| self.home.runs());
        let copied = self.hidden.iter().map(|path| self.path(path));
        let hidden = copied.chain(self.hidden.clone()).chain(runs).fold(hidden, Hidden::path);
        let hidden = self.globs(&self.options.hide).into_iter().fold(hidden, Hidden::hide);
        self.globs(&self.options.reveal).into_iter().fold(hidden, Hidden::reveal)
    }

    /// What the user lets no tool or command change.
    pub fn protected_globs(&self) -> Protected {
        let patterns = self.options.protect.iter().map(|pattern| self.pattern(pattern));
        patterns
            .fold(Protected::default(), |all, it| all.clone().and(&self.root, &it).unwrap_or(all))
    }

    /// The file tools.
    pub fn files(&self) -> Result<Files, Error> {
        let files = Files::new(&self.root)?.protected(self.protected_globs());
        let files = self.options.allow_read.iter().fold(files, Files::allow_read);
        let files = self.options.allow_write.iter().fold(files, Files::allow_write);
        let files = self.protected().iter().fold(files, Files::protect);
        let files = self.stand_in().into_iter().fold(files, Files::stand_in);
        Ok(files.hidden(self.hidden()))
    }

    /// The shell.
    pub fn shell(&self) -> ShellBuilder {
        let options = &self.options;
        let shell = Shell::builder(&self.root)
            .sandbox(!on(options.no_sandbox))
            .allow_network(on(options.allow_network))
            .read_only(options.approval == Some(Mode::ReadOnly))
            .remove_env(&self.key_variables)
            .secrets(self.secrets.clone());
        let writable = options.allow_write.iter().map(|path| self.path(path));
        let shell = writable.fold(shell, ShellBuilder::allow_write);
        let shell = self.stand_in().into_iter().fold(shell, ShellBuilder::stand_in);
        let shell = options.domains().fold(shell, ShellBuilder::allow_domain);
        let shell = options.max_memory.iter().fold(shell, |it, size| it.max_memory(size.value.0));
        let shell = options.max_processes.into_iter().fold(shell, ShellBuilder::max_processes);
        let shell =
            options.min_free_disk.iter().fold(shell, |it, size| it.min_free_disk(size.value.0));
        let own = self.root.join(PROJECT_DIR);
        let shell = shell.protect_versioned(&own);
        let guarded = self.protected().into_iter().filter(|path| *path != own);
        let guarded = guarded.chain(self.copy.iter().flat_map(WorkingCopy::shared_with_git));
        let shell = guarded.fold(shell, ShellBuilder::protect);
        shell.protected(self.protected_globs()).hidden(self.hidden())
    }

    /// What judges the calls of these `files` and this `shell`.
    pub fn approvals(
        &self,
        files: Files,
        shell: &Shell,
        warnings: &Warnings,
    ) -> Result<Approvals, Error> {
        let confined = !matches!(shell.confinement(), Confinement::None(_));
        Ok(self
            .rules(warnings)?
            .workspace(&self.root)
            .confined(confined)
            .ask_each_command(!confined && !on(self.options.no_sandbox))
            .network(on(self.options.allow_network) || !self.options.allow_domain.is_empty())
            .preview(move |call| files.preview(call)))
    }

    /// The approval mode and rules alone. It fails if a rule can't be read.
    pub fn rules(&self, warnings: &Warnings) -> Result<Approvals, Error> {
        let Options { approval, allow, deny, stop_on, .. } = &self.options;
        let rules = Approvals::new(approval.unwrap_or_default());
        let rules = allow.iter().try_fold(rules, |rules, rule| rules.allow(rule))?;
        let rules = deny.iter().try_fold(rules, |rules, rule| rules.deny(rule))?;
        let rules = stop_on.iter().try_fold(rules, |rules, rule| rules.stop(rule))?;
        let built_in: Vec<&str> = BUILT_IN.split(' ').collect();
        for rule in rules.idle_rules(&built_in).into_iter().filter(|rule| !rule.contains("mcp")) {
            warnings.add(format_args!(
                "the rule `{rule}` is about no built-in tool; a command is written as `bash({rule})`"
            ));
        }
        Ok(rules)
    }

    /// What saves the files before each change, unless that is turned off.
    pub fn checkpoints(&self, warnings: &Warnings) -> Option<Checkpoints> {
        let warnings = warnings.clone();
        let checkpoints = Checkpoints::new(&self.root)
            .share_through(self.home.data.join("workspaces"))
            .on_warning(move |text| warnings.add(text));
        let excluded = self.owned().into_iter().chain(credential_stores());
        (!on(self.options.no_checkpoints)).then(|| excluded.fold(checkpoints, Checkpoints::exclude))
    }

    pub(crate) fn add_secrets(&mut self, more: Vec<String>) {
        self.secrets = self.secrets.and(&Secrets::new(more));
    }

    /// What a run must not change, since it would change what later runs may do.
    fn protected(&self) -> Vec<PathBuf> {
        let project = ConfigFile::of_project(&self.root);
        let project = project.and_then(|file| Some(file.parent()?.to_owned()));
        self.owned().into_iter().chain([self.root.join(PROJECT_DIR)]).chain(project).collect()
    }

    /// Windlass's own directories, without the one that holds this copy.
    fn owned(&self) -> Vec<PathBuf> {
        let Some(copy) = &self.copy else { return self.home.owned().into() };
        let real = self.home.owned().map(|dir| dir.canonicalize().unwrap_or(dir));
        let (around, mut owned): (Vec<_>, Vec<_>) =
            real.into_iter().partition(|dir| copy.dir().starts_with(dir));
        let entries = around.iter().flat_map(std::fs::read_dir).flatten().flatten();
        owned.extend(entries.map(|entry| entry.path()).filter(|it| !copy.dir().starts_with(it)));
        owned
    }

    fn stand_in(&self) -> Option<StandIn> {
        self.copy.as_ref().map(|copy| StandIn::new(copy.stands_for(), copy.top()))
    }

    /// What the user's `text`, such as a command, means here. It may name the original of a copy.
    pub(crate) fn meaning(&self, text: &str) -> String {
        self.stand_in().map_or(text.into(), |stand_in| stand_in.text(text))
    }

    fn path(&self, path: &Path) -> PathBuf {
        self.stand_in().map_or(path.into(), |stand_in| stand_in.path(path))
    }

    fn pattern(&self, pattern: &str) -> String {
        let at_home = pattern.strip_prefix("~/").zip(std::env::home_dir());
        let whole = at_home.map_or(pattern.into(), |(rest, home)| home.join(rest));
        let meant = self.path(&whole);
        if meant == whole { pattern.into() } else { meant.to_string_lossy().into() }
    }

    /// The patterns as globs. Those that are none were refused with the settings.
    fn globs(&self, patterns: &[String]) -> Vec<PathGlob> {
        patterns.iter().filter_map(|it| PathGlob::new(&self.root, &self.pattern(it)).ok()).collect()
    }
}
