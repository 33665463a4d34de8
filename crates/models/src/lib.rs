//! Hosted and self-hosted model providers for Windlass.
