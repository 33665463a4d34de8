//! File, memory and convention tools for Windlass.
