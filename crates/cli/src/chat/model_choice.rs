//! Choosing a model, and at the first start saving the choice.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use windlass::host::{ConfigFile, Options, Source};
use windlass::{Host, Settings};

use super::console::Console;
use super::conversation::Conversation;
use crate::display::{ACTION, BOLD, DIM, Line, PLAIN, warn};

/// Asks until a model works, and saves it. `None` if the user leaves.
pub(super) async fn first_start(
    console: &mut impl Console,
    settings: &Settings,
) -> Result<Option<Conversation>> {
    console.say(vec![Line::new(BOLD, "No model is configured yet. Which one shall Windlass use?")]);
    while let Some(model) = choose(console, &settings.options).await {
        if model.is_empty() {
            continue;
        }
        let chosen = settings.clone().with(|options| options.model = Some(model.clone()))?;
        let host = Host::new();
        match Conversation::open(console, host.clone(), host.session(chosen)).await {
            Ok(None) => break,
            Ok(opened) => {
                let file = settings.home.config_file();
                match save(&file, &to_save(settings, &model)) {
                    Ok(()) => console.note(&format!("saved {model} in {}", file.display())),
                    Err(error) => warn(format_args!("could not write {}: {error}", file.display())),
                }
                return Ok(opened);
            }
            Err(error) => warn(format_args!("{error:#}")),
        }
    }
    Ok(None)
}

/// The model, and an address given by flag, without which the name would not work next time.
fn to_save(settings: &Settings, model: &str) -> Vec<(&'static str, String)> {
    let file = ConfigFile::read(&settings.home.config_file()).ok().flatten();
    let is_new = file.is_none_or(|file| file.options().is_ok_and(|own| own.base_url.is_none()));
    let by_flag = settings.sources("base_url") == [Source::CommandLine];
    let address = settings.options.base_url.clone().filter(|_| by_flag && is_new);
    [("model", model.into())].into_iter().chain(address.map(|url| ("base_url", url))).collect()
}

/// The model that the user picks or types; empty if they just press Enter.
pub(super) async fn choose(console: &mut impl Console, options: &Options) -> Option<String> {
    let offers = offers(options);
    let rows = offers.iter().zip(1..).map(|((model, why), number)| {
        let model = if model.ends_with('/') { format!("{model}…") } else { model.clone() };
        Line::new(ACTION, &format!("{number:>3} "))
            .with(PLAIN, &model)
            .with(DIM, &format!("  {why}"))
    });
    console.say(rows.collect());
    if offers.iter().all(|(model, _)| model == "local") {
        console.note(
            "For a hosted model, first set its key, such as DEEPSEEK_API_KEY or OPENAI_API_KEY.",
        );
    }
    let typed = console.ask("A number, or any PROVIDER/NAME:").await?;
    match typed.parse::<usize>().ok().and_then(|number| offers.get(number.checked_sub(1)?)) {
        Some((provider, _)) if provider.ends_with('/') => {
            let name = console.ask("The model's name:").await?;
            Some(if name.is_empty() { name } else { format!("{provider}{name}") })
        }
        Some((model, _)) => Some(model.clone()),
        None => Some(typed),
    }
}

/// Each model on offer, and why. One that ends in `/` still needs its name.
fn offers(options: &Options) -> Vec<(String, String)> {
    let is_set = |name: &&String| std::env::var_os(name).is_some_and(|key| !key.is_empty());
    let presets = options.providers().list();
    let hosted = presets.iter().filter(|preset| preset.base_url.is_some()).filter_map(|preset| {
        let key = preset.key_variables.iter().find(is_set)?;
        let name = preset.default_model.as_deref().unwrap_or_default();
        Some((format!("{}/{name}", preset.name), format!("{key} is set")))
    });
    let embedded = "a small model on this machine: no key, a large download, simple tasks only";
    hosted.chain(cfg!(feature = "local").then(|| ("local".into(), embedded.into()))).collect()
}

/// Puts the keys first, where they are in no table, in the file's own encoding and line ending.
fn save(file: &Path, keys: &[(&str, String)]) -> io::Result<()> {
    let (file, old) = match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => (file.to_owned(), vec![]),
        // A link into a repository of dotfiles must stay a link.
        old => (file.canonicalize()?, old?),
    };
    let ending = if old.contains(&b'\r') { "\r\n" } else { "\n" };
    let lines = keys
        .iter()
        .map(|(key, value)| format!("{key} = {}{ending}", toml::Value::from(value.as_str())));
    let line: String = lines.collect();
    let (mark, line): (usize, Vec<u8>) = match old[..] {
        [0xff, 0xfe, ..] => (2, line.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        [0xfe, 0xff, ..] => (2, line.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        [0xef, 0xbb, 0xbf, ..] => (3, line.into()),
        _ => (0, line.into()),
    };
    let dir = file.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(dir)?;
    let mut new = tempfile::NamedTempFile::new_in(dir)?;
    file.metadata().map_or(Ok(()), |about| new.as_file().set_permissions(about.permissions()))?;
    new.write_all(&[&old[..mark], &line, &old[mark..]].concat())?;
    new.as_file().sync_all()?;
    Ok(new.persist(&file).map(drop)?)
}
