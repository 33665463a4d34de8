//! `doctor`: each setting and where it came from, and whether what they name really works.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use clap::Args;
use serde_json::Value;
use windlass::host::{ConfigFile, Options, Warnings};
use windlass::tools::{Confinement, Sql};
use windlass::{Context, Host, Progress, Request, Settings, Workspace};
use windlass_core::text::printable;
use windlass_host::provider;

use crate::args::Configured;
use crate::display::warn;
use crate::exit::print;

const REPLY_TIME: Duration = Duration::from_secs(30);
/// The lowest output cap that every provider takes.
const REPLY_TOKENS: u64 = 16;

pub(crate) async fn doctor(args: &Configured) -> Result<u8> {
    let settings = args.place.settings(&args.options)?;
    settings.warnings().iter().for_each(warn);
    print(printable(&describe(&settings)))?;
    print("\nChecks")?;
    let options = &settings.options;
    let mut sound = true;
    let mut report = |what: &dyn Display, outcome: Result<String>| {
        sound &= outcome.is_ok();
        let (mark, text) =
            outcome.map_or_else(|error| ("FAIL", format!("{error:#}")), |text| ("ok", text));
        print(printable(&format!("  {mark:4}  {what}: {text}")))
    };
    let others = [&options.fallback_model, &options.summary_model]
        .into_iter()
        .flatten()
        .chain(&options.escalate)
        .map(String::as_str);
    for name in [options.model_name()].into_iter().chain(others) {
        report(&format_args!("model {name}"), model(name, &settings).await)?;
    }
    report(&"sandbox", sandbox(&settings))?;
    let limits = Workspace::new(&settings).shell().build().limits();
    report(
        &"limits on commands",
        limits.context("none, since this system's /proc can't measure them"),
    )?;
    let rules = Workspace::new(&settings).rules(&Warnings::to(|text| warn(text)));
    report(&"approval rules", rules.map(|_| "readable".into()).map_err(Into::into))?;
    for source in &options.db {
        let checking = async {
            Ok(Sql::new([source], &settings.workspace)?
                .check()
                .await
                .map(|()| "readable".into())?)
        };
        report(&format_args!("database {}", Sql::without_password(source)), checking.await)?;
    }
    let servers = settings.mcp_servers()?;
    if !servers.is_empty() {
        let connected = servers.connect(&settings.workspace).await;
        for warning in connected.warnings() {
            report(&"MCP", Err(anyhow::anyhow!("{warning}")))?;
        }
        if !connected.tools().is_empty() {
            report(&"MCP", Ok(format!("{} tools are offered", connected.tools().len())))?;
        }
        connected.shutdown().await;
    }
    Ok(u8::from(!sound))
}

fn describe(settings: &Settings) -> String {
    let Settings { home, workspace, options, .. } = settings;
    let user = home.config_file();
    let absent = if user.exists() { "" } else { " (absent)" };
    let project =
        ConfigFile::of_project(workspace).map_or("none".into(), |file| file.display().to_string());
    let mut text = format!(
        "Places\n  workspace       {}\n  user config     {}{absent}\n  project config  {project}\n  runs, memory    {}\n\nSettings\n",
        workspace.display(),
        user.display(),
        home.data.display(),
    );
    let mut row = |key: &str, value: &str| {
        let sources = Vec::from_iter(settings.sources(key).iter().map(ToString::to_string));
        let sources = if sources.is_empty() { "default".into() } else { sources.join(" and ") };
        text += &format!("  {key:17} {value:30}  {sources}\n");
    };
    let set = &settings.record()["options"];
    for argument in Options::augment_args(clap::Command::new("")).get_arguments() {
        let key = argument.get_id().as_str().trim_end_matches("_rule");
        let help = argument.get_help().map(ToString::to_string).unwrap_or_default();
        let default = help.split_once("[default: ").map(|(_, rest)| rest.trim_end_matches(']'));
        match &set[key] {
            Value::Null => row(
                key,
                default.unwrap_or(if argument.is_require_equals_set() { "false" } else { "none" }),
            ),
            value => row(key, value.as_str().unwrap_or(&value.to_string())),
        }
    }
    // Only the names: a table may hold a key.
    let tables = [
        options.providers.keys().map(String::as_str).collect(),
        options.models.keys().map(String::as_str).collect(),
        options.mcp_servers.names().collect(),
        options.hooks.iter().map(windlass::Middleware::name).collect::<Vec<_>>(),
    ];
    let keys = ["providers", "models", "mcpServers", "hooks"];
    for (key, names) in keys.into_iter().zip(tables).filter(|(_, names)| !names.is_empty()) {
        row(key, &names.join(", "));
    }
    text
}

/// Sends a hosted model one tiny request, which is the only real check of an address and a key.
async fn model(name: &str, settings: &Settings) -> Result<String> {
    let model = Host::new().model(name, settings, &Warnings::to(|text| warn(text))).await?;
    let info = model.info();
    if provider(name) == "local" {
        return Ok(format!(
            "{} needs no key, and is fetched and checked at its first use",
            info.name
        ));
    }
    let (context, progress) = (Context::from_prompt("Say OK."), Progress::default());
    let mut request = Request::new(&context, REPLY_TOKENS);
    request.is_step = false;
    tokio::time::timeout(REPLY_TIME, model.reply(request, &progress))
        .await
        .context("no reply in 30 seconds")??;
    let price = info.price.map_or("an unknown price".into(), |price| {
        format!("{} in and {} out per million", price.input, price.output)
    });
    Ok(format!("it replies; a window of {} tokens, {price}", info.context_window))
}

fn sandbox(settings: &Settings) -> Result<String> {
    match Workspace::new(settings).shell().build().confinement() {
        _ if settings.options.no_sandbox == Some(true) => Ok("turned off".into()),
        Confinement::Partial(lost) => bail!("partial; {lost}"),
        Confinement::None(why) => bail!("none ({why}); each command will need approval"),
        _ => Ok("every protection holds".into()),
    }
}
