//! Views of a Windlass run: text, HTML, a debugger, ATIF and OpenTelemetry.
