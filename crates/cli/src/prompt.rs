//! Asking the person at the terminal.

use std::fs::File;
use std::io::{BufRead, BufReader, IsTerminal, Write};

use tokio::sync::{Mutex, oneshot};
use windlass::{AgentBuilder, Answer, Inquiry, Person, Question, Respondent, async_trait};

use crate::display;

/// The terminal, where there is one. Questions take turns.
#[derive(Default)]
pub(crate) struct Terminal {
    turn: Mutex<()>,
    /// A read can't be cancelled, so one that a dropped question left behind serves the next.
    reading: Mutex<Option<oneshot::Receiver<Option<std::io::Result<String>>>>>,
}

impl Terminal {
    pub(crate) fn find() -> Option<Self> {
        std::io::stderr().is_terminal().then(keyboard).flatten().map(|_| Self::default())
    }

    /// Has the person at the terminal, if there is one, answer the agent's questions.
    pub(crate) fn attend(agent: AgentBuilder) -> AgentBuilder {
        Self::find().into_iter().fold(agent, AgentBuilder::person)
    }

    /// The next line typed after `prompt`, or `None` at the end of input.
    pub(crate) async fn line(&self, prompt: &str) -> Option<String> {
        let (keyboard, _asking) = (keyboard()?, display::Asking::begin());
        // What was typed before the question was shown is no answer to it.
        let _ = rustix::termios::tcflush(&keyboard, rustix::termios::QueueSelector::IFlush);
        let mut reading = self.reading.lock().await;
        reading.take_if(|earlier| earlier.try_recv().is_ok());
        write!(anstream::stderr(), "{prompt}").ok()?;
        let line = reading.get_or_insert_with(|| {
            let (sender, line) = oneshot::channel();
            std::thread::spawn(move || sender.send(BufReader::new(keyboard).lines().next()));
            line
        });
        let line = line.await;
        *reading = None;
        Some(line.ok()??.ok()?.trim().to_owned())
    }
}

/// Standard input if it is the terminal; else it may be a pipe, and the terminal is still there.
fn keyboard() -> Option<File> {
    let stdin = std::io::stdin();
    match stdin.is_terminal() {
        true => std::os::fd::AsFd::as_fd(&stdin).try_clone_to_owned().ok().map(File::from),
        false => File::open("/dev/tty").ok(),
    }
}

/// Whether `line` agrees to a question of yes or no.
pub(crate) fn is_yes(line: &str) -> bool {
    matches!(line.trim().to_lowercase().as_str(), "y" | "yes" | "是")
}

/// The answer that `line` gives, if it is one. Words after a "no" are its reason.
pub(crate) fn read_answer(line: &str, question: &Question) -> Option<Answer> {
    let (word, reason) = line.split_once([' ', ',', ':', '，']).unwrap_or((line, ""));
    match word.to_lowercase().as_str() {
        _ if is_yes(word) && reason.is_empty() => Some(Answer::Once),
        "a" | "always" if reason.is_empty() && question.rule.is_some() => Some(Answer::Always),
        "n" | "no" | "否" => Some(Answer::No(reason.trim().into())),
        _ => None,
    }
}

/// The choice that `line` names, or else its own words.
pub(crate) fn read_reply(line: &str, inquiry: &Inquiry) -> Option<String> {
    let mut choices = display::labelled(inquiry);
    let chosen = choices.find(|(label, _)| line.eq_ignore_ascii_case(&label.to_string()));
    Some(chosen.map_or(line, |(_, choice)| choice).to_owned()).filter(|reply| !reply.is_empty())
}

#[async_trait]
impl Respondent for Terminal {
    async fn reply(&self, inquiry: &Inquiry) -> Option<String> {
        let _turn = self.turn.lock().await;
        let lines = display::inquiry(inquiry).into_iter().map(|line| line.render(true) + "\n");
        let prompt = lines.collect::<String>() + &display::replies(inquiry).render(true);
        read_reply(&self.line(&prompt).await?, inquiry)
    }
}

#[async_trait]
impl Person for Terminal {
    async fn answer(&self, question: &Question) -> Option<Answer> {
        let _turn = self.turn.lock().await;
        let choices = display::choices(question).render(true);
        let lines = display::question(question).into_iter().map(|line| line.render(true) + "\n");
        let mut prompt = lines.collect::<String>() + &choices;
        loop {
            if let Some(answer) = read_answer(&self.line(&prompt).await?, question) {
                return Some(answer);
            }
            prompt.clone_from(&choices);
        }
    }
}
