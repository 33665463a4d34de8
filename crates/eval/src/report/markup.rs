//! Escaping for the page and for JUnit XML.

/// Text that stays text in HTML and in XML, which allows no control character even as an entity.
pub(super) fn escaped(text: &str) -> String {
    let text = windlass_core::text::printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
