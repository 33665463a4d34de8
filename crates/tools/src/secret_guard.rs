//! Finding a project's secrets, and keeping the mask from being written over them.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use windlass_core::{Call, ErrorCode, Observation, Record};
use windlass_runtime::{Hidden, Observer, RunInfo, Secrets, async_trait};
use windlass_text::decode;

use crate::{blocking, disk, lock};

/// A bigger file is neither searched for secrets nor kept.
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_KEPT_FILES: usize = 200;
/// How many of a command's words are tried as paths.
const MAX_WORDS: usize = 2000;
/// How many entries are looked at for `.env` files, the shallowest first: around each change, and
/// now and then.
const NEAR_ENTRIES: usize = 3_000;
const FAR_ENTRIES: usize = 50_000;
const FAR_INTERVAL: Duration = Duration::from_secs(60);
/// A directory that changed this lately may change again within one tick of its file system's clock.
const TICK: Duration = Duration::from_millis(2100);

/// Whether a change of text loses a secret and gains the mask that stood for it.
pub(crate) fn erases_a_secret(secrets: &Secrets, before: &str, after: &str) -> bool {
    let count = |text: &str, word: &str| text.matches(word).count();
    count(after, Secrets::MASK) > count(before, Secrets::MASK)
        && secrets.values().iter().any(|secret| count(after, secret) < count(before, secret))
}

/// Teaches a [`Secrets`] what the workspace's `.env` files and git remotes hold, now and as they
/// change. As an agent's observer, it also puts back a file in which a command has written the
/// mask over a secret.
///
/// ```
/// use windlass_runtime::{Hidden, Secrets};
///
/// let secrets = Secrets::default();
/// let guard = windlass_tools::SecretGuard::new(".", secrets.clone(), Hidden::default());
/// // agent.secrets(secrets).observer(guard)
/// ```
#[derive(Clone)]
pub struct SecretGuard(Arc<Guard>);

struct Guard {
    workspace: PathBuf,
    secrets: Secrets,
    hidden: Hidden,
    /// Each `.env` file, and each other file that was named in a call and holds a secret, with the
    /// bytes that it had when it last held one.
    files: Mutex<BTreeMap<PathBuf, Vec<u8>>>,
    searched_far: Mutex<Option<Instant>>,
    listings: Mutex<HashMap<PathBuf, Listing>>,
}

/// What the search for `.env` files needs of a directory, so that it is listed again only when it
/// has changed.
#[derive(Default)]
struct Listing {
    /// Its inode and the time of its last change, if any later change is sure to show in them.
    stamp: Option<(u64, SystemTime)>,
    entries: usize,
    env_files: Vec<PathBuf>,
    dirs: Vec<PathBuf>,
}

impl Listing {
    /// Ignore rules can't tell generated directories from those that are ignored for holding
    /// secrets, so the former are known by their names and markers.
    fn update(&mut self, dir: &Path, is_workspace: bool) {
        let stamp = dir.metadata().ok().map(|meta| {
            let changed = Duration::new(meta.ctime().max(0) as u64, meta.ctime_nsec() as u32);
            (meta.ino(), SystemTime::UNIX_EPOCH + changed)
        });
        if stamp.is_some() && stamp == self.stamp {
            return;
        }
        let stamp = stamp.filter(|(_, changed)| changed.elapsed().is_ok_and(|age| age > TICK));
        *self = Self { stamp, ..Self::default() };
        for entry in fs::read_dir(dir).into_iter().flatten().flatten().take(FAR_ENTRIES) {
            self.entries += 1;
            let path = entry.path();
            let is_named = |names: [&str; 2]| names.iter().any(|name| path.ends_with(name));
            if !is_workspace && is_named(["CACHEDIR.TAG", "pyvenv.cfg"]) {
                *self = Self { stamp, ..Self::default() };
                return;
            } else if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.env_files.extend(Secrets::is_env_file(&path).then_some(path));
            } else if !is_named([".git", "node_modules"]) {
                self.dirs.push(path);
            }
        }
    }
}

impl SecretGuard {
    /// Reads the files at once, except for those that `hidden` reveals.
    pub fn new(workspace: impl AsRef<Path>, secrets: Secrets, hidden: Hidden) -> Self {
        let workspace = workspace.as_ref();
        let workspace = workspace.canonicalize().unwrap_or_else(|_| workspace.to_owned());
        let (files, searched_far, listings) = Default::default();
        let guard = Guard { workspace, secrets, hidden, files, searched_far, listings };
        guard.refresh(&[]);
        Self(Arc::new(guard))
    }

    /// Reads them again, as when the user has had time to change one.
    pub fn refresh(&self) {
        self.0.refresh(&[]);
    }
}

#[async_trait]
impl Observer for SecretGuard {
    fn record(&self, _: &RunInfo, _: &Record) {}

    async fn prepare_change(&self, run: &RunInfo, call: Option<&Call>) -> Result<(), String> {
        let (guard, named) = (self.0.clone(), call.map(words).unwrap_or_default());
        blocking(move || guard.refresh(&named)).await;
        // A run that can't write here is about to fail on its journal, with a better message.
        let _ = self.0.secrets.keep_fingerprints(run);
        Ok(())
    }

    async fn after_change(&self, run: &RunInfo, _: &Call, observation: &mut Observation) {
        let guard = self.0.clone();
        let repair = move || {
            let notes = guard.put_back();
            guard.refresh(&[]);
            notes
        };
        for note in blocking(repair).await {
            observation.error.get_or_insert(ErrorCode::Denied);
            observation.text += &format!("\n[{note}]");
        }
        let _ = self.0.secrets.keep_fingerprints(run);
    }
}

impl Guard {
    /// Learns what the `.env` files hold now, and keeps each file that holds a secret.
    fn refresh(&self, named: &[String]) {
        let found = self.env_files();
        let mut files = lock(&self.files);
        let named =
            named.iter().map(|word| self.workspace.join(word)).filter(|path| path.is_file());
        let named = named.filter_map(|path| path.canonicalize().ok());
        let mut paths: Vec<PathBuf> = files.keys().cloned().chain(found).chain(named).collect();
        paths.sort_by_key(|path| (!Secrets::is_env_file(path), path.clone()));
        paths.dedup();
        for path in paths.into_iter().filter(|path| !self.hidden.is_revealed(path)) {
            let Ok(bytes) = disk::read(&path, MAX_FILE_BYTES) else { continue };
            let text = decode(&bytes, None).text;
            if Secrets::is_env_file(&path) {
                self.secrets.learn_env_file(&text);
            } else if path.ends_with(".git/config") {
                text.lines().for_each(|line| self.secrets.learn_variable("url", line));
            }
            let path = path.canonicalize().unwrap_or(path);
            let has_room = files.len() < MAX_KEPT_FILES || files.contains_key(&path);
            if self.secrets.is_in(&text) && has_room {
                files.insert(path, bytes);
            } else if !text.is_empty() && !text.contains(Secrets::MASK) {
                // A file that is empty or gone may be on its way to being written again.
                files.remove(&path);
            }
        }
    }

    /// Restores each kept file that has the mask in place of a secret, and says so.
    fn put_back(&self) -> Vec<String> {
        let restore = |(path, kept): (&PathBuf, &Vec<u8>)| {
            // This writes from outside the sandbox, so it follows no link that a command has made.
            let path = path.canonicalize().ok().filter(|real| real == path)?;
            let now = disk::read(&path, MAX_FILE_BYTES).ok().filter(|now| now != kept)?;
            let (before, after) = (decode(kept, None).text, decode(&now, None).text);
            erases_a_secret(&self.secrets, &before, &after).then_some(())?;
            let name = path.strip_prefix(&self.workspace).ok()?.display();
            let outcome = match disk::replace(&path, kept, disk::PRIVATE) {
                Ok(()) => "so the whole file was put back as it was".into(),
                Err(error) => format!("and it could not be put back ({error}). Tell the user"),
            };
            let mask = Secrets::MASK;
            Some(format!(
                "This wrote the word {mask} over a secret in {name}, {outcome}. Change only the \
                 other lines."
            ))
        };
        lock(&self.files).iter().filter_map(restore).collect()
    }

    /// The `.env` files in and above the workspace, and its repository's config.
    fn env_files(&self) -> Vec<PathBuf> {
        let mut searched_far = lock(&self.searched_far);
        let far = searched_far.is_none_or(|then| then.elapsed() > FAR_INTERVAL);
        if far {
            *searched_far = Some(Instant::now());
        }
        let mut left = if far { FAR_ENTRIES } else { NEAR_ENTRIES };
        let above = self
            .workspace
            .ancestors()
            .skip(1)
            .flat_map(|dir| [dir.join(".env"), dir.join(".env.local")]);
        let mut found: Vec<PathBuf> = above.collect();
        found.push(crate::project::root(&self.workspace).join(".git/config"));
        let mut dirs = VecDeque::from([self.workspace.clone()]);
        let mut listings = lock(&self.listings);
        while let Some(dir) = dirs.pop_front().filter(|_| left > 0) {
            let listing = listings.entry(dir.clone()).or_default();
            listing.update(&dir, dir == self.workspace);
            left = left.saturating_sub(listing.entries);
            found.extend_from_slice(&listing.env_files);
            dirs.extend(listing.dirs.iter().cloned());
        }
        found
    }
}

/// The words of a call's arguments, any of which may be a path.
fn words(call: &Call) -> Vec<String> {
    let texts = call.args.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    let parts = |c: char| c.is_whitespace() || "\"'`<>|&;=(),".contains(c);
    let words = texts.flat_map(|text| [text].into_iter().chain(text.split(parts)));
    let words = words.filter(|word| (1..256).contains(&word.len()));
    words.take(MAX_WORDS).map(String::from).collect()
}
