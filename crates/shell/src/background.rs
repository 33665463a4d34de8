//! The one thread on which every keeper's limits, proxy and intercepted calls are served.
//!
//! Commands wait for these, so they must not depend on the program's own runtime being free.

use std::io;
use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;

pub(crate) fn runtime() -> io::Result<&'static Handle> {
    static RUNTIME: OnceLock<Handle> = OnceLock::new();
    if let Some(handle) = RUNTIME.get() {
        return Ok(handle);
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let id = handle.id();
    let thread = std::thread::Builder::new().name("windlass-shell".into());
    thread.spawn(move || {
        // Of two that start at once, the one that was not chosen ends here.
        if RUNTIME.wait().id() == id {
            runtime.block_on(std::future::pending::<()>());
        }
    })?;
    Ok(RUNTIME.get_or_init(|| handle))
}

/// Work on that thread, which stops when this is dropped.
pub(crate) struct Task(JoinHandle<()>);

impl Task {
    pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> io::Result<Self> {
        Ok(Self(runtime()?.spawn(work)))
    }

    /// Returns once the work has let go of all that it held.
    #[cfg(target_os = "linux")]
    pub(crate) async fn stop(mut self) {
        self.0.abort();
        let _ = (&mut self.0).await;
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
