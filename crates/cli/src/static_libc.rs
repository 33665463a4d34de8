//! What a binary with glibc inside it must do to run on a system that has another.

use std::ffi::{c_char, c_int};

/// Looks names up in `/etc` and DNS alone. Any other source in `nsswitch.conf`, such as mDNS, is a
/// shared library made for the system's own glibc, which can crash this one.
#[expect(unsafe_code, reason = "glibc offers this only as a C function")]
pub(crate) fn use_built_in_lookups() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }
    for (database, sources) in [
        (c"hosts", c"files dns"),
        (c"services", c"files"),
        (c"passwd", c"files"),
        (c"group", c"files"),
    ] {
        // SAFETY: both strings end in NUL, and no other thread has started.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}
