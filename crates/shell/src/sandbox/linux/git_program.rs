//! Git itself, run outside the sandbox, to read its formats for us.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::environment::Environment;

#[derive(Clone)]
pub(super) struct Git(Option<PathBuf>);

impl Git {
    /// The first on the `PATH` that no command could have put there.
    pub(super) fn find(environment: &Environment, writable: &[PathBuf]) -> Self {
        let path = environment.get(OsStr::new("PATH")).cloned().unwrap_or_default();
        let directories = std::env::split_paths(&path).filter(|it| it.is_absolute());
        let mut found = directories.filter_map(|it| it.join("git").canonicalize().ok());
        Self(found.find(|git| git.is_file() && !writable.iter().any(|tree| git.starts_with(tree))))
    }

    /// What it prints, if it succeeds. It is only for subcommands that read no working tree, since
    /// those start no program that a repository names, once fetching is ruled out.
    pub(super) fn output<A: AsRef<OsStr>>(
        &self,
        directory: &Path,
        args: impl IntoIterator<Item = A>,
        input: &[u8],
    ) -> Option<Vec<u8>> {
        let mut git = Command::new(self.0.as_ref()?);
        git.args(["--no-pager", "--no-replace-objects", "-c", "core.fsmonitor=false"]).args(args);
        git.env_clear().envs([("GIT_ALLOW_PROTOCOL", "none"), ("GIT_NO_LAZY_FETCH", "1")]);
        git.current_dir(directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = git.spawn().ok()?;
        let mut stdin = child.stdin.take()?;
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output()
        });
        output.ok().filter(|it| it.status.success()).map(|it| it.stdout)
    }
}
