//! The message being written: its keys, its history and completions, and its rows.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;
use windlass_core::text::{head, printable, tail};

use super::canvas::Frame;
use super::completion::{self, Offer};
use super::history::History;
use crate::chat::console::prompted;
use crate::display::{ACTION, DIM, Line, PLAIN, TAB};

/// How much of a huge paste is laid out, on each side of the cursor.
const NEAR_BYTES: usize = 8192;

pub(super) struct Editor {
    input: Input,
    pub(super) history: History,
    files: Vec<String>,
    pub(super) commands: Vec<Offer>,
    /// Where the word starts that the offers would replace.
    word: usize,
    offers: Vec<Offer>,
    /// The offer that the arrows have picked.
    picked: Option<usize>,
}

impl Editor {
    pub(super) fn new(history: History) -> Self {
        let (input, files, commands, word, offers, picked) = Default::default();
        Self { input, history, files, commands, word, offers, picked }
    }

    pub(super) fn text(&self) -> &str {
        self.input.value()
    }

    /// The text before and after the cursor.
    fn halves(&self) -> (&str, &str) {
        let at = self.text().char_indices().nth(self.input.cursor());
        self.text().split_at(at.map_or(self.text().len(), |(at, _)| at))
    }

    fn set(&mut self, before: &str, after: &str) {
        let input = std::mem::take(&mut self.input).with_value(format!("{before}{after}"));
        self.input = input.with_cursor(before.chars().count());
    }

    /// Replaces the bytes from `start` to the cursor.
    fn replace(&mut self, start: usize, text: &str) {
        let (before, after) = self.halves();
        let (before, after) = (format!("{}{text}", &before[..start]), after.to_owned());
        self.set(&before, &after);
    }

    pub(super) fn insert(&mut self, text: &str) {
        let text = printable(&text.replace("\r\n", "\n").replace('\r', "\n"));
        self.replace(self.halves().0.len(), &text);
        self.offer();
    }

    pub(super) fn take(&mut self) -> String {
        self.history.rest();
        self.offers.clear();
        self.input.value_and_reset()
    }

    pub(super) fn has_offers(&self) -> bool {
        !self.offers.is_empty()
    }

    pub(super) fn is_mentioning(&self) -> bool {
        completion::mention(self.halves().0).is_some()
    }

    pub(super) fn know_files(&mut self, files: Vec<String>) {
        self.files = files;
        self.offer();
    }

    fn offer(&mut self) {
        let (word, mut offers) = completion::offers(self.halves().0, &self.files, &self.commands);
        // Offers would take the arrows from someone who is going through the history.
        offers.retain(|_| !self.history.is_showing(self.text()));
        self.picked = self.picked.filter(|_| offers == self.offers);
        (self.word, self.offers) = (word, offers);
    }

    /// Edits by `key`, and says whether it was the Enter that sends.
    pub(super) fn press(&mut self, key: KeyEvent) -> bool {
        use KeyCode::{BackTab, Char, Down, End, Enter, Esc, Home, Left, Right, Tab, Up};
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        const ALT: KeyModifiers = KeyModifiers::ALT;
        let (before, after) = self.halves();
        let (cursor, offers) = (self.input.cursor(), self.offers.len());
        let to_start = before.chars().rev().take_while(|c| *c != '\n').count();
        let to_end = after.chars().take_while(|c| *c != '\n').count();
        let (typed, continues) = (before.len(), before.ends_with('\\'));
        let mut request = None;
        match (key.code, key.modifiers) {
            (Esc, _) => {
                self.offers.clear();
                return false;
            }
            (Tab | Enter, KeyModifiers::NONE)
                if offers > 0 && (key.code == Tab || self.picked.is_some()) =>
            {
                let text = format!("{} ", self.offers[self.picked.unwrap_or(0)].text);
                self.replace(self.word, &text);
            }
            (Down, _) if offers > 0 => self.picked = Some((self.picked.unwrap_or(0) + 1) % offers),
            (Up | BackTab, _) if offers > 0 => {
                self.picked = Some((self.picked.unwrap_or(0) + offers - 1) % offers)
            }
            (Enter, KeyModifiers::NONE) if continues => self.replace(typed - 1, "\n"),
            (Enter, KeyModifiers::NONE) => return true,
            (Enter, _) | (Char('j'), CONTROL) => request = Some(InputRequest::InsertChar('\n')),
            (Up, _) | (Char('p'), CONTROL) => self.up(to_start),
            (Down, _) | (Char('n'), CONTROL) => self.down(to_start, to_end),
            (Home, _) | (Char('a'), CONTROL) => self.go_to(cursor - to_start),
            (End, _) | (Char('e'), CONTROL) => self.go_to(cursor + to_end),
            (Left | Char('b'), ALT) => request = Some(InputRequest::GoToPrevWord),
            (Right | Char('f'), ALT) => request = Some(InputRequest::GoToNextWord),
            (Char('d'), ALT) => request = Some(InputRequest::DeleteNextWord),
            (Char('d'), CONTROL) => request = Some(InputRequest::DeleteNextChar),
            _ => request = to_input_request(&Event::Key(key)),
        }
        request.map(|request| self.input.handle(request));
        self.offer();
        false
    }

    fn go_to(&mut self, cursor: usize) {
        self.input.handle(InputRequest::SetCursor(cursor));
    }

    fn up(&mut self, column: usize) {
        let above = self.halves().0.rsplit('\n').nth(1).map(|line| line.chars().count());
        match above.filter(|_| !self.history.is_showing(self.text())) {
            Some(length) => self.go_to(self.input.cursor() - 1 - length.max(column)),
            None => self.history.older(self.input.value()).iter().for_each(|old| self.set(old, "")),
        }
    }

    fn down(&mut self, column: usize, to_end: usize) {
        match self.halves().1.split('\n').nth(1).map(|line| line.chars().count()) {
            Some(length) => self.go_to(self.input.cursor() + to_end + 1 + length.min(column)),
            None => self.history.newer().iter().for_each(|new| self.set(new, "")),
        }
    }

    /// At most `height` rows of the text, around the cursor.
    pub(super) fn frame(&self, width: usize, height: usize) -> Frame {
        let (before, after) = self.halves();
        let (mut rows, mut used, mut cursor) = (vec![String::new()], 2, None);
        for half in [tail(before, NEAR_BYTES), head(after, NEAR_BYTES)] {
            for cell in printable(half).replace('\t', TAB).graphemes(true) {
                if cell == "\n" || used + cell.width() > width {
                    rows.push(String::new());
                    used = 2;
                }
                if let Some(row) = rows.last_mut().filter(|_| cell != "\n") {
                    *row += cell;
                    used += cell.width();
                }
            }
            cursor.get_or_insert((rows.len() - 1, used));
        }
        let (row, column) = cursor.unwrap_or_default();
        let first = (row + 1).saturating_sub(height);
        let rows = rows.iter().enumerate().skip(first).take(height);
        let rows = rows.map(|(at, text)| prompted(at, text)).collect();
        Frame { rows, cursor: (row - first, column) }
    }

    /// At most `height` offers, with the one that Tab would take.
    pub(super) fn offer_rows(&self, height: usize) -> Vec<Line> {
        let picked = self.picked.unwrap_or(0);
        let row = |(at, offer): (usize, &Offer)| {
            let (mark, style) = if at == picked { ("› ", ACTION) } else { ("  ", PLAIN) };
            Line::new(style, &format!("{mark}{:10} ", offer.text)).with(DIM, &offer.about)
        };
        let first = (picked + 1).saturating_sub(height);
        self.offers.iter().enumerate().skip(first).take(height).map(row).collect()
    }
}
