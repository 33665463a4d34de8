//! The `windlass-temporal` command.

fn main() {}
