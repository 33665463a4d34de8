//! Makes `--db *.csv` work, although the shell has turned it into `--db a.csv b.csv`.

use std::ffi::OsString;
use std::path::Path;

/// `words`, with `--db` before each further file that the same pattern may have matched: one with
/// the same extension as the first, or in the same named folder.
pub(super) fn repeat_db(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut all, mut first) = (Vec::<OsString>::new(), None::<OsString>);
    for word in words {
        if all.last().is_some_and(|last| last == "--db") {
            first = Some(word.clone());
        } else if first.as_ref().is_some_and(|first| is_sibling(first.as_ref(), word.as_ref())) {
            all.push("--db".into());
        } else {
            first = None;
        }
        all.push(word);
    }
    all
}

fn is_sibling(first: &Path, other: &Path) -> bool {
    let shares_extension = first.extension().is_some() && first.extension() == other.extension();
    let shares_folder = first.parent() == other.parent() && first.parent() != Some(Path::new(""));
    (shares_extension || shares_folder) && other.exists()
}
