//! What is on the screen: the transcript above, and the reply, input and status that still change.

use windlass::{Event, Observation};

use super::approval::Approval;
use super::canvas::{Canvas, Frame};
use super::editor::Editor;
use super::link::Update;
use super::markdown::Markdown;
use super::status::Status;
use crate::chat::console::echoed;
use crate::chat::slash::shell_line;
use crate::display::{self, BOLD, Line, NOTE};

const MOST_INPUT_ROWS: usize = 10;
const MOST_OFFER_ROWS: usize = 8;
const SHELL_HINT: &str =
    "  a shell line: it runs outside the sandbox, and the model sees its output";

pub(super) struct View {
    pub(super) canvas: Canvas,
    pub(super) editor: Editor,
    pub(super) status: Status,
    pub(super) approval: Option<Approval>,
    /// What the input is for, when it is not a message.
    pub(super) prompt: Option<String>,
    /// Takes the status line's place until the next key.
    pub(super) hint: Option<&'static str>,
    /// The end of a running command's output.
    pub(super) live: Vec<Line>,
    reply: Markdown,
    latest_output: Option<Observation>,
}

impl View {
    pub(super) fn new(canvas: Canvas, editor: Editor) -> Self {
        let (status, approval, prompt, hint, live, latest_output) = Default::default();
        let reply = Markdown::new(canvas.styled);
        Self { canvas, editor, status, approval, prompt, hint, live, reply, latest_output }
    }

    pub(super) fn apply(&mut self, update: Update) {
        match update {
            Update::Lines(lines) => self.canvas.settle(lines),
            Update::Stream(voice, piece) => {
                self.canvas.settle(self.reply.push(voice, &piece, Canvas::size().0))
            }
            Update::Meter(meter) => self.status.meter = Some(meter),
            Update::Close => {
                self.status.meter = None;
                self.canvas.settle(self.reply.finish(Canvas::size().0));
            }
            Update::Record(record) => {
                self.status.state.apply(&record);
                match record.event {
                    Event::Requested { ask, .. } => self.status.asked_step = ask.step,
                    Event::Stopped(_) => self.status.asked_step = 0,
                    Event::Observed { observation, .. } => self.latest_output = Some(observation),
                    _ => {}
                }
            }
            Update::Live(lines) => self.live = lines,
            Update::Asked(asked) => {
                self.canvas.settle(self.approval.insert(Approval::new(asked)).lines())
            }
            Update::Files(files) => self.editor.know_files(files),
        }
    }

    /// Moves the input into the transcript, and returns it.
    pub(super) fn take_input(&mut self) -> String {
        let text = self.editor.take();
        self.canvas.settle([self.heading()].into_iter().chain(echoed(&text)));
        text
    }

    pub(super) fn unfold(&mut self) {
        self.canvas.settle(self.latest_output.iter().flat_map(display::whole));
    }

    /// The line over the input: a question, or else a gap.
    fn heading(&self) -> Line {
        match &self.approval {
            Some(approval) => approval.prompt(self.editor.text()),
            None => Line::new(BOLD, self.prompt.as_deref().unwrap_or_default()),
        }
    }

    pub(super) fn draw(&mut self) {
        self.approval.take_if(|approval| approval.is_withdrawn());
        let (width, height) = Canvas::size();
        let Frame { rows: input, cursor } =
            self.editor.frame(width, MOST_INPUT_ROWS.min(height / 2));
        let mut below = self.editor.offer_rows(MOST_OFFER_ROWS.min(height / 3));
        if below.is_empty() {
            let is_message = self.approval.is_none() && self.prompt.is_none();
            let shell = shell_line(self.editor.text()).filter(|_| is_message).map(|_| SHELL_HINT);
            below.push(
                self.hint
                    .or(shell)
                    .map_or_else(|| self.status.line(), |hint| Line::new(NOTE, hint)),
            );
        }
        let mut rows = self.reply.pending(width);
        rows.extend(self.live.iter().map(|line| line.cut(width)));
        rows.extend(self.heading().wrap(width, 0));
        // A row that has scrolled off the top could not be erased.
        rows.drain(..rows.len().saturating_sub(height - input.len() - below.len()));
        let cursor = (rows.len() + cursor.0, cursor.1);
        rows.extend(input.into_iter().chain(below.iter().map(|row| row.cut(width))));
        self.canvas.draw(Frame { rows, cursor });
    }
}
