//! A command that the user typed, and no model asked for.

use std::io;
use std::time::Duration;

use crate::capture::Capture;
use crate::execution::End;
use crate::invocation::Invocation;
use crate::keeper::Keeper;
use crate::keepers::Keepers;
use crate::options::Place;

/// The user is watching, and can stop it sooner.
const TIMEOUT: Duration = Duration::from_secs(86_400);

/// What came of a command that the user typed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CommandOutcome {
    /// What it printed, with secrets masked.
    pub output: String,
    /// Its exit code, if it ended by itself.
    pub exit_code: Option<u32>,
    /// How it ended, in words.
    pub ending: String,
}

pub(crate) async fn run(
    keepers: &Keepers,
    command: &str,
    cancelled: impl Future<Output = ()>,
    show: impl Fn(&str),
) -> io::Result<CommandOutcome> {
    let (options, secrets) = (&keepers.options, &keepers.options.secrets);
    let keeper = Keeper::start(options.clone(), Place::Host, secrets).await?;
    let mut capture = Capture::new(secrets.clone(), None);
    let running = async {
        let mut execution = keeper.run(Invocation::of(command)).await?;
        let sink = &mut |chunk: &[u8]| {
            capture.push(chunk);
            if chunk.is_empty() {
                capture.unshown().into_iter().for_each(&show);
            }
        };
        let end = execution.finish(TIMEOUT, cancelled, sink).await;
        io::Result::Ok((end, execution.release()))
    };
    let ran = running.await;
    keeper.close().await;
    let (exit_code, mut ending) = match ran? {
        (End::Exited(code), false) => (Some(code), format!("exit code {code}")),
        (End::Exited(code), true) => {
            (Some(code), format!("exit code {code}; what it left running was ended"))
        }
        (End::Cancelled, _) => (None, "interrupted, so it may have partly run".into()),
        (End::TimedOut | End::Lost, _) => (None, "killed, so it may have partly run".into()),
    };
    let output = capture.finish().to_owned();
    ending.extend(capture.note().map(|note| format!(" {note}")));
    Ok(CommandOutcome { output, exit_code, ending })
}
