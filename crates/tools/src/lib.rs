//! The tools that work on files, and those that let a long task keep its bearings.
//!
//! [`Files`] lists, reads, searches, writes and edits, confined to a workspace.

mod disk;
mod encoding;
mod error;
mod files;
mod image;

pub use encoding::decode_text;
pub use error::Error;
pub use files::Files;
pub use image::load_image;

/// Does blocking work off the runtime's thread. A panic in it is the caller's panic.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// `count` and `noun`, in the plural where that is needed.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
