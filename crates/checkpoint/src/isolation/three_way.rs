//! Joining two changes to one file.

use similar::TextMerge;
use windlass_text::{decode, encoding, is_binary, splice};

use crate::version::Version;

/// Why two changes can't be joined and, for text, the file with both between markers.
pub(super) struct Conflict {
    pub(super) why: &'static str,
    pub(super) marked: Option<Version>,
}

/// `ours`, with the change from `base` to `theirs`.
pub(super) fn join(base: &Version, ours: &Version, theirs: &Version) -> Result<Version, Conflict> {
    use Version::{Absent, File};
    let whole = |why| Err(Conflict { why, marked: None });
    match (base, ours, theirs) {
        _ if ours == base => Ok(theirs.clone()),
        _ if ours == theirs || base == theirs => Ok(ours.clone()),
        (_, Absent, _) => whole("deleted here, and changed by the run"),
        (_, _, Absent) => whole("changed here, and deleted by the run"),
        (_, File { mode: our_mode, bytes: ours }, File { mode: their_mode, bytes: theirs }) => {
            let (base_mode, base) = match base {
                File { mode, bytes } => (mode, bytes.as_slice()),
                _ => (their_mode, &[][..]),
            };
            let mode = *if their_mode == base_mode { our_mode } else { their_mode };
            let joined = match () {
                () if ours == base => Some((theirs.clone(), false)),
                () if theirs == base || theirs == ours => Some((ours.clone(), false)),
                () => join_lines([base, ours, theirs]),
            };
            match joined {
                Some((bytes, false)) => Ok(File { mode, bytes }),
                Some((bytes, true)) => Err(Conflict {
                    why: "the same lines were changed here and by the run",
                    marked: Some(File { mode, bytes }),
                }),
                None => whole("changed here and by the run, and not text"),
            }
        }
        _ => whole("changed here and by the run, and a link"),
    }
}

/// The joined bytes, and whether they hold markers.
fn join_lines(sides: [&[u8]; 3]) -> Option<(Vec<u8>, bool)> {
    if sides.into_iter().any(is_binary) {
        return None;
    }
    let merge = |[base, ours, theirs]: [String; 3]| {
        let mut merge = TextMerge::from_lines(base.as_str(), ours.as_str(), theirs.as_str());
        (merge.labels("base", "yours", "the run's").to_string(), merge.is_conflicted())
    };
    let decoded = sides.map(|bytes| decode(bytes, None));
    let is_wide = |side: usize| {
        ["utf-16le", "utf-16be"].into_iter().any(|it| encoding(it) == Ok(decoded[side].encoding))
    };
    if (0..3).any(is_wide) {
        let (own, length) = (decoded[1].encoding, decoded[1].text.len());
        decoded.iter().all(|side| !side.damaged).then_some(())?;
        let (text, has_markers) = merge(decoded.map(|side| side.text));
        return Some((splice(sides[1], own, &[(0..length, text)]).ok()?, has_markers));
    }
    // In any other encoding a line ends with the same byte, so each byte can stand for itself.
    let (text, has_markers) = merge(sides.map(|it| it.iter().copied().map(char::from).collect()));
    Some((text.chars().map(|byte| byte as u8).collect(), has_markers))
}
