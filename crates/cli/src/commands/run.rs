//! `run`, `resume` and `fork`: the three ways to set the loop going.

use anyhow::Result;
use windlass::host::SessionBuilder;
use windlass::{Host, Journal};

use crate::args::{self, Working};
use crate::follow::Follower;
use crate::input;

pub(crate) async fn run(args::Run { task, working }: args::Run) -> Result<u8> {
    let settings = working.place.settings(&working.options)?;
    let task = input::message(input::task(&task)?, &working.image)?;
    Follower::follow(Host::new().session(settings), &working, |session| session.send(task)).await
}

pub(crate) async fn resume(args::Resume { named, response, working }: args::Resume) -> Result<u8> {
    let host = Host::new();
    let journal = host.store()?.open(&host.find(&named.run, working.place.path())?)?;
    let (answer, message) = response.split();
    let message = input::follow_up(message, &working.image)?;
    let session = reopen(&host, journal, &working)?;
    Follower::follow(session, &working, |session| session.resume(answer, message)).await
}

pub(crate) async fn fork(args::Fork { named, at, message, working }: args::Fork) -> Result<u8> {
    let host = Host::new();
    let (store, message) = (host.store()?, input::follow_up(message, &working.image)?);
    let journal = store.fork(&host.find(&named.run, working.place.path())?, at)?;
    let (fork, mut has_begun) = (journal.state().run().clone(), false);
    let code = async {
        Follower::follow(reopen(&host, journal, &working)?, &working, |session| {
            has_begun = true;
            session.resume(None, message)
        })
        .await
    };
    let code = code.await;
    if !has_begun {
        host.remove(&fork)?;
    }
    code
}

fn reopen(host: &Host, journal: Journal, working: &Working) -> Result<SessionBuilder> {
    Ok(host.reopen_with(journal, working.place.dir.as_deref(), (*working.options).clone())?)
}
