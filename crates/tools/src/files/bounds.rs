//! Where a path really leads, and whether the tools may go there.

use std::ffi::OsStr;
use std::fmt;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use windlass_core::{Access, Answer, CallId, ErrorCode, Question, text};
use windlass_runtime::{CallContext, Hidden, Protected, StandIn, ToolError};

use super::failures::{failure, invalid};

const MAX_LINKS: u32 = 40;
const MAX_PATH_BYTES: usize = 4096;

/// The workspace and the exceptions to it. No path here has a link in it.
#[derive(Clone, Debug, Default)]
pub(super) struct Bounds {
    pub(super) root: PathBuf,
    pub(super) readable: Vec<PathBuf>,
    pub(super) writable: Vec<PathBuf>,
    pub(super) protected: Vec<PathBuf>,
    pub(super) protected_globs: Protected,
    pub(super) hidden: Hidden,
    pub(super) stand_in: Option<StandIn>,
    pub(super) describer: Option<Describer>,
}

type Describe = dyn Fn(&Path) -> Option<String> + Send + Sync;

/// Says what is in a binary file of a kind that it knows.
#[derive(Clone)]
pub(super) struct Describer(pub(super) Arc<Describe>);

impl fmt::Debug for Describer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Describer")
    }
}

/// What a call's `path` means.
pub(super) struct Place {
    /// Absolute, with every link followed.
    pub(super) real: PathBuf,
    /// What the model and the user are shown.
    pub(super) name: String,
    /// Whether it needs a person's consent.
    pub(super) outside: bool,
}

impl Bounds {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root, ..Self::default() }
    }

    /// Like `canonicalize`, but also for a path that does not exist yet or a link that dangles.
    pub(super) fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let at_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
        let path = at_home.map_or(path.to_owned(), |(rest, home)| home.join(rest));
        let mut real = self.root.clone();
        let meant = |path: &Path| self.stand_in.as_ref().map_or(path.into(), |it| it.path(path));
        follow(&mut real, &meant(&path), &mut 0)?;
        // A link may have led to the original.
        let again = meant(&real);
        if again != real {
            follow(&mut real, &again, &mut 0)?;
        }
        Ok(real)
    }

    pub(super) fn locate(&self, path: &str, access: Access) -> Result<Place, ToolError> {
        if path.contains('\0') || path.len() > MAX_PATH_BYTES {
            return Err(invalid(format!("`{}` is not a path.", text::one_line(path, 60))));
        }
        let real = self.resolve(Path::new(path)).map_err(|error| failure(path, error))?;
        let name = self.name(&real);
        let denied = |why| Err(ToolError::new(ErrorCode::Denied, format!("{name} {why}")));
        // A link is hidden by its own name too.
        if self.hidden.is_hidden(&real) || self.hidden.is_hidden(&self.unresolved(path)) {
            return denied("is private, and no tool may open it. Go on without it.");
        }
        let writes = access == Access::Write;
        let is_protected = || {
            let globs = &self.protected_globs;
            is_under(&real, &self.protected)
                || is_in_git(&real, &self.root)
                || globs.covers(&real)
                || is_under(&real, &globs.existing())
        };
        if writes && is_protected() {
            return denied("is protected, and no tool may change it. Leave that to the user.");
        }
        let allowed = real.starts_with(&self.root)
            || is_under(&real, &self.writable)
            || (!writes && is_under(&real, &self.readable));
        Ok(Place { real, name, outside: !allowed })
    }

    /// `path` with every link followed but the last.
    pub(super) fn unresolved(&self, path: &str) -> PathBuf {
        let (dir, name) = (Path::new(path).parent(), Path::new(path).file_name());
        let dir = dir.and_then(|dir| self.resolve(dir).ok());
        dir.zip(name).map(|(dir, name)| dir.join(name)).unwrap_or_default()
    }

    /// `real` on one line, and relative to the workspace if it is inside.
    pub(super) fn name(&self, real: &Path) -> String {
        match real.strip_prefix(&self.root) {
            Ok(rest) if rest.as_os_str().is_empty() => ".".into(),
            rest => spelled(rest.unwrap_or(real).as_os_str()),
        }
    }
}

impl Place {
    /// The saved output that `path` names, if it is a handle.
    pub(super) fn saved(
        path: &str,
        access: Access,
        context: &CallContext,
    ) -> Option<Result<Self, ToolError>> {
        let call = CallId::from_handle(path)?;
        if access == Access::Write {
            return Some(Err(invalid(format!("{path} is a saved output, and can only be read."))));
        }
        Some(match context.saved_output(call) {
            Ok(Some(real)) => Ok(Self { real, name: path.into(), outside: false }),
            Ok(None) => {
                let message = format!("this run has no {path}. Use a handle that a result gave.");
                Err(ToolError::new(ErrorCode::FileNotFound, message))
            }
            Err(error) => Err(failure(path, error)),
        })
    }

    pub(super) fn failure(&self, error: io::Error) -> ToolError {
        failure(&self.name, error)
    }

    pub(super) fn question(&self, access: Access, diff: Option<String>) -> Question {
        let verb = verb(access);
        let rule = match self.real.parent().filter(|_| !self.real.is_dir()) {
            Some(dir) => format!("{verb} files in {}", dir.display()),
            None => format!("{verb} everything under {}", self.real.display()),
        };
        let detail = diff.unwrap_or_else(|| self.name.clone());
        Question::new(format!("{verb} outside the workspace"), detail).rule(rule)
    }

    /// Refuses the call, unless `answer` consents to the [`question`](Self::question).
    pub(super) fn judge(&self, access: Access, answer: Option<Answer>) -> Result<(), ToolError> {
        let refusal = match answer {
            Some(Answer::No(why)) if why.is_empty() => ", and the user refused".into(),
            Some(Answer::No(why)) => format!(", and the user refused: {why}"),
            Some(_) => return Ok(()),
            None => String::new(),
        };
        let (name, verb) = (&self.name, verb(access));
        let message = format!(
            "{name} is outside the workspace{refusal}. Use a path inside it; only the user can \
             allow this one, with `--allow-{verb} {name}`."
        );
        Err(ToolError::new(ErrorCode::Denied, message))
    }
}

fn verb(access: Access) -> &'static str {
    if access == Access::Write { "write" } else { "read" }
}

fn is_under(real: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| real.starts_with(root))
}

/// Besides hooks and config, `.git` has files that redirect both, and so does each nested one.
fn is_in_git(real: &Path, root: &Path) -> bool {
    real.strip_prefix(root).unwrap_or(real).iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

fn follow(real: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::RootDir | Component::Prefix(_) => real.push(part),
            Component::Normal(name) => {
                let next = unspelled(real, name).unwrap_or_else(|| real.join(name));
                match fs::read_link(&next) {
                    Ok(_) if *links == MAX_LINKS => {
                        return Err(io::Error::other("its symbolic links form a loop"));
                    }
                    Ok(target) => {
                        *links += 1;
                        follow(real, &target, links)?;
                    }
                    // Where names ignore case, only the stored one can be compared with a rule.
                    Err(_) if cfg!(target_os = "macos") => {
                        *real = next.canonicalize().unwrap_or(next);
                    }
                    Err(_) => *real = next,
                }
            }
        }
    }
    Ok(())
}

/// A name on one line, with `\xNN` for each byte that is a control code or not UTF-8.
fn spelled(name: &OsStr) -> String {
    let mut text = String::with_capacity(name.len());
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                c if c.is_ascii_control() => text += &format!("\\x{:02x}", u32::from(c)),
                c => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    text
}

/// The entry of `dir` that [`spelled`] shows as `name`, so that whatever is listed can be opened.
fn unspelled(dir: &Path, name: &OsStr) -> Option<PathBuf> {
    let name = name.to_str().filter(|name| name.contains("\\x"))?;
    let mut entries = fs::read_dir(dir).ok()?.flatten();
    entries.find(|entry| spelled(&entry.file_name()) == name).map(|entry| entry.path())
}
