//! What the display needs of the place where it appears.

use super::Line;

/// Something that a run can be shown on.
pub(crate) trait Surface: Send {
    fn lines(&mut self, lines: Vec<Line>);
    /// More of a reply, as the model wrote it.
    fn stream(&mut self, voice: Voice, piece: &str);
    fn meter(&mut self, label: &str, percent: u64);
    /// The end of a running command's output, in place of the last. None takes it away.
    fn live(&mut self, lines: Vec<Line>);
    /// Ends a stream or a meter, if there is one.
    fn close(&mut self);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Voice {
    Thought,
    #[default]
    Speech,
}
