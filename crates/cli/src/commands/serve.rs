//! `serve`: runs over HTTP.

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use windlass::host::{Ceiling, Environment, Service, Source, Warnings};
use windlass::{Host, Settings};
use windlass_server::{Server, Token};

use crate::args::serve::Serve;
use crate::display::warn;
use crate::exit::{misuse, print};
use crate::signals::Signals;

const TOKEN_VARIABLE: &str = "WINDLASS_SERVER_TOKEN";
/// What an open run may need for its journal, its sandbox and its connections.
const FILES_PER_RUN: u64 = 32;

pub(crate) async fn serve(args: Serve) -> Result<u8> {
    let Serve { port, dir, workspace, allow_model, max_runs, options } = args;
    let (environment, host) = (Environment::current(), Host::new());
    let given = environment.get(TOKEN_VARIABLE);
    let token = match given {
        Some(text) => Token::new(text)
            .ok_or_else(|| misuse(format!("{TOKEN_VARIABLE} must be ASCII, without spaces")))?,
        None => Token::random()?,
    };
    // One project's config must not reach the runs of another.
    let own = match workspace.is_empty() {
        true => Settings::load(dir.unwrap_or_else(|| ".".into()))?,
        false => Settings::of_user(&environment)?,
    };
    let mut own = own.with_layer(*options, Source::CommandLine)?;
    own.secrets.push(token.as_str().into());
    let warnings = Warnings::to(|text| warn(text));
    own.warnings().iter().for_each(|warning| warnings.add(warning));
    // A wrong model should fail now, and not in the first run.
    if let Some(model) = &own.options.model {
        host.check_model(model, &own)?;
    }
    let ceiling = Ceiling::new(own, &workspace, allow_model, &warnings)?.within_default_budgets();
    let service = Service::new(host, ceiling, max_runs.get(), warnings);
    allow_files(FILES_PER_RUN.saturating_mul(max_runs.get() as u64));

    let mut signals = Signals::listen()?;
    let taken = || format!("can't listen on port {port}; choose another with --port");
    let server = Server::bind(port).with_context(taken)?;
    for run in service.recover().await? {
        warn(format_args!("run {run} was unfinished, and goes on"));
    }
    let mut address = json!({"url": format!("http://{}", server.address()?)});
    if given.is_none() {
        address["token"] = token.as_str().into();
    }
    print(address)?;
    // The runs that are working end as in a crash, so that the next server takes them up.
    tokio::select! {
        code = signals.next() => Ok(code),
        never = server.serve(service, &token) => match never {},
    }
}

/// The usual limit of 1,024 open files would do for a few dozen runs.
fn allow_files(wanted: u64) {
    let limit = getrlimit(Resource::Nofile);
    let wanted = wanted.min(limit.maximum.unwrap_or(u64::MAX));
    if limit.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}
