//! A job's terminal: the device, and the screen that a person would see.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use vt100::capture::{
    BasicFormattedCaptureRange, BasicFormattedCaptureState, RowContents, basic_formatted_to_plain,
};
use vt100::{Callbacks, Parser, Screen};
use windlass_core::text;

use crate::execution::Sink;
use crate::{lock, sys};

const ROWS: NonZeroU16 = NonZeroU16::new(40).unwrap();
const COLUMNS: NonZeroU16 = NonZeroU16::new(120).unwrap();
/// How much of the unread text that has scrolled off the screen is held.
const SCROLLED_BYTES: usize = 1 << 20;
const PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Pty {
    device: AsyncFd<File>,
    parser: Mutex<Parser<ScreenEffects>>,
}

/// What the output does apart from changing the screen.
#[derive(Default)]
struct ScreenEffects {
    scrolled: String,
    has_overflowed: bool,
    state: BasicFormattedCaptureState,
    /// Line editors ask the terminal questions, and wait for the answers.
    answers: String,
}

impl Callbacks for ScreenEffects {
    fn on_scroll(&mut self, row: RowContents<'_>, is_alternate_screen: bool) {
        if !is_alternate_screen {
            let mut formatted = String::new();
            let _ = row.write_formatted_basic(&mut formatted, &mut self.state);
            self.scrolled.extend(basic_formatted_to_plain(&formatted));
        }
        if self.scrolled.len() > 2 * SCROLLED_BYTES {
            let kept = text::tail(&self.scrolled, SCROLLED_BYTES).split_once('\n');
            (self.scrolled, self.has_overflowed) = (kept.unzip().1.unwrap_or("").into(), true);
        }
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        action: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (prefix, parameters, action) {
            (None, [[6]], 'n') => self.answers += &format!("\x1b[{};{}R", row + 1, column + 1),
            (None, _, 'c') => self.answers += "\x1b[?1;2c",
            _ => {}
        }
    }
}

impl Pty {
    /// A new terminal, and the path by which a command opens it.
    pub(super) fn open(maker: &Path) -> io::Result<(Self, String)> {
        let (device, path) = sys::pty::open(maker)?;
        let size =
            Winsize { ws_row: ROWS.get(), ws_col: COLUMNS.get(), ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(device.get_ref(), size)?;
        let parser =
            Mutex::new(Parser::new_with_callbacks(ROWS, COLUMNS, 0, ScreenEffects::default()));
        Ok((Self { device, parser }, path))
    }

    /// Reads until no process has the terminal open.
    pub(super) async fn drain(&self, sink: &mut impl Sink) {
        let (mut chunk, mut patience) = (vec![0; 1 << 14], Duration::MAX);
        loop {
            let reading = self.device.async_io(Interest::READABLE, |mut it| it.read(&mut chunk));
            let count = match tokio::time::timeout(patience, reading).await {
                Ok(Ok(count @ 1..)) => count,
                Ok(_) => return,
                Err(_) => 0,
            };
            sink(&chunk[..count]);
            patience = if count == 0 { Duration::MAX } else { PAUSE };
            tokio::task::yield_now().await;
        }
    }

    pub(super) fn show(&self, output: &[u8]) {
        let mut parser = lock(&self.parser);
        parser.process(output);
        let answers = std::mem::take(&mut parser.callbacks_mut().answers);
        let _ = self.device.get_ref().write_all(answers.as_bytes());
    }

    pub(super) async fn type_in(&self, input: &str) -> io::Result<()> {
        // That is what the Enter key sends.
        let keys = input.replace("\r\n", "\r").replace('\n', "\r");
        let mut rest = keys.as_bytes();
        while !rest.is_empty() {
            rest =
                &rest[self.device.async_io(Interest::WRITABLE, |mut it| it.write(rest)).await?..];
        }
        Ok(())
    }

    pub(super) fn screen(&self) -> String {
        lock(&self.parser).screen().contents()
    }

    /// What has scrolled off since the last view, and then the screen.
    pub(super) fn take_view(&self) -> String {
        let mut parser = lock(&self.parser);
        let ScreenEffects { scrolled, has_overflowed, mut state, .. } =
            std::mem::take(parser.callbacks_mut());
        let lost = if has_overflowed { "[Older output is lost.]\n" } else { "" };
        let (mut formatted, range) = (String::new(), BasicFormattedCaptureRange::Full(&mut state));
        let _ = parser.screen().write_contents_formatted_basic(&mut formatted, range);
        let screen: String = basic_formatted_to_plain(&formatted).collect();
        let view = format!("{lost}{scrolled}{screen}");
        Vec::from_iter(view.trim_end().lines().map(str::trim_end)).join("\n")
    }
}
