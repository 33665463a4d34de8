//! The thread that reads the keys, and that stands aside while another program has the terminal.

use crossterm::event::Event;
use tokio::sync::mpsc;

use super::{external, modes};

pub(super) enum Input {
    Event(Event),
    /// The user wants their editor. No key is read until this is dropped.
    Editor(Pause),
}

pub(super) type Pause = std::sync::mpsc::Sender<()>;

pub(super) fn listen() -> mpsc::Receiver<Input> {
    let ((sender, inputs), mut previous) = (mpsc::channel(1024), None);
    let hear = move |event: Event| {
        if !external::is_called(previous.take().as_ref(), &event) {
            previous = event.is_key().then(|| event.clone());
            return sender.blocking_send(Input::Event(event)).is_ok();
        }
        let (pause, paused) = std::sync::mpsc::channel();
        let is_heard = sender.blocking_send(Input::Editor(pause)).is_ok();
        let _ = paused.recv();
        is_heard
    };
    std::thread::spawn(move || modes::read_events(hear));
    inputs
}
