//! Workspace snapshots, diffs and rewinding for Windlass runs.
