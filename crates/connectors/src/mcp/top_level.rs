//! Finding whom a message answers when it cannot be read whole.

/// The outermost object of a message, with all that is nested in it emptied.
/// That leaves its id, wherever it stands.
#[derive(Default)]
pub(super) struct TopLevel {
    pub(super) kept: Vec<u8>,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl TopLevel {
    pub(super) fn extend(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let before = self.depth;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if before.min(self.depth) <= 1 && self.kept.len() < 4096 {
                self.kept.push(byte);
            }
        }
    }
}
