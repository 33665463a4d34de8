//! Running a suite into a folder of results, from which it can resume.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::trial::{self, Player};
use crate::{Case, Error, Outcome, Results, Subject, Suite, Trial, results};

/// The settings, and then one line for each trial that ended.
const LOG_NAME: &str = "trials.jsonl";
/// After this many in a row, the rest would only wait for the same dead provider.
const MOST_OUTAGES: u32 = 3;

/// A suite on its way to results.
pub struct Evaluation<'a> {
    suite: &'a Suite,
    dir: PathBuf,
    log: File,
    label: String,
    settings: Value,
    repeats: u32,
    /// By the case's name and digest, and the repeat.
    trials: BTreeMap<(String, String, u32), Trial>,
}

impl<'a> Evaluation<'a> {
    /// Starts in `dir`, or takes up what is there, which must have had the same `settings`.
    pub fn open(suite: &'a Suite, dir: &Path, label: &str, settings: Value) -> Result<Self, Error> {
        let path = dir.join(LOG_NAME);
        if !path.exists() && fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::unusable(dir, "this holds other files; name a new folder"));
        }
        fs::create_dir_all(dir).map_err(Error::at(dir))?;
        let opened = File::options().read(true).append(true).create(true).open(&path);
        let mut log = opened.map_err(Error::at(&path))?;
        log.try_lock().map_err(|_| Error::unusable(dir, "another evaluation is working here"))?;
        let mut bytes = Vec::new();
        log.read_to_end(&mut bytes).map_err(Error::at(&path))?;
        // A kill may have cut the last line short.
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1));
        log.set_len(bytes.len() as u64).map_err(Error::at(&path))?;

        let (dir, label, trials) = (dir.to_owned(), label.to_owned(), BTreeMap::new());
        let mut evaluation = Self { suite, dir, log, label, settings, repeats: 1, trials };
        let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
        match lines.next().map(serde_json::from_slice::<Value>) {
            None => evaluation.append(&evaluation.settings)?,
            Some(Ok(earlier)) if earlier == evaluation.settings => {}
            Some(earlier) => {
                let earlier = earlier.unwrap_or_default();
                let problem =
                    format!("these results have other settings, {earlier}; name a new folder");
                return Err(Error::unusable(&evaluation.dir, problem));
            }
        }
        for (text, line) in lines.zip(2..) {
            evaluation.keep(serde_json::from_slice(text).map_err(|error| Error::Mistake {
                file: path.clone(),
                line,
                problem: format!(
                    "this line is damaged ({error}); delete it to run its trial again"
                ),
            })?);
        }
        // The reports cover the selection, so a narrower one would overwrite them with less.
        let is_selected = |name: &String| suite.cases().iter().any(|case| case.name == *name);
        if let Some((name, ..)) = evaluation.trials.keys().find(|(name, ..)| !is_selected(name)) {
            let problem =
                format!("these results also cover {name}; select that too, or name a new folder");
            return Err(Error::unusable(&evaluation.dir, problem));
        }
        Ok(evaluation)
    }

    /// Tries each case this often, or as often as the folder already has, if that is more.
    #[must_use]
    pub fn repeats(self, repeats: u32) -> Self {
        Self { repeats: self.trials.keys().map(|key| key.2).fold(repeats, u32::max), ..self }
    }

    /// How many trials it has in all.
    pub fn planned(&self) -> usize {
        self.suite.cases().len() * self.repeats as usize
    }

    /// The trials that have no score yet. Every case comes once before any comes twice.
    pub fn pending(&self) -> Vec<(&'a Case, u32)> {
        let cases = self.suite.cases();
        let all =
            (1..=self.repeats).flat_map(|repeat| cases.iter().map(move |case| (case, repeat)));
        let is_scored = |trial: &Trial| trial.outcome.is_scored();
        all.filter(|(case, repeat)| !self.trial(case, *repeat).is_some_and(is_scored)).collect()
    }

    /// Runs the pending trials, `jobs` at once, and gives up if the provider stays away.
    /// Dropping this loses only the trials that are under way.
    pub async fn run(
        &mut self,
        subject: &impl Subject,
        jobs: usize,
        mut ended: impl FnMut(&Trial),
    ) -> Result<(), Error> {
        let trials = stream::iter(self.pending())
            .map(|(case, repeat)| trial::run(case, repeat, Player::Usual, subject));
        let (mut trials, mut outages) = (trials.buffer_unordered(jobs.max(1)), 0);
        while outages < MOST_OUTAGES
            && let Some(trial) = trials.next().await
        {
            outages = if trial.outcome == Outcome::Outage { outages + 1 } else { 0 };
            self.append(&trial)?;
            ended(&trial);
            self.keep(trial);
        }
        Ok(())
    }

    /// Writes `results.json`, `junit.xml` and `report.html` for the trials so far. The page links
    /// to `traces/RUN.html`, which is the caller's to write.
    pub fn report(&self) -> Result<Results, Error> {
        let of_case = |case| (1..=self.repeats).filter_map(move |repeat| self.trial(case, repeat));
        let results = Results {
            suite: self.suite.name(),
            label: self.label.clone(),
            settings: self.settings.clone(),
            planned: self.planned(),
            trials: self.suite.cases().iter().flat_map(of_case).cloned().collect(),
        };
        for (name, text) in [
            (results::FILE_NAME, results.json()),
            ("junit.xml", results.junit()),
            ("report.html", results.html()),
        ] {
            let file = self.dir.join(name);
            fs::write(&file, text).map_err(Error::at(&file))?;
        }
        Ok(results)
    }

    fn trial(&self, case: &Case, repeat: u32) -> Option<&Trial> {
        self.trials.get(&(case.name.clone(), case.digest.clone(), repeat))
    }

    fn keep(&mut self, trial: Trial) {
        self.trials.insert((trial.case.clone(), trial.digest.clone(), trial.repeat), trial);
    }

    fn append(&self, line: &impl serde::Serialize) -> Result<(), Error> {
        let write = || {
            (&self.log).write_all((serde_json::to_string(line)? + "\n").as_bytes())?;
            self.log.sync_data()
        };
        write().map_err(Error::at(&self.dir.join(LOG_NAME)))
    }
}
