//! Scaffolding: holds dependencies that are about to be used.
