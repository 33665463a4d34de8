//! An agent harness that always stops, never loses a step and can show its work.
