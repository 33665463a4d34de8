//! Holding a client's request within the options of the machine that serves it.

use std::path::{Path, PathBuf};

use serde_json::json;
use windlass_approvals::Mode;
use windlass_shell::{Confinement, credential_stores};

use crate::settings::{Offer, on};
use crate::{
    ByteSize, Error, Options, Request, Settings, Source, Time, Warnings, Workspace, Written,
    provider,
};

/// An operator's options: the defaults of every run, and the widest that a client may ask for.
pub struct Ceiling {
    own: Settings,
    /// What a request is held against.
    widest: Options,
    workspaces: Vec<PathBuf>,
    models: Vec<String>,
}

impl Ceiling {
    /// Runs may work in `workspaces` or below or, if there are none, in that of `own` alone. They may
    /// name these `models` or providers beside the operator's. It fails if its options can't be kept.
    pub fn new(
        mut own: Settings,
        workspaces: &[PathBuf],
        models: Vec<String>,
        warnings: &Warnings,
    ) -> Result<Self, Error> {
        let found = workspaces.iter().map(|dir| {
            let absent =
                || Error::Refused(format!("--workspace {} is not a directory", dir.display()));
            dir.canonicalize().ok().filter(|dir| dir.is_dir()).ok_or_else(absent)
        });
        let workspaces: Vec<PathBuf> = found.collect::<Result<_, _>>()?;
        own.workspace = workspaces.first().cloned().unwrap_or(own.workspace);
        let workspace = Workspace::new(&own);
        drop(workspace.rules(warnings)?);
        own.sealed = !on(own.options.no_sandbox);
        if let (Confinement::None(why), true) =
            (workspace.shell().build().confinement(), own.sealed)
        {
            return Err(Error::Refused(format!(
                "there is no sandbox here ({why}); --no-sandbox gives runs all of this process's rights"
            )));
        }
        Ok(Self { widest: own.options.clone(), own, workspaces, models })
    }

    /// Makes each default budget a limit too. Otherwise a client may raise one that is not set.
    #[must_use]
    pub fn within_default_budgets(mut self) -> Self {
        let (limits, widest) = (self.widest.limits(), &mut self.widest);
        (widest.max_steps, widest.max_tool_calls) = (Some(limits.steps), Some(limits.tool_calls));
        (widest.max_tokens, widest.max_cost) = (Some(limits.tokens), Some(limits.cost_usd));
        widest.timeout = format!("{}ms", limits.time_ms).parse().ok();
        self
    }

    /// Whether runs may work in `dir`, which need no longer exist.
    pub(crate) fn has_workspace(&self, dir: &Path) -> bool {
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.into());
        dir == self.own.workspace || self.workspaces.iter().any(|root| dir.starts_with(root))
    }

    /// The operator's own settings.
    pub fn settings(&self) -> &Settings {
        &self.own
    }

    /// The settings for `request`, unless its workspace is not here, or it asks for too much.
    pub fn admit(&self, request: &Request) -> Result<Settings, Error> {
        let Self { own, widest, workspaces, models } = self;
        let dir = request.workspace().unwrap_or(Path::new(""));
        if !(dir.is_absolute() && self.has_workspace(dir) && dir.is_dir()) {
            let roots: Vec<_> = workspaces.iter().map(|root| root.display().to_string()).collect();
            let places = match roots.is_empty() {
                true => format!("runs work in {} alone", own.workspace.display()),
                false => format!("name a directory in {}", roots.join(" or ")),
            };
            let dir = dir.display();
            return Err(Error::Refused(format!("there is no workspace {dir} here; {places}")));
        }
        let settings = Settings::load_in(dir, &own.environment)?;
        let mut settings = settings.with_layer(own.options.clone(), Source::CommandLine)?;
        settings.hidden.clone_from(&own.hidden);
        let (asked, offer) = (request.options()?, Offer::new(widest, models));
        if asked.model.is_none() {
            settings.model_of_agent(&asked).iter().try_for_each(|name| offer.check(name))?;
        }
        let added = confine(asked, widest, models, &settings)?;
        let request = json!(Request::of(Some(dir.into()), added.clone()));
        let mut settings = settings.with_layer(added, Source::Program)?;
        (settings.hidden, settings.secrets) = (own.hidden.clone(), own.secrets.clone());
        (settings.request, settings.sealed) = (Some(request), own.sealed);
        settings.offer = Some(offer);
        Ok(settings)
    }
}

/// The options that `asked` adds to `widest`, or an error that names the first that would widen it.
/// `models` are the providers and models that may be named beside those of `widest`.
fn confine(
    mut asked: Options,
    widest: &Options,
    models: &[String],
    settings: &Settings,
) -> Result<Options, Error> {
    let workspace = &settings.workspace;
    // With no `..`, an option that is added later does not compile until it has a rule here.
    let Options {
        model,
        base_url,
        price,
        fallback_model,
        summary_model,
        escalate,
        max_steps,
        max_tool_calls,
        max_tokens,
        max_cost,
        max_cost_per_day,
        timeout,
        verify,
        require_evidence,
        review,
        plan,
        approval,
        no_sandbox,
        allow_network,
        allow_domain,
        allow_host,
        max_memory,
        max_processes,
        min_free_disk,
        allow_read,
        allow_write,
        reveal,
        allow,
        db,
        mcp_config,
        isolate,
        parallel,
        no_checkpoints,
        no_memory,
        agent,
        instructions,
        output_schema,
        providers,
        models: model_tables,
        mcp_servers,
        hooks,
        retries,
        verify_rounds,
        attempts,
        // These stay within the budgets, or only narrow.
        context_window: _,
        protocol: _,
        assist: _,
        reasoning: _,
        stall_repeats: _,
        stall_wait: _,
        hide: _,
        protect: _,
        deny: _,
        stop_on: _,
    } = &mut asked;
    (*providers, *model_tables, *mcp_servers, *hooks) = Default::default();

    let public = widest.clone().without_secrets();
    let offer = Offer::new(widest, models);
    for name in model.iter().chain(&*fallback_model).chain(&*summary_model).chain(&*escalate) {
        offer.check(name)?;
    }
    let same_provider =
        model.as_ref().is_none_or(|name| provider(name) == provider(widest.model_name()));
    // A command that checks the answer passes no rule, hook or approval.
    let is_guarded =
        !(widest.deny.is_empty() && widest.stop_on.is_empty() && widest.hooks.is_empty())
            || widest.approval.unwrap_or_default() != Default::default();
    let time = |options: &Option<Written<Time>>| options.as_ref().map(|time| time.value.0);
    let bytes = |size: &Option<Written<ByteSize>>| size.as_ref().map(|size| size.value.0);
    let rate = |price: &Option<Written<_>>| price.as_ref().map(|price| price.value);
    let is_priced = widest.max_cost.or(widest.max_cost_per_day).is_some() || widest.price.is_some();
    let is_local = |source: &String| {
        let (named, hidden) = (workspace.join(source), Workspace::new(settings).hidden());
        named.canonicalize().is_ok_and(|file| {
            let is_private = hidden.is_hidden(&named) || hidden.is_hidden(&file);
            file.starts_with(workspace) && !is_private && !is_credential(&file)
        })
    };
    let widens = [
        ("base-url", base_url.is_some() && (*base_url != public.base_url || !same_provider)),
        ("price", price.is_some() && is_priced && rate(price) != rate(&widest.price)),
        ("max-steps", exceeds(*max_steps, widest.max_steps)),
        ("max-tool-calls", exceeds(*max_tool_calls, widest.max_tool_calls)),
        ("max-tokens", exceeds(*max_tokens, widest.max_tokens)),
        ("max-cost", exceeds(*max_cost, widest.max_cost)),
        ("max-cost-per-day", exceeds(*max_cost_per_day, widest.max_cost_per_day)),
        ("retries", exceeds(*retries, widest.retries)),
        ("verify-rounds", exceeds(*verify_rounds, widest.verify_rounds)),
        ("attempts", exceeds(*attempts, widest.attempts)),
        ("timeout", exceeds(time(timeout), time(&widest.timeout))),
        (
            "verify",
            verify.is_some() && *verify != widest.verify && (is_guarded || widest.verify.is_some()),
        ),
        ("require-evidence", *require_evidence == Some(false) && on(widest.require_evidence)),
        ("review", *review == Some(false) && on(widest.review)),
        ("plan", *plan == Some(false) && on(widest.plan)),
        ("approval", exceeds(widest.approval.map(strictness), approval.map(strictness))),
        ("no-sandbox", on(*no_sandbox) && !on(widest.no_sandbox)),
        ("allow-network", on(*allow_network) && !on(widest.allow_network)),
        (
            "allow-domain",
            !on(widest.allow_network) && !is_among(allow_domain, &widest.allow_domain),
        ),
        // These guard the worker's machine, so one that it has not set keeps its default.
        ("max-memory", bytes(max_memory) > bytes(&widest.max_memory)),
        ("max-processes", *max_processes > widest.max_processes),
        (
            "min-free-disk",
            min_free_disk.is_some() && bytes(min_free_disk) != bytes(&widest.min_free_disk),
        ),
        ("allow-host", !is_among(allow_host, &widest.allow_host)),
        (
            "allow-read",
            !allow_read
                .iter()
                .all(|path| is_below(path, widest.allow_read.iter().chain(&widest.allow_write))),
        ),
        ("allow-write", !allow_write.iter().all(|path| is_below(path, &widest.allow_write))),
        ("reveal", !is_among(reveal, &widest.reveal)),
        ("allow", !is_among(allow, &widest.allow)),
        ("db", !db.iter().all(|source| public.db.contains(source) || is_local(source))),
        ("mcp-config", !is_among(mcp_config, &widest.mcp_config)),
        ("isolate", *isolate == Some(false) && on(widest.isolate)),
        // Each attempt may take as much of the machine as a run.
        ("parallel", parallel.is_some_and(|lanes| lanes > widest.lanes())),
        ("no-checkpoints", on(*no_checkpoints) && !on(widest.no_checkpoints)),
        ("agent", replaces(agent, &widest.agent)),
        ("instructions", replaces(instructions, &widest.instructions)),
        ("output-schema", replaces(output_schema, &widest.output_schema)),
        ("no-memory", *no_memory == Some(false) && on(widest.no_memory)),
    ];
    if let Some((flag, _)) = widens.into_iter().find(|(_, widens)| *widens) {
        return Err(Error::Refused(format!(
            "--{flag} goes beyond what the operator allows; leave it out, or ask the operator"
        )));
    }
    // These add nothing to the worker's own, which have the passwords, and may be changed later.
    (*base_url, *allow_read, *allow_write, *allow_host, *allow, *mcp_config) = Default::default();
    allow_domain.clear();
    db.retain(|source| !public.db.contains(source));
    db.iter_mut().for_each(|source| *source = workspace.join(&*source).to_string_lossy().into());
    Ok(asked)
}

fn exceeds<T: PartialOrd>(asked: Option<T>, most: Option<T>) -> bool {
    asked.zip(most).is_some_and(|(asked, most)| asked > most)
}

fn replaces<T: PartialEq>(asked: &Option<T>, own: &Option<T>) -> bool {
    asked.is_some() && own.is_some() && asked != own
}

fn strictness(mode: Mode) -> usize {
    [Mode::Auto, Mode::Ask].iter().position(|laxer| *laxer == mode).unwrap_or(usize::MAX)
}

fn is_among<T: PartialEq>(asked: &[T], allowed: &[T]) -> bool {
    asked.iter().all(|item| allowed.contains(item))
}

/// Whether `path` exists, and is one of `roots` or inside one, once links are followed.
fn is_below<P: AsRef<Path>>(path: &Path, roots: impl IntoIterator<Item = P>) -> bool {
    let mut roots = roots.into_iter().filter_map(|root| root.as_ref().canonicalize().ok());
    path.canonicalize().is_ok_and(|path| roots.any(|root| path.starts_with(root)))
}

fn is_credential(file: &Path) -> bool {
    is_below(file, credential_stores())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(worker: &str, run: &str) -> Result<Options, Error> {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        ["work", "shared/sub"]
            .iter()
            .for_each(|dir| std::fs::create_dir_all(root.join(dir)).unwrap());
        ["work/in.csv", "out.csv"]
            .iter()
            .for_each(|file| std::fs::write(root.join(file), "a\n").unwrap());
        std::os::unix::fs::symlink(root.join("out.csv"), root.join("work/link.csv")).unwrap();
        let parse = |text: &str| {
            toml::from_str(&text.replace("; ", "\n").replace("ROOT", root.to_str().unwrap()))
                .unwrap()
        };
        let environment =
            crate::Environment::new([("WINDLASS_HOME", root.join("home").to_str().unwrap())]);
        let settings = Settings::new(root.join("work"), &environment).unwrap();
        confine(parse(run), &parse(worker), &["kimi".into(), "glm/one".into()], &settings)
    }

    #[test]
    fn no_option_widens_the_workers() {
        let address = "model = 'compatible/a'; base_url = 'http://a.test'";
        for (worker, run, named) in [
            ("model = 'deepseek/a'", "model = 'deepseek/b'", "deepseek/b"),
            ("", "fallback_model = 'glm/two'", "glm/two"),
            ("", "summary_model = 'kimi-like/a'", "kimi-like/a"),
            ("", "escalate = ['kimi/a', 'glm/two']", "glm/two"),
            (address, "base_url = 'http://b.test'", "--base-url"),
            (address, "model = 'kimi/a'; base_url = 'http://a.test'", "--base-url"),
            ("max_cost = 1", "price = '0,0'", "--price"),
            ("max_steps = 5", "max_steps = 6", "--max-steps"),
            ("max_tool_calls = 5", "max_tool_calls = 6", "--max-tool-calls"),
            ("max_tokens = 5", "max_tokens = 6", "--max-tokens"),
            ("max_cost = 1", "max_cost = 1.5", "--max-cost"),
            ("max_cost_per_day = 1", "max_cost_per_day = 2", "--max-cost-per-day"),
            ("max_cost_per_day = 1", "price = '0,0'", "--price"),
            ("retries = 1", "retries = 2", "--retries"),
            ("verify_rounds = 1", "verify_rounds = 2", "--verify-rounds"),
            ("attempts = 1", "attempts = 2", "--attempts"),
            ("timeout = '1m'", "timeout = '61s'", "--timeout"),
            ("deny = ['bash(curl *)']", "verify = 'curl x'", "--verify"),
            ("approval = 'read-only'", "verify = 'touch x'", "--verify"),
            ("verify = 'make test'", "verify = 'true'", "--verify"),
            ("review = true", "review = false", "--review"),
            ("require_evidence = true", "require_evidence = false", "--require-evidence"),
            ("plan = true", "plan = false", "--plan"),
            ("approval = 'ask'", "approval = 'auto'", "--approval"),
            ("approval = 'read-only'", "approval = 'ask'", "--approval"),
            ("agent = 'reader'", "agent = 'writer'", "--agent"),
            ("instructions = 'a'", "instructions = ''", "--instructions"),
            ("", "no_sandbox = true", "--no-sandbox"),
            ("", "allow_network = true", "--allow-network"),
            ("allow_domain = ['a']", "allow_domain = ['b']", "--allow-domain"),
            ("", "max_memory = '1T'", "--max-memory"),
            ("allow_host = ['a']", "allow_host = ['b']", "--allow-host"),
            ("", "allow_read = ['ROOT']", "--allow-read"),
            ("", "reveal = ['.env']", "--reveal"),
            ("allow_read = ['ROOT']", "allow_write = ['ROOT']", "--allow-write"),
            ("allow_write = ['ROOT/shared']", "allow_write = ['ROOT/shared/..']", "--allow-write"),
            ("", "allow = ['bash(git push *)']", "--allow "),
            ("", "db = ['postgres://db.test/a']", "--db"),
            ("", "db = ['../out.csv']", "--db"),
            ("", "db = ['link.csv']", "--db"),
            ("", "mcp_config = ['ROOT/work/in.csv']", "--mcp-config"),
            ("isolate = true", "isolate = false", "--isolate"),
            ("", "parallel = 2", "--parallel"),
            ("", "no_checkpoints = true", "--no-checkpoints"),
            ("no_memory = true", "no_memory = false", "--no-memory"),
        ] {
            let refusal = verdict(worker, run).err().map(|error| error.to_string());
            assert!(refusal.as_ref().is_some_and(|why| why.contains(named)), "{run}: {refusal:?}");
        }
    }

    #[test]
    fn what_narrows_or_repeats_the_workers_passes() {
        for (worker, run) in [
            (
                "model = 'deepseek/a'",
                "model = 'deepseek/a'; fallback_model = 'kimi/b'; summary_model = 'glm/one'",
            ),
            ("max_steps = 5", "max_steps = 5; max_tokens = 99999999999"),
            (
                "approval = 'ask'; allow_network = true",
                "approval = 'read-only'; allow_network = false",
            ),
            ("allow_write = ['ROOT/shared']", "allow_read = ['ROOT/shared/sub']"),
            ("", "db = ['in.csv']; verify = 'make test'; deny = ['bash']; plan = true"),
        ] {
            assert!(verdict(worker, run).is_ok(), "{run}");
        }
    }

    #[test]
    fn secrets_and_tables_are_the_workers_alone() {
        let worker = "db = ['postgres://me:dummy-password@db.test/a']";
        let run = "db = ['postgres://me@db.test/a']; [[hooks]]; name = 'a'; command = 'true'";
        let added = verdict(worker, run).unwrap();
        assert_eq!((added.db.len(), added.hooks.len()), (0, 0));
    }
}
