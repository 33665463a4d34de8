//! Telling the model where it is.

use std::fs;
use std::path::Path;
use std::time::Duration;

use windlass_core::text::one_line;
use windlass_core::{Context, Event, Message, NoticeKind};
use windlass_shell::{Confinement, Shell};
use windlass_tools::{Files, Leads};

const OPENING: &str = "<surroundings>";
const COUNT_CHANGES: &str =
    "set -o pipefail; git -c core.fsmonitor=false --no-optional-locks status --porcelain | wc -l";
/// A repository that takes longer goes without its count of changes.
const STATUS_TIME: Duration = Duration::from_secs(1);
const OVERVIEW_BYTES: usize = 1500;
const MOST_LISTED: usize = 30;
/// A directory with more entries than this is not read to its end.
const MOST_COUNTED: usize = 1000;

/// The system prompt ends with the first description, so that it stays the same and can be cached.
/// A later one is a notice.
pub struct Surroundings {
    /// What the model's own work does not change.
    fixed: String,
    pub(crate) text: String,
}

impl Surroundings {
    /// A `small` model gets the names of the files, and any leads, in place of the details.
    pub(crate) async fn of(
        root: &Path,
        shell: &Shell,
        small: Option<(Files, Option<Leads>)>,
    ) -> Self {
        let mut fixed =
            format!("{OPENING}\nDate: {}\n", jiff::ZonedDateTime::now().strftime("%F, %A"),);
        let changing = if let Some((files, leads)) = small {
            let describe = move || {
                let leads = leads.map(|leads| leads.of_task()).unwrap_or_default();
                format!("The files of the workspace:\n{}\n{leads}", files.overview(OVERVIEW_BYTES))
            };
            tokio::task::spawn_blocking(describe).await.unwrap_or_default().trim_end().to_owned()
                + "\n"
        } else {
            fixed += &format!("The workspace is {}. Paths are relative to it.\n", root.display());
            fixed += &format!("System: {}; the shell is bash\n{}\n", system(), shell.describe());
            format!("Git: {}\nTop level: {}\n", git(root, shell).await, listing(root))
        };
        Self { text: format!("{fixed}{changing}</surroundings>"), fixed }
    }

    /// The notice that `context` needs, if it has an older description. In the middle of a request,
    /// what the model may have changed itself does not count.
    pub(crate) fn notice(&self, context: &Context, is_new_request: bool) -> Option<Event> {
        let notices = context.messages().iter().rev().filter_map(|message| match message {
            Message::Notice { text } if text.starts_with(OPENING) => Some(text.as_str()),
            _ => None,
        });
        let told = notices.chain([context.system()]).next()?;
        let is_known = told.contains(if is_new_request { &self.text } else { &self.fixed });
        (!is_known).then(|| NoticeKind::Surroundings.event(&self.text))
    }
}

fn system() -> String {
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let name = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let name = name.map_or(std::env::consts::OS, |name| name.trim_matches('"'));
    format!("{name}, {}", std::env::consts::ARCH)
}

/// Git runs programs that a repository's config names, so it is asked only inside the sandbox.
async fn git(root: &Path, shell: &Shell) -> String {
    let Some(mut dir) = root.ancestors().map(|dir| dir.join(".git")).find(|dir| dir.exists())
    else {
        return "not a repository".into();
    };
    // In a worktree or a submodule it is a file that names the directory.
    if let Some(named) = first_line(&dir).as_ref().and_then(|line| line.strip_prefix("gitdir: ")) {
        dir = dir.with_file_name("").join(named);
    }
    let head = first_line(&dir.join("HEAD")).unwrap_or_default();
    let mut state = match head.strip_prefix("ref: refs/heads/") {
        Some(branch) => format!("on the branch {}", one_line(branch, 100)),
        None if head.len() >= 40 && head.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            format!("detached at {}", &head[..12])
        }
        None => "a repository".into(),
    };
    let operations = [
        ("MERGE_HEAD", "merge"),
        ("rebase-merge", "rebase"),
        ("rebase-apply", "rebase"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
        ("BISECT_LOG", "bisection"),
    ];
    let unfinished = operations.iter().filter(|(mark, _)| dir.join(mark).exists());
    state.extend(unfinished.map(|(_, what)| format!(", in the middle of a {what}")));
    if shell.confinement() == Confinement::Full {
        let changes = shell.output(COUNT_CHANGES, STATUS_TIME).await;
        state += &match changes.and_then(|count| count.trim().parse().ok()) {
            Some(0) => ", with nothing uncommitted".into(),
            Some(count @ 1u64..) => format!("; paths with uncommitted changes: {count}"),
            None => String::new(),
        };
    }
    state
}

fn first_line(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|about| about.is_file() && about.len() <= 4096)?;
    Some(fs::read_to_string(file).ok()?.lines().next()?.into())
}

fn listing(root: &Path) -> String {
    let Ok(entries) = fs::read_dir(root) else { return "can't be listed".into() };
    let names = entries.flatten().filter(|entry| entry.file_name() != ".git").map(|entry| {
        let slash = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
        format!("{}{slash}", one_line(&entry.file_name().to_string_lossy(), 60))
    });
    let mut names: Vec<String> = names.take(MOST_COUNTED).collect();
    names.sort();
    let more = match names.len() {
        0 => "empty".into(),
        MOST_COUNTED => " and many more".into(),
        count if count > MOST_LISTED => format!(" and {} more", count - MOST_LISTED),
        _ => String::new(),
    };
    names.truncate(MOST_LISTED);
    names.join(", ") + &more
}
