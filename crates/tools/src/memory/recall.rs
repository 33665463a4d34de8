//! `recall`: one search over the memory, all of this run, and the project's earlier runs.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use windlass_core::{CallId, ErrorCode, Event, Purpose, Record, text};
use windlass_runtime::{CallContext, Store, ToolError};

use super::Memory;
use super::ranking::{Ranking, Source, Text};
use crate::{disk, project};

pub(super) const DESCRIPTION: &str =
    "Search your notes, earlier runs, and all past steps and outputs of this run.";
const JOURNAL: &str = "journal.jsonl";
/// Their calls would find themselves, and bring back facts that the user has removed.
const OWN_TOOLS: [&str; 2] = ["recall", "remember"];
const QUERY_BYTES: usize = 500;
const MAX_PASSAGES: usize = 8;
const MAX_EARLIER_RUNS: usize = 200;
const THIS_RUN_TIME: Duration = Duration::from_secs(30);
const EARLIER_RUNS_TIME: Duration = Duration::from_secs(5);
const BLOCK_BYTES: u64 = 1 << 16;
/// One huge output must not use up the time of all the others.
const OUTPUT_BYTES: u64 = 32 << 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Recall {
    /// Keywords
    query: String,
}

impl Recall {
    pub(super) fn run(self, memory: &Memory, context: &CallContext) -> Result<String, ToolError> {
        let ranking = Ranking::new(text::head(&self.query, QUERY_BYTES)).ok_or_else(|| {
            ToolError::new(ErrorCode::InvalidArguments, "query has no word. Give some keywords.")
        })?;
        let deadline = Instant::now() + THIS_RUN_TIME;
        let mut search = Search { ranking, context, deadline, gaps: vec![] };
        search.facts(memory);
        if let Err(error) = search.this_run() {
            search.gaps.push(format!("part of this run ({error})"));
        }
        search.deadline = Instant::now() + EARLIER_RUNS_TIME;
        if let Some(Err(error)) = memory.runs.as_ref().map(|runs| search.earlier_runs(runs, memory))
        {
            search.gaps.push(format!("some earlier runs ({error})"));
        }
        let gaps = text::one_line(&search.gaps.join("; "), 200);
        let gaps = if gaps.is_empty() { gaps } else { format!("[Not searched: {gaps}.]") };
        let mut found = String::new();
        for passage in search.ranking.best(MAX_PASSAGES) {
            if found.is_empty() || found.len() + passage.len() + gaps.len() < context.max_bytes() {
                found += &(passage + "\n");
            }
        }
        if found.is_empty() {
            found = "Nothing found. Try other words, as they would have been written.\n".into();
        }
        Ok((found + &gaps).trim_end().to_owned())
    }
}

struct Search<'a> {
    ranking: Ranking,
    context: &'a CallContext,
    deadline: Instant,
    /// What could not be searched.
    gaps: Vec<String>,
}

impl Search<'_> {
    fn add(&mut self, source: Source, label: &str, text: &str) {
        self.ranking.add(&Text { source, label, line: None, text });
    }

    fn in_time(&self) -> io::Result<()> {
        match self.context.is_cancelled() || Instant::now() > self.deadline {
            true => Err(io::Error::other("out of time")),
            false => Ok(()),
        }
    }

    fn facts(&mut self, memory: &Memory) {
        match memory.list() {
            Ok(facts) => facts.iter().rev().for_each(|fact| {
                self.add(Source::Memory, &format!("{} note", fact.scope), &fact.text);
            }),
            Err(error) => self.gaps.push(format!("notes ({error})")),
        }
    }

    fn this_run(&mut self) -> io::Result<()> {
        for event in events(&self.context.run().dir)? {
            self.in_time()?;
            match event {
                Event::Observed { call, name, observation } if !OWN_TOOLS.contains(&&*name) => {
                    let label = format!("{} of {name}", call.handle());
                    if observation.full_bytes.is_some() {
                        let Err(error) = self.saved_output(call, &label) else { continue };
                        self.gaps.push(format!("part of {} ({error})", call.handle()));
                    }
                    let line = observation.full_bytes.is_none().then_some(1);
                    let text = &observation.text;
                    self.ranking.add(&Text { source: Source::ThisRun, label: &label, line, text });
                }
                // This reply says what is being looked for, in the query's own words.
                Event::Replied { step, .. } if step == self.context.id().step => {}
                event => {
                    said(event).inspect(|(label, text)| self.add(Source::ThisRun, label, text));
                }
            }
        }
        Ok(())
    }

    fn saved_output(&mut self, call: CallId, label: &str) -> io::Result<()> {
        let Some(path) = self.context.saved_output(call)? else { return Ok(()) };
        let mut reader = BufReader::new(disk::open(&path)?).take(OUTPUT_BYTES);
        let (mut block, mut line) = (Vec::new(), 1);
        while (&mut reader).take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
            self.in_time()?;
            (&mut reader).take(BLOCK_BYTES).read_until(b'\n', &mut block)?;
            let text = &String::from_utf8_lossy(&block);
            self.ranking.add(&Text { source: Source::ThisRun, label, line: Some(line), text });
            line += memchr::memchr_iter(b'\n', &block).count();
            block.clear();
        }
        if reader.limit() == 0 { Err(io::Error::other("use search_files")) } else { Ok(()) }
    }

    fn earlier_runs(&mut self, store: &Store, memory: &Memory) -> io::Result<()> {
        let mut searched = 0;
        for run in store.list().map_err(io::Error::other)? {
            self.in_time()?;
            let Ok(events) = events(&store.dir(&run.id)) else { continue };
            let mut events = events.peekable();
            let Some(Event::Started { setup, .. }) = events.peek() else { continue };
            let project = setup.host["workspace"].as_str().map(|dir| project::root(Path::new(dir)));
            if run.id == self.context.run().id || project.as_ref() != Some(&memory.project) {
                continue;
            }
            if searched == MAX_EARLIER_RUNS {
                return Err(io::Error::other(format!("all but the last {searched}")));
            }
            searched += 1;
            for (label, text) in events.filter_map(said) {
                self.in_time()?;
                self.add(Source::EarlierRun, &format!("run {}, {label}", run.id), &text);
            }
        }
        Ok(())
    }
}

/// A run's events, one at a time. It may be being written, so a line that is no record is passed.
fn events(run_dir: &Path) -> io::Result<impl Iterator<Item = Event> + use<>> {
    let lines = BufReader::new(disk::open(&run_dir.join(JOURNAL))?).split(b'\n');
    let record = |line: Vec<u8>| serde_json::from_slice::<Record>(&line).ok();
    Ok(lines.map_while(Result::ok).filter_map(record).map(|record| record.event))
}

/// What the user, the model or a tool said in `event`, and a label for it.
fn said(event: Event) -> Option<(String, String)> {
    match event {
        Event::Started { task: text, .. } | Event::User { text, .. } => {
            Some(("the user".into(), text))
        }
        Event::Replied { purpose: Purpose::Step, step, reply } => {
            Some((format!("your reply at step {step}"), reply.text()))
        }
        Event::CallStarted { name, .. } | Event::Observed { name, .. }
            if OWN_TOOLS.contains(&&*name) =>
        {
            None
        }
        Event::CallStarted { call, name, args, .. } => {
            let plain =
                |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
            let values: Vec<String> = args.as_object()?.values().map(plain).collect();
            Some((format!("your {name} call at step {}", call.step), values.join("\n")))
        }
        Event::Observed { call, name, observation } => {
            Some((format!("{name} result at step {}", call.step), observation.text))
        }
        _ => None,
    }
}
