//! The Windlass loop as a Temporal workflow.
