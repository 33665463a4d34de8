//! Models behind an HTTP API, for Windlass: Chat Completions, OpenAI Responses and Anthropic
//! Messages, all streaming.
//!
//! ```
//! use windlass_models::{Hosted, Reasoning};
//!
//! let model = Hosted::builder("compatible/qwen3")
//!     .base_url("http://localhost:8000/v1")
//!     .reasoning(Reasoning::Low)
//!     .build()?;
//! # Ok::<(), windlass_models::BuildError>(())
//! ```
//!
//! A [`Hosted`] makes one attempt at a reply and says what kind of fault it met. Waiting, retrying,
//! falling back and compacting are the harness's business. What sets one provider apart from
//! another is data: see [`Providers`] and [`ModelConfig`].

mod advice;
mod body;
mod builder;
mod call;
mod catalogue;
mod chat;
mod discover;
mod error;
mod failure;
mod fields;
mod figures;
mod finish;
#[cfg(any(fuzzing, clippy))]
pub mod fuzzing;
mod history;
mod hosted;
mod leaked;
mod messages;
mod outgoing;
mod price;
mod prose;
mod provider;
mod reasoning;
mod repair;
mod responses;
mod schema;
mod sse;
mod stream;
mod think;
mod transport;

pub use builder::HostedBuilder;
pub use catalogue::{Catalogue, CatalogueEntry, CatalogueError, ModelConfig};
pub use error::BuildError;
pub use hosted::Hosted;
pub use price::PriceConfig;
pub use provider::{Api, Discovery, Preset, ProviderConfig, Providers};
pub use reasoning::Reasoning;
