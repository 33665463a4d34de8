//! A conversation with no cursor to move: a line in, an answer out. For pipes and dumb terminals.

use std::io::{BufRead, IsTerminal, Read, Write};

use anyhow::Result;
use tokio::sync::oneshot;
use windlass::host::SessionBuilder;
use windlass_core::text::printable;

use super::console::{Console, Wait};
use crate::display::{self, Line, Screen, warn};
use crate::signals::Signals;
use crate::{exit, prompt};

const MOST_LINE_BYTES: u64 = 16 << 20;

pub(super) struct Plain {
    screen: Screen,
    signals: Signals,
    exit_code: Option<u8>,
}

impl Plain {
    pub(super) fn open() -> Result<Self> {
        Ok(Self { screen: Screen::new(false), signals: Signals::listen()?, exit_code: None })
    }

    /// Reads only when asked, so that an approval has the keyboard to itself.
    async fn line(&mut self, prompt: &str) -> Option<String> {
        if self.exit_code.is_some() {
            return None;
        }
        if self.is_attended() {
            let _ = write!(std::io::stderr(), "{prompt} ");
        }
        let (sender, read) = oneshot::channel();
        std::thread::spawn(move || {
            let (mut stdin, mut line) = (std::io::stdin().lock().take(MOST_LINE_BYTES), vec![]);
            sender.send(stdin.read_until(b'\n', &mut line).map(|_| line))
        });
        let code = tokio::select! {
            line = read => match line.ok()? {
                Ok(line) if line.is_empty() => 0,
                Ok(line) if (line.len() as u64) < MOST_LINE_BYTES => {
                    return Some(windlass_text::decode(&line, None).text.trim_end().to_owned());
                }
                Ok(_) => {
                    warn("a line of the input is over 16 MiB; save it as a file, and name that");
                    2
                }
                Err(error) => {
                    warn(format_args!("could not read the input: {error}"));
                    1
                }
            },
            code = self.signals.next() => code,
        };
        self.exit_code = Some(code);
        None
    }
}

impl Console for Plain {
    fn is_attended(&self) -> bool {
        std::io::stdin().is_terminal()
    }

    fn attach(&self, session: SessionBuilder) -> SessionBuilder {
        let (screen, person) = (self.screen.clone(), prompt::Terminal::find());
        let person = person.filter(|_| self.is_attended());
        let session = person.into_iter().fold(session, SessionBuilder::ask_user);
        session.equip(move |agent| prompt::Terminal::attend(agent).observer(screen.clone()))
    }

    fn say(&mut self, lines: Vec<Line>) {
        display::say(&lines);
    }

    fn answered(&mut self, answer: &str) {
        let shown = if std::io::stdout().is_terminal() { &printable(answer) } else { answer };
        if !self.screen.has_shown(answer)
            && let Err(error) = exit::print(shown)
        {
            self.exit_code.get_or_insert(exit::report(&error.into()));
        }
    }

    async fn message(&mut self) -> Option<String> {
        loop {
            match self.line(">").await? {
                line if line.trim().is_empty() => {}
                line => return Some(line),
            }
        }
    }

    async fn ask(&mut self, prompt: &str) -> Option<String> {
        Some(self.line(prompt).await?.trim().into())
    }

    async fn watch<T>(&mut self, wait: Wait, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            let code = tokio::select! {
                done = &mut work => return Some(done),
                code = self.signals.next() => code,
            };
            if code != exit::INTERRUPTED || !self.is_attended() {
                self.exit_code = Some(code);
            }
            wait.session()?.interrupt();
        }
    }

    fn exit_code(&self) -> u8 {
        self.exit_code.unwrap_or(0)
    }
}
