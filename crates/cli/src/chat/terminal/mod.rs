//! A conversation in a terminal that can move its cursor: keys and signals in, the view out.
//!
//! Line editors own the terminal while they read, and can't keep a half-written reply live above
//! their prompt. So only the editing itself is a crate's, and the drawing is in `canvas.rs`.

mod approval;
mod canvas;
mod completion;
mod editor;
mod external;
mod history;
mod keyboard;
mod link;
mod markdown;
mod modes;
mod status;
mod view;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossterm::event::{Event, KeyCode, KeyModifiers};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use windlass::host::{CustomCommands, SessionBuilder};
use windlass::tools::Mode;
use windlass::{Settings, State};

use self::canvas::Canvas;
use self::completion::Offer;
use self::editor::Editor;
use self::external::ExternalEditor;
use self::history::History;
use self::keyboard::{Input, Pause};
use self::link::{Link, Update};
use self::view::View;
use super::console::{Console, Wait};
use super::pictures;
use super::slash::{self, Order};
use crate::display::{self, Line, Screen, Voice, warn};
use crate::exit;
use crate::signals::Signals;

const TICK: Duration = Duration::from_millis(100);
/// After this long without a key, the user may be looking elsewhere, and the bell calls them.
const AWAY: Duration = Duration::from_secs(10);
/// A longer text waits to be a message of its own, whose size is checked.
const MOST_STEERING_BYTES: usize = 1 << 15;
const ONCE_MORE: &str = "  Ctrl-C again, or Ctrl-D, to leave";

/// What the user means by a key or a signal, beyond editing.
enum Intent {
    Send,
    Interrupt,
    EndOfInput,
    SwitchMode,
}

pub(super) struct Terminal {
    view: View,
    link: Link,
    updates: mpsc::UnboundedReceiver<Update>,
    keys: mpsc::Receiver<Input>,
    last_key: Instant,
    /// While the user's editor has the terminal, nothing is drawn or read, and the work goes on.
    external: Option<(ExternalEditor, Pause)>,
    signals: Signals,
    quit: Signal,
    workspace: PathBuf,
    key_variables: Vec<String>,
    commands: CustomCommands,
    knows_files: bool,
    /// What was sent while something else was going on.
    waiting: VecDeque<String>,
    exit_code: Option<u8>,
}

impl Terminal {
    pub(super) fn open(settings: &Settings) -> Result<Self> {
        // No signal may kill the process while the terminal is raw.
        let (signals, quit) = (Signals::listen()?, signal(SignalKind::quit())?);
        let canvas = Canvas::open().context("could not set up the terminal")?;
        let editor = Editor::new(History::load(settings.home.data.join("history.jsonl")));
        let ((link, updates), keys) = (Link::new(), keyboard::listen());
        display::divert_warnings(Some(Box::new(link.clone())));
        let (view, workspace) = (View::new(canvas, editor), settings.workspace.clone());
        let (external, commands, knows_files, waiting, exit_code) = Default::default();
        Ok(Self {
            view,
            link,
            updates,
            keys,
            last_key: Instant::now(),
            external,
            key_variables: settings.options.providers().key_variables(),
            commands,
            signals,
            quit,
            workspace,
            knows_files,
            waiting,
            exit_code,
        })
    }

    fn catch_up(&mut self) {
        while let Ok(update) = self.updates.try_recv() {
            self.view.apply(update);
        }
    }

    /// Keeps the screen up to date until the user means something. It may be dropped at any wait.
    async fn intent(&mut self) -> Intent {
        loop {
            if !self.await_editor().await {
                return Intent::Interrupt;
            }
            self.catch_up();
            if self.keys.is_empty() {
                self.view.draw();
            }
            let is_working = self.view.status.working_since.is_some();
            let signalled = tokio::select! {
                biased;
                code = self.signals.next() => code,
                _ = self.quit.recv() => exit::TERMINATED,
                event = self.keys.recv() => match event.map(|event| self.hear(event)) {
                    Some(Some(intent)) => return intent,
                    Some(None) => continue,
                    None => exit::TERMINATED,
                },
                Some(update) = self.updates.recv() => {
                    self.view.apply(update);
                    continue;
                }
                () = tokio::time::sleep(TICK), if is_working => {
                    let View { approval, editor, .. } = &mut self.view;
                    let Some(approval) = approval else { continue };
                    approval.tick(editor.text());
                    let is_away = self.last_key.elapsed() >= AWAY;
                    if is_away && !std::mem::replace(&mut approval.has_rung, true) {
                        self.view.canvas.ring();
                    }
                    continue;
                }
            };
            if signalled != exit::INTERRUPTED || !is_working {
                self.exit_code.get_or_insert(signalled);
            }
            return Intent::Interrupt;
        }
    }

    /// Waits for the user's editor, if it is open, and takes its text. `false` on a signal to leave.
    async fn await_editor(&mut self) -> bool {
        let Some((editor, _)) = &mut self.external else { return true };
        let text = loop {
            tokio::select! {
                biased;
                // Ctrl-C and Ctrl-\ are the editor's for now.
                code = self.signals.next() => if code != exit::INTERRUPTED {
                    self.exit_code.get_or_insert(code);
                    return false;
                },
                _ = self.quit.recv() => {}
                text = editor.text() => break text,
            }
        };
        self.take_back(text);
        true
    }

    fn take_back(&mut self, edited: Result<String>) {
        let _ = modes::take();
        (self.external, self.last_key) = (None, Instant::now());
        match edited {
            Ok(text) => {
                self.view.editor.take();
                self.view.editor.insert(&text);
            }
            Err(error) => warn(format_args!("{error:#}")),
        }
    }

    fn hear(&mut self, input: Input) -> Option<Intent> {
        let view = &mut self.view;
        view.approval.iter_mut().for_each(approval::Approval::key_pressed);
        let event = match input {
            Input::Event(event) => event,
            Input::Editor(pause) => {
                view.canvas.give_way();
                match ExternalEditor::open(view.editor.text(), &self.key_variables) {
                    Ok(editor) => self.external = Some((editor, pause)),
                    Err(error) => self.take_back(Err(error)),
                }
                return None;
            }
        };
        self.last_key = Instant::now();
        let is_waiting = view.status.working_since.is_some() || view.prompt.is_some();
        match event {
            Event::Paste(text) => {
                let is_prose = !view.editor.text().starts_with(['!', '/'])
                    && !view.editor.is_mentioning()
                    && view.approval.is_none();
                let mention = pictures::as_mention(&text, &self.workspace).filter(|_| is_prose);
                view.editor.insert(&mention.unwrap_or(text));
            }
            Event::Key(key) => match (key.modifiers == KeyModifiers::CONTROL, key.code) {
                (true, KeyCode::Char('c')) => return Some(Intent::Interrupt),
                (_, KeyCode::Esc) if is_waiting && !view.editor.has_offers() => {
                    return Some(Intent::Interrupt);
                }
                (_, KeyCode::BackTab) if view.prompt.is_none() && !view.editor.has_offers() => {
                    return Some(Intent::SwitchMode);
                }
                (true, KeyCode::Char('d')) if view.editor.text().is_empty() => {
                    return Some(Intent::EndOfInput);
                }
                (true, KeyCode::Char('o')) => view.unfold(),
                (true, KeyCode::Char('l')) => view.canvas.clear(),
                (true, KeyCode::Char('z')) => view.canvas.suspend(),
                _ if view.editor.press(key) => return Some(Intent::Send),
                _ => {}
            },
            _ => return None,
        }
        view.hint = None;
        if view.editor.is_mentioning() && !std::mem::replace(&mut self.knows_files, true) {
            let (link, workspace) = (self.link.clone(), self.workspace.clone());
            std::thread::spawn(move || link.send(Update::Files(completion::files(&workspace))));
        }
        None
    }

    /// The message in the input, unless it is blank.
    fn take_message(&mut self) -> Option<String> {
        self.view.hint = None;
        let text = (!self.view.editor.text().trim().is_empty()).then(|| self.view.take_input())?;
        self.view.editor.history.add(&text);
        Some(text)
    }

    /// Enter, while `wait` is going on.
    fn send_during(&mut self, wait: &Wait) {
        if let Some(approval) = self.view.approval.take_if(|approval| approval.is_listening()) {
            let heading = approval.prompt("");
            let typed = self.view.editor.take();
            self.view.approval = approval.answer(typed.trim());
            if self.view.approval.is_some() {
                self.view.hint = Some("  That is none of the answers above");
            } else {
                self.say(vec![heading.with(display::PLAIN, &typed)]);
            }
            return;
        }
        let Some(text) = self.take_message() else { return };
        let is_words = text.len() <= MOST_STEERING_BYTES
            && matches!(slash::parse(&text, true, &self.commands), Ok(Order::Message))
            && !pictures::has_any(&text, &self.workspace);
        match wait {
            Wait::Request(session) if is_words => {
                session.steer(text);
                self.note("  (the model reads this at its next step)");
            }
            Wait::Setup => self.waiting.push_back(text),
            _ => {
                self.note("  (after this work)");
                self.waiting.push_back(text);
            }
        }
    }
}

impl Console for Terminal {
    fn is_attended(&self) -> bool {
        true
    }

    fn attach(&self, session: SessionBuilder) -> SessionBuilder {
        let (link, screen) = (self.link.clone(), Screen::on(self.link.clone()));
        session.ask_user(link.clone()).equip(move |agent| {
            agent.observer(screen.clone()).observer(link.clone()).person(link.clone())
        })
    }

    fn say(&mut self, lines: Vec<Line>) {
        self.link.send(Update::Lines(lines));
    }

    fn recall(&mut self, markdown: &str) {
        if !markdown.is_empty() {
            self.link.send(Update::Stream(Voice::Speech, markdown.into()));
            self.link.send(Update::Close);
        }
    }

    fn live(&self) -> Box<dyn Fn(&str)> {
        let link = self.link.clone();
        Box::new(move |tail| link.send(Update::Live(display::live(tail))))
    }

    fn stand_at(&mut self, settings: &Settings, state: State) {
        self.catch_up();
        let (status, options) = (&mut self.view.status, &settings.options);
        (status.model, status.state) = (options.model_name().into(), state);
        status.mode = options.approval.unwrap_or_default();
        (self.workspace, self.commands) =
            (settings.workspace.clone(), CustomCommands::load(settings));
        let offers = slash::all(&self.commands).into_iter();
        self.view.editor.commands = offers.map(|[text, _, about]| Offer { text, about }).collect();
    }

    async fn message(&mut self) -> Option<String> {
        while self.exit_code.is_none() {
            if let Some(text) = self.waiting.pop_front() {
                return Some(text);
            }
            match self.intent().await {
                Intent::Send => {
                    let message = self.take_message();
                    self.waiting.extend(message);
                }
                Intent::SwitchMode => {
                    let next = if self.view.status.mode == Mode::Ask { "auto" } else { "ask" };
                    return Some(format!("/approval {next}"));
                }
                Intent::Interrupt if self.view.hint != Some(ONCE_MORE) => {
                    self.view.hint = self.view.editor.take().is_empty().then_some(ONCE_MORE)
                }
                Intent::Interrupt | Intent::EndOfInput => break,
            }
        }
        None
    }

    async fn ask(&mut self, prompt: &str) -> Option<String> {
        self.exit_code.is_none().then_some(())?;
        (self.view.prompt, self.view.hint) = (Some(prompt.into()), Some("  Esc cancels"));
        let typed = match self.intent().await {
            Intent::Send => Some(self.view.take_input().trim().to_owned()),
            _ => None,
        };
        self.view.editor.take();
        (self.view.prompt, self.view.hint) = (None, None);
        typed
    }

    async fn watch<T>(&mut self, wait: Wait, work: impl Future<Output = T>) -> Option<T> {
        self.view.status.working_since = Some(Instant::now());
        let (mut work, mut was_stopped) = (std::pin::pin!(work), false);
        let done = loop {
            let intent = tokio::select! {
                done = &mut work => break Some(done),
                // A terminal that has gone would be heard of without end.
                intent = self.intent(), if self.exit_code.is_none() => intent,
            };
            match (intent, wait.session()) {
                (Intent::Send, _) => self.send_during(&wait),
                (Intent::EndOfInput | Intent::SwitchMode, _) => {
                    self.view.hint = Some("  Esc stops the work first")
                }
                (Intent::Interrupt, None) => break None,
                (Intent::Interrupt, Some(session)) => {
                    was_stopped = true;
                    session.interrupt();
                }
            }
        };
        self.link.send(Update::Close);
        self.catch_up();
        self.view.live.clear();
        if wait.session().is_some() && self.exit_code.is_none() && self.last_key.elapsed() >= AWAY {
            self.view.canvas.ring();
        }
        (self.view.status.working_since, self.view.hint, self.knows_files) = (None, None, false);
        let late = wait.session().map(|session| session.take_steering().join("\n"));
        if let Some(late) = late.filter(|late| !late.is_empty()) {
            self.waiting.push_front(late);
        }
        if was_stopped && !self.waiting.is_empty() {
            // Nothing starts by itself after a stop, and nothing typed is lost.
            self.waiting.extend(Some(self.view.editor.take()).filter(|draft| !draft.is_empty()));
            self.view.editor.insert(&Vec::from(std::mem::take(&mut self.waiting)).join("\n"));
        }
        done
    }

    fn exit_code(&self) -> u8 {
        self.exit_code.unwrap_or(0)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        display::divert_warnings(None);
        if !std::thread::panicking() {
            self.catch_up();
        }
    }
}
