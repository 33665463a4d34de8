//! The benchmark behind `docs/performance.md`. `scripts/bench` installs what it needs and runs it.

mod crowd;
mod harness;
mod memory;
mod provider;
mod rows;
mod table;
mod wire;
mod work;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::harness::Harness;
use crate::rows::{Bench, Group};

/// Measures Windlass against a scripted provider, and prints a Markdown table.
#[derive(Parser)]
struct Args {
    /// What to measure; by default, everything
    groups: Vec<Group>,
    /// How often each measurement is repeated
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The `windlass` to measure; by default, the one beside this program
    #[arg(long)]
    windlass: Option<PathBuf>,
    /// pi's command, if it is to be measured
    #[arg(long)]
    pi: Option<PathBuf>,
    /// Codex's native binary, if it is to be measured
    #[arg(long)]
    codex: Option<PathBuf>,
    /// Where homes and workspaces are made. Syncs cost nothing unless it is on a disk
    #[arg(long, default_value_os_t = std::env::temp_dir())]
    scratch: PathBuf,
    /// Leave them there, to profile with
    #[arg(long)]
    keep: bool,
    /// How many sessions a crowd has. The target is for 1,000
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=1000))]
    sessions: u32,
    /// How many files the big repository has. The targets are for 100,000
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(6000..))]
    files: u32,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })?;
    let mut scratch = tempfile::tempdir_in(&args.scratch).context("--scratch")?;
    scratch.disable_cleanup(args.keep);
    let beside = std::env::current_exe()?.with_file_name("windlass");
    let windlass = std::path::absolute(args.windlass.unwrap_or(beside))?;
    let peers = [args.pi.map(Harness::Pi), args.codex.map(Harness::Codex)];
    let bench = Bench {
        windlass: Harness::Windlass(windlass.clone()),
        server: Harness::Server(windlass),
        peers: peers.into_iter().flatten().collect(),
        scratch: scratch.path().canonicalize()?,
        rounds: args.rounds,
        sessions: args.sessions,
        files: args.files,
    };
    println!("{}", table::HEADER);
    for group in if args.groups.is_empty() { Group::value_variants() } else { &args.groups } {
        bench.measure(*group)?.iter().for_each(|row| println!("{row}"));
    }
    Ok(())
}
