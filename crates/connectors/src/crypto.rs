//! The cryptography behind TLS.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};

/// The process's provider, which the drivers expect to find. It is ring, unless the program has
/// chosen another.
#[allow(deprecated, reason = "ring builds with a C compiler alone")]
pub(crate) fn install() -> Arc<CryptoProvider> {
    let _ = ring::default_provider().install_default();
    CryptoProvider::get_default().cloned().unwrap_or_else(|| ring::default_provider().into())
}
