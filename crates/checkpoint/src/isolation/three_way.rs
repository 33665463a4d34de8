//! Joining two changes to one file.

use similar::TextMerge;
use windlass_text::{Encoding, UTF_8, decode, is_binary, splice};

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
                None => whole("changed here and by the run, and not text in one encoding"),
            }
        }
        _ => whole("changed here and by the run, and a link"),
    }
}

/// The joined bytes, and whether they hold markers. The encoding and the line ending are joined
/// apart from the lines, since an editor may change either for the whole file.
fn join_lines(sides: [&[u8]; 3]) -> Option<(Vec<u8>, bool)> {
    if sides.into_iter().any(is_binary) {
        return None;
    }
    let decoded = sides.map(|bytes| decode(bytes, None));
    let forms = [0, 1, 2].map(|at| (decoded[at].encoding, Encoding::for_bom(sides[at]).is_some()));
    let is_sound = decoded.iter().all(|side| !side.damaged);
    let is_unicode = |at: usize| forms[at].1 || forms[at].0 == UTF_8 && !sides[at].is_ascii();
    if is_sound && (0..3).any(is_unicode) {
        let model = winner(&forms);
        let whole = 0..decoded[model].text.len();
        let (text, has_markers) = join_texts(decoded.map(|side| side.text));
        return Some((splice(sides[model], forms[model].0, &[(whole, text)]).ok()?, has_markers));
    } else if forms.iter().any(|(encoding, _)| !encoding.is_ascii_compatible()) {
        return None;
    }
    // In any other encoding a line ends with the same byte, so each byte can stand for itself.
    let (text, has_markers) =
        join_texts(sides.map(|it| it.iter().copied().map(char::from).collect()));
    Some((text.chars().map(|byte| byte as u8).collect(), has_markers))
}

fn join_texts(mut sides: [String; 3]) -> (String, bool) {
    let ending_of = |text: &String| {
        ["\n", "\r\n", "\r"].into_iter().find(|it| !text.replace(it, "").contains(['\r', '\n']))
    };
    let mut ending = "\n";
    // Where a side mixes its endings, each line keeps its own.
    if let [Some(base), Some(ours), Some(theirs)] = sides.each_ref().map(ending_of) {
        let endings = [base, ours, theirs];
        sides = [0, 1, 2].map(|at| sides[at].replace(endings[at], "\n"));
        ending = endings[winner(&endings)];
    }
    let [base, ours, theirs] = sides.each_ref().map(String::as_str);
    let mut merge = TextMerge::from_lines(base, ours, theirs);
    let text = merge.labels("base", "yours", "the run's").to_string();
    (text.replace('\n', ending), merge.is_conflicted())
}

/// The place of the side that decides a trait of the whole file: ours, if we changed it.
fn winner<T: PartialEq>([base, ours, _]: &[T; 3]) -> usize {
    if ours == base { 2 } else { 1 }
}
