//! Big outputs, stored once beside the journal and opened by their handles.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use windlass_core::{CallId, Event, Observation, text};

use crate::journal;

const DIR_NAME: &str = "outputs";
/// How much of each end of a stored output is read to make an excerpt.
const END_BYTES: u64 = 1 << 18;
const MAX_DIFF_BYTES: usize = 1 << 16;

pub(crate) fn path(run_dir: &Path, call: CallId) -> PathBuf {
    run_dir.join(DIR_NAME).join(call.to_string())
}

pub(crate) fn create(run_dir: &Path, call: CallId) -> io::Result<File> {
    fs::create_dir_all(run_dir.join(DIR_NAME))?;
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path(run_dir, call))
}

/// Removes the stored copy of an output that the journal holds whole.
pub(crate) fn discard(run_dir: &Path, call: CallId) {
    let _ = fs::remove_file(path(run_dir, call));
}

/// The file of a call's whole output. One that only the journal holds is written out first.
pub(crate) fn find(run_dir: &Path, call: CallId) -> io::Result<Option<PathBuf>> {
    if !path(run_dir, call).exists() {
        let mut found = None;
        let reading = journal::read(&run_dir.join(journal::FILE_NAME), |record| {
            if let Event::Observed { call: id, observation, .. } = record.event
                && id == call
            {
                found = Some(observation.text);
            }
            true
        });
        reading.map_err(io::Error::other)?;
        let Some(text) = found else { return Ok(None) };
        create(run_dir, call)?.write_all(text.as_bytes())?;
    }
    Ok(Some(path(run_dir, call)))
}

/// At most `limit` bytes of a stored output, and the size of the whole.
pub(crate) fn excerpt(run_dir: &Path, call: CallId, limit: usize) -> io::Result<(String, u64)> {
    let mut file = File::open(path(run_dir, call))?;
    let size = file.metadata()?.len();
    let dropped = size.saturating_sub(2 * END_BYTES);
    let mut bytes = Vec::new();
    (&file).take(END_BYTES).read_to_end(&mut bytes)?;
    file.seek(SeekFrom::Current(dropped as i64))?;
    file.take(END_BYTES).read_to_end(&mut bytes)?;
    Ok((text::excerpt(&String::from_utf8_lossy(&bytes), limit, dropped, &call.handle()), size))
}

/// The last cap on every observation: one that is too long is stored, and an excerpt stands in.
pub(crate) fn bound(run_dir: &Path, call: CallId, observation: &mut Observation, limit: usize) {
    let whole = &mut observation.text;
    if whole.trim().is_empty() {
        *whole = "(the result is empty)".into();
        observation.facts.silent = true;
    } else if whole.len() > limit {
        let stored = match observation.full_bytes.get_or_insert(0) {
            size @ 0 => {
                *size = whole.len() as u64;
                create(run_dir, call).and_then(|mut file| file.write_all(whole.as_bytes()))
            }
            _ => Ok(()),
        };
        *whole = match stored {
            Ok(()) => text::excerpt(whole, limit, 0, &call.handle()),
            Err(error) => format!(
                "{}\n[The rest could not be stored: {error}]",
                text::ends(whole, limit * 3 / 4)
            ),
        };
    }
    observation.facts.cut |= observation.full_bytes.is_some();
    observation.diff = observation.diff.take().map(|diff| text::ends(&diff, MAX_DIFF_BYTES));
}

/// The same cap on what a check said after `step`. No call has the index 0.
pub(crate) fn bound_check(run_dir: &Path, step: u32, said: String, limit: usize) -> String {
    if said.len() <= limit {
        return said;
    }
    let mut observation = Observation::new(said);
    bound(run_dir, CallId { step, index: 0 }, &mut observation, limit);
    observation.text
}

/// Gives a fork the outputs of the steps that it keeps.
pub(crate) fn copy(from: &Path, to: &Path, through: u32) -> io::Result<()> {
    for entry in fs::read_dir(from.join(DIR_NAME)).into_iter().flatten().flatten() {
        let call = entry.file_name().to_str().and_then(|name| name.parse::<CallId>().ok());
        if let Some(call) = call.filter(|call| call.step <= through) {
            io::copy(&mut File::open(entry.path())?, &mut create(to, call)?)?;
        }
    }
    Ok(())
}
