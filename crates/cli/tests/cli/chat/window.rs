//! A terminal window: a real pseudo-terminal, and an emulator that shows what a user would see.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{self, LocalModes, Winsize};

pub(super) const ROWS: u16 = 60;

pub(super) struct Window {
    pub(super) child: Child,
    keyboard: File,
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
}

fn size(columns: u16) -> Winsize {
    Winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

impl Window {
    /// Starts the like of `model` as the foreground job of a new terminal.
    #[expect(unsafe_code, reason = "std has no way to give a process a terminal")]
    pub(super) fn open(model: &Command, columns: u16) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: `openpty` fills in two new descriptors, which nothing else owns.
        let (ours, theirs) = unsafe {
            use std::ptr::null_mut;
            assert_eq!(
                libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut()),
                0
            );
            (File::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs))
        };
        fcntl_setfd(&ours, FdFlags::CLOEXEC).unwrap();
        fcntl_setfd(&theirs, FdFlags::CLOEXEC).unwrap();
        termios::tcsetwinsize(&ours, size(columns)).unwrap();

        // The harness's command leads a process group, and such a process can't start a session.
        let mut command = Command::new(model.get_program());
        command.args(model.get_args()).current_dir(model.get_current_dir().unwrap());
        command.env_clear().env("TERM", "xterm-256color");
        command.envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let end = || theirs.try_clone().unwrap();
        command.stdin(end()).stdout(end()).stderr(end());
        // SAFETY: these are two plain system calls.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            });
        }
        let [rows, columns] = [ROWS, columns].map(|count| count.try_into().unwrap());
        let seen = Arc::new(Mutex::new((vt100::Parser::new(rows, columns, 0), vec![])));
        let (mut output, shared) = (ours.try_clone().unwrap(), seen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let (parser, bytes) = &mut *shared.lock().unwrap();
                parser.process(&buffer[..length]);
                bytes.extend(&buffer[..length]);
            }
        });
        Self { child: command.spawn().unwrap(), keyboard: ours, seen }
    }

    pub(super) fn press(&self, keys: &str) -> &Self {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Sends a message or a command once nothing is going on.
    #[track_caller]
    pub(super) fn send(&self, line: &str) -> &Self {
        self.idle().press(line).press("\r")
    }

    /// Ctrl-L, so that what is seen next is new.
    #[track_caller]
    pub(super) fn clear(&self) -> &Self {
        self.idle().press("\x0c");
        self.until("a clear screen", |screen| screen.contents().trim_start().starts_with('>'))
    }

    pub(super) fn resize(&self, columns: u16) {
        let mut seen = self.seen.lock().unwrap();
        seen.0.set_size(ROWS.try_into().unwrap(), columns.try_into().unwrap());
        termios::tcsetwinsize(&self.keyboard, size(columns)).unwrap();
    }

    pub(super) fn screen(&self) -> vt100::Screen {
        self.seen.lock().unwrap().0.screen().clone()
    }

    pub(super) fn text(&self) -> String {
        self.screen().contents()
    }

    /// All that was written to the terminal.
    pub(super) fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().1).into()
    }

    /// The first cell of `text`, which must follow only narrow characters in its row.
    #[track_caller]
    pub(super) fn cell(&self, text: &str) -> vt100::Cell {
        let screen = self.shows(text).screen();
        let mut rows = screen.rows(0, screen.size().1.get()).zip(0..);
        let found = rows.find_map(|(row, at)| Some((at, row[..row.find(text)?].chars().count())));
        let (row, column) = found.unwrap();
        screen.cell(row, column as u16).unwrap().clone()
    }

    /// The limit is only there to end a broken test.
    #[track_caller]
    pub(super) fn until(&self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) -> &Self {
        let began = Instant::now();
        while !holds(self.seen.lock().unwrap().0.screen()) {
            assert!(began.elapsed().as_secs() < 60, "never saw {what} in:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(20));
        }
        self
    }

    #[track_caller]
    pub(super) fn shows(&self, text: &str) -> &Self {
        self.until(text, |screen| screen.contents().contains(text))
    }

    /// Waits for an empty input over a status line with no spinner.
    #[track_caller]
    pub(super) fn idle(&self) -> &Self {
        self.until("an idle prompt", |screen| {
            let text = screen.contents();
            let mut rows = text.trim_end().lines().rev();
            rows.next().is_some_and(|status| status.starts_with("  "))
                && rows.next().is_some_and(|input| input.trim() == ">")
        })
    }

    /// Asserts the exit code, and that the terminal is as a shell expects it.
    #[track_caller]
    pub(super) fn exits(&mut self, code: i32) {
        let child = std::cell::RefCell::new(&mut self.child);
        crate::harness::eventually("the exit", || child.borrow_mut().try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.text());
        let modes = termios::tcgetattr(&self.keyboard).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG));
        self.until("the modes restored", |screen| {
            !screen.bracketed_paste() && !screen.hide_cursor()
        });
        assert!(!self.bytes().contains("\x1b[?1049h"), "it used the alternate screen");
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
