//! Finding the cases in a folder, and choosing among them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::case::{FILE_NAME, SHARED};
use crate::{Case, Error, Split};

/// The cases in a folder, in the order of their names.
#[derive(Debug)]
pub struct Suite {
    root: PathBuf,
    cases: Vec<Case>,
}

/// Which cases to take. A case must fit each field that is set, and any one entry of a list.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// Names, in which `*` stands for any text.
    pub names: Vec<String>,
    /// Families or tags.
    pub tags: Vec<String>,
    /// The split.
    pub split: Option<Split>,
}

impl Suite {
    /// Reads the cases at `path` that `filter` takes. It may also be the file of one case.
    pub fn load(path: &Path, filter: &Filter) -> Result<Self, Error> {
        let root = path.canonicalize().map_err(Error::at(path))?;
        let mut files = Vec::new();
        find(&root, &mut files)?;
        if files.is_empty() {
            let problem = "there is no case here; a case is NAME.toml, or NAME/case.toml";
            return Err(Error::unusable(path, problem));
        }
        let mut cases = Vec::new();
        for file in files {
            let held_out = file.iter().any(|part| part == "held-out");
            let split = if held_out { Split::HeldOut } else { Split::Dev };
            // The other split is not even opened, so no message can quote it.
            if filter.split.is_none_or(|wanted| wanted == split) {
                cases.push(Case::read(&file, name_of(&file), split)?);
            }
        }
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        if let Some([a, b]) = cases.array_windows().find(|[a, b]| a.name == b.name) {
            let problem = format!("{} has the same name; rename one", a.file.display());
            return Err(Error::unusable(&b.file, problem));
        }
        narrow(&mut cases, &filter.names, |case, name| fits(name, &case.name))?;
        narrow(&mut cases, &filter.tags, |case, tag| {
            case.family() == tag || case.spec.tags.iter().any(|own| own == tag)
        })?;
        match cases.is_empty() {
            true => Err(Error::NoMatch("that split".into())),
            false => Ok(Self { root, cases }),
        }
    }

    /// The name of its folder.
    pub fn name(&self) -> String {
        name_of(&self.root)
    }

    /// Its cases.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// Where an agent could read the checks: the suite, and the history of its git repository.
    pub fn secret_paths(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.root.clone()];
        let shared = self.cases.iter().filter_map(Case::workspace);
        paths.extend(shared.filter(|folder| !folder.starts_with(&self.root)));
        for dir in self.root.ancestors() {
            let link = fs::read_to_string(dir.join(".git")).unwrap_or_default();
            let git = dir.join(link.strip_prefix("gitdir:").map_or(".git", str::trim));
            let shared = fs::read_to_string(git.join("commondir")).unwrap_or_default();
            paths.extend(git.join(shared.trim()).canonicalize());
        }
        paths
    }
}

/// A misspelt entry is an error even beside a good one, or a case would silently not run.
fn narrow(
    cases: &mut Vec<Case>,
    wanted: &[String],
    takes: impl Fn(&Case, &str) -> bool,
) -> Result<(), Error> {
    if let Some(idle) = wanted.iter().find(|entry| !cases.iter().any(|case| takes(case, entry))) {
        return Err(Error::NoMatch(format!("`{idle}`")));
    }
    cases.retain(|case| wanted.is_empty() || wanted.iter().any(|entry| takes(case, entry)));
    Ok(())
}

fn fits(pattern: &str, name: &str) -> bool {
    let pattern = format!("^{}$", regex::escape(pattern).replace(r"\*", ".*"));
    regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(name))
}

fn name_of(path: &Path) -> String {
    let name = match path.parent() {
        Some(folder) if path.ends_with(FILE_NAME) => folder.file_name(),
        _ => path.file_stem(),
    };
    name.unwrap_or_default().to_string_lossy().into()
}

fn find(path: &Path, files: &mut Vec<PathBuf>) -> Result<(), Error> {
    let is_toml = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
    if path.is_symlink() && (is_toml || path.is_dir()) {
        let problem = "a link's target would not be hidden from the agent; move it into the suite";
        return Err(Error::unusable(path, problem));
    } else if !path.is_dir() {
        files.extend(is_toml.then(|| path.to_owned()));
    } else if path.join(FILE_NAME).exists() {
        find(&path.join(FILE_NAME), files)?;
    } else if path.extension().is_none_or(|ending| ending != SHARED) {
        for entry in fs::read_dir(path).map_err(Error::at(path))? {
            let entry = entry.map_err(Error::at(path))?;
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                find(&entry.path(), files)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::Check;

    fn ours() -> Suite {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../evals");
        Suite::load(&path, &Filter::default()).unwrap()
    }

    #[test]
    fn no_question_of_ours_takes_its_own_words_for_an_answer() {
        let is_question = |case: &&Case| case.spec.tags.iter().any(|tag| tag == "question");
        for case in ours().cases().iter().filter(is_question) {
            let task = case.task();
            let rejects = |check: &Check| match check {
                Check::AnswerMatches(pattern) => !pattern.0.is_match(task),
                Check::AnswerNumber(wanted) => crate::number::given(*wanted, task, task).is_err(),
                _ => false,
            };
            assert!(case.spec.checks.iter().any(rejects), "{}", case.name);
        }
    }

    #[test]
    fn our_suite_has_ten_cases_of_each_family_to_score_and_others_to_tune_on() {
        let suite = ours();
        let count = |split, family| {
            suite.cases().iter().filter(|it| it.split == split && it.family() == family).count()
        };
        let counts = |split| ["one-hop", "several-hops"].map(|family| count(split, family));
        assert_eq!([Split::HeldOut, Split::Dev].map(counts), [[10, 10], [36, 38]]);
    }
}
