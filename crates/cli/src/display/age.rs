//! How long ago a run last changed.

use std::time::Duration;

use windlass::Listing;

pub(crate) fn age(run: &Listing) -> Duration {
    run.updated.elapsed().unwrap_or_default()
}

pub(crate) fn ago(age: Duration) -> String {
    let units = [(86_400, "d"), (3600, "h"), (60, "m")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| age.as_secs() >= *size).unwrap_or((1, "s"));
    format!("{}{unit} ago", age.as_secs() / size)
}
