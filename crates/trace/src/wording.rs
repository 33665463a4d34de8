//! Pictures, counts and durations as text.

use windlass_core::Image;
use windlass_core::text::revealed;

/// `text`, and a line that stands for each image.
pub(crate) fn with_pictures(text: &str, images: &[Image]) -> String {
    images.iter().fold(text.to_owned(), |text, image| text + "\n" + &picture(image))
}

pub(crate) fn picture(image: &Image) -> String {
    format!("[{}, {} B]", image.media_type, image.data.trim_end_matches('=').len() * 3 / 4)
}

/// `diff` with nothing hidden but the carriage returns of Windows line ends.
pub(crate) fn revealed_diff(diff: &str) -> String {
    revealed(&diff.replace("\r\n", "\n"))
}

pub(crate) fn indented(text: &str, spaces: usize) -> String {
    let lines = text.lines().map(|line| format!("{:spaces$}{line}", ""));
    lines.collect::<Vec<_>>().join("\n")
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn duration(ms: u64) -> String {
    match ms {
        ..1000 => format!("{ms} ms"),
        1000..60_000 => format!("{:.1} s", ms as f64 / 1000.0),
        _ if (ms / 1000).is_multiple_of(60) => format!("{} min", ms / 60_000),
        _ => format!("{} min {} s", ms / 60_000, ms / 1000 % 60),
    }
}
