//! What can keep a model from being built.

/// Why a model can't be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say it")]
pub enum BuildError {
    #[error("`{0}` is not a model's name; write PROVIDER/NAME, such as compatible/qwen3")]
    Name(String),
    #[error(
        "there is no provider `{name}`; choose from {}, or add [providers.{name}] to the config",
        known.join(", ")
    )]
    UnknownProvider { name: String, known: Vec<String> },
    #[error("{model} needs a key; set {}", variables.join(" or "))]
    MissingKey { model: String, variables: Vec<String> },
    #[error("{0} needs the server's address; give --base-url, such as http://localhost:8000/v1")]
    MissingBaseUrl(String),
    #[error("{0}")]
    Invalid(String),
}
