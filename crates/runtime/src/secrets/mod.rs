//! Values that must reach no observation, journal or message.

mod dotenv;
mod fingerprint;
mod recognise;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fmt, fs, io};

use async_trait::async_trait;
use windlass_core::{Call, Observation, RunId};

use self::fingerprint::Fingerprint;
use self::recognise::{MASK, SHORTEST, Secret};
use crate::{Middleware, RunInfo};

const FINGERPRINTS_FILE: &str = "fingerprints";

/// Known secret values, and the middleware that masks them.
///
/// Those given to [`new`](Self::new) are Windlass's own, and commands don't get them. Those that
/// are [learnt](Self::learn_variable) are the project's: masked, but left for its commands to use.
/// What one clone learns, all know.
#[derive(Clone, Default)]
pub struct Secrets {
    withheld: Arc<[String]>,
    first: Arc<Known>,
}

/// All that is known at one time. Learning appends another, so readers need no lock.
#[derive(Default)]
struct Known {
    /// Longest first, since a secret that holds another must go first.
    texts: Vec<String>,
    /// For each text, how much of its start is only context, and stays.
    context: Vec<usize>,
    next: OnceLock<Box<Known>>,
}

impl Known {
    fn secrets(&self) -> impl Iterator<Item = Secret> {
        let pairs = self.texts.iter().cloned().zip(self.context.iter().copied());
        pairs.map(|(text, context)| Secret { text, context })
    }
}

impl Secrets {
    /// What stands in place of a secret.
    pub const MASK: &str = MASK;

    /// Masks these values, and keeps them from commands. Those under 6 bytes are left out.
    pub fn new(values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let values = values.into_iter().map(|value| value.into().trim().to_owned());
        let withheld = values.filter(|value| value.len() >= SHORTEST).collect();
        let secrets = Self { withheld, first: Arc::default() };
        secrets.learn(secrets.withheld.iter().map(|value| Secret::anywhere(value)));
        secrets
    }

    /// The secrets in a variable, header or option: its value, if the name says so and it is no
    /// ordinary word, and any password in a URL or connection string that it holds.
    ///
    /// ```
    /// use windlass_runtime::Secrets;
    ///
    /// assert_eq!(Secrets::in_variable("DATABASE_URL", "mysql://app:n0t-real@db"), ["n0t-real"]);
    /// assert!(Secrets::in_variable("AUTH_MODE", "default").is_empty());
    /// ```
    pub fn in_variable(name: &str, value: &str) -> Vec<String> {
        let found = recognise::in_assignment(name, value, "=");
        found.into_iter().filter(|secret| secret.context == 0).map(|secret| secret.text).collect()
    }

    /// From now on masks what is [secret in this variable](Self::in_variable). A password that is
    /// an ordinary word is masked only where it follows its name, or the user's in a URL.
    pub fn learn_variable(&self, name: &str, value: &str) {
        self.learn(recognise::in_variable(name, value));
    }

    /// Whether `path` is named like `.env`, `.env.local` or `prod.env`, and not like a template.
    pub fn is_env_file(path: &Path) -> bool {
        dotenv::is_env_file(path)
    }

    /// [Learns](Self::learn_variable) each variable in the `text` of a `.env` file.
    pub fn learn_env_file(&self, text: &str) {
        self.learn(dotenv::secrets(text));
    }

    /// The texts that are masked, longest first, for a tool that must mask a stream as it stores it.
    pub fn values(&self) -> &[String] {
        &self.known().texts
    }

    /// Whether `text` holds any of them.
    pub fn is_in(&self, text: &str) -> bool {
        self.values().iter().any(|secret| text.contains(secret))
    }

    /// Whether `text` holds one that commands must not get.
    pub fn withholds(&self, text: &str) -> bool {
        self.withheld.iter().any(|secret| text.contains(secret))
    }

    /// Replaces each of them in `text` by `[REDACTED]`.
    pub fn mask(&self, text: &mut String) {
        let known = self.known();
        for (secret, context) in known.texts.iter().zip(&known.context) {
            if text.contains(secret) {
                *text = text.replace(secret, &[&secret[..*context], Self::MASK].concat());
            }
        }
    }

    /// Masks a unified diff, and says whether that changed it. Both sides of each `.env` file in
    /// it are learnt first, since a value that was replaced is found nowhere else.
    pub fn mask_diff(&self, diff: &mut String) -> bool {
        self.learn(dotenv::secrets_in_diff(diff));
        let has_secret = self.is_in(diff);
        self.mask(diff);
        has_secret
    }

    /// Keeps a salted hash of each value in the run's directory, for [`recognise`](Self::recognise).
    #[doc(hidden)]
    pub fn keep_fingerprints(&self, run: &RunInfo) -> io::Result<()> {
        let file = run.dir.join(FINGERPRINTS_FILE);
        let kept = fs::read_to_string(&file).unwrap_or_default();
        let known: BTreeSet<&str> = kept.lines().collect();
        let values = self.known().secrets().filter(|secret| secret.context == 0);
        let lines = values.map(|secret| Fingerprint::of(&secret.text, run.id.as_str()).to_string());
        let new: String =
            lines.filter(|line| !known.contains(&**line)).map(|line| line + "\n").collect();
        if new.is_empty() {
            return Ok(());
        }
        io::Write::write_all(
            &mut fs::File::options().append(true).create(true).open(file)?,
            new.as_bytes(),
        )
    }

    /// Learns each secret of an earlier run that `text` holds, even if nothing else has it any more.
    #[doc(hidden)]
    pub fn recognise(&self, run: &RunId, run_dir: &Path, text: &str) {
        let kept = fs::read_to_string(run_dir.join(FINGERPRINTS_FILE)).unwrap_or_default();
        let known = |value: &String| Fingerprint::of(value, run.as_str()).to_string();
        let known: BTreeSet<String> = self.values().iter().map(known).collect();
        let lost =
            kept.lines().filter(|line| !known.contains(*line)).filter_map(Fingerprint::parse);
        self.learn(lost.filter_map(|lost| lost.find(text, run.as_str())));
    }

    /// These and the `other`'s. The result goes on learning with `other` if that knows all of
    /// these, and else with these, which learn the other's values.
    pub fn and(&self, other: &Self) -> Self {
        let withheld = self.withheld.iter().chain(other.withheld.iter()).cloned().collect();
        if self.values().iter().all(|value| other.values().contains(value)) {
            return Self { withheld, first: other.first.clone() };
        }
        self.learn(other.known().secrets());
        Self { withheld, first: self.first.clone() }
    }

    fn known(&self) -> &Known {
        let all = std::iter::successors(Some(&*self.first), |known| known.next.get().map(|k| &**k));
        all.last().unwrap_or(&self.first)
    }

    fn learn(&self, secrets: impl IntoIterator<Item = Secret>) {
        let new: Vec<Secret> = secrets.into_iter().collect();
        // If another thread appends first, this goes round again on top of that.
        loop {
            let known = self.known();
            if new.iter().all(|secret| known.texts.contains(&secret.text)) {
                return;
            }
            let all = known.secrets().chain(new.iter().cloned());
            let all: BTreeMap<_, _> = all
                .map(|secret| ((Reverse(secret.text.len()), secret.text), secret.context))
                .collect();
            let (texts, context) = all.into_iter().map(|((_, text), kept)| (text, kept)).unzip();
            let _ = known.next.set(Box::new(Known { texts, context, next: OnceLock::new() }));
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} secrets", self.values().len())
    }
}

#[async_trait]
impl Middleware for Secrets {
    fn name(&self) -> &str {
        "redaction"
    }

    async fn after(&self, _: &Call, observation: &mut Observation, _: &RunInfo) {
        self.mask(&mut observation.text);
        observation.diff.iter_mut().for_each(|diff| self.mask(diff));
    }
}
