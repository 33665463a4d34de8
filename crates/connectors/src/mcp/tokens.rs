//! Where a server's OAuth tokens are kept: one file that only its owner may read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rmcp::transport::auth::{
    AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use url::Url;
use windlass_runtime::async_trait;

#[derive(Clone)]
pub(super) struct TokenFile {
    path: PathBuf,
    /// Some servers hand one out when a client registers, and want it back at each refresh.
    pub(super) client_secret: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Saved {
    credentials: StoredCredentials,
    client_secret: Option<String>,
}

impl TokenFile {
    /// It goes by the server's URL and not its name, which a project could give to another server.
    pub(super) fn new(dir: &Path, server: &Url) -> Self {
        let name = blake3::hash(server.as_str().trim_end_matches('/').as_bytes()).to_hex();
        let mut file = Self { path: dir.join(format!("{name:.32}.json")), client_secret: None };
        file.client_secret = file.read().ok().flatten().and_then(|saved| saved.client_secret);
        file
    }

    pub(super) fn exists(&self) -> bool {
        self.path.exists()
    }

    /// The tokens that it holds now, which change at each refresh.
    pub(super) fn secrets(&self) -> Vec<String> {
        let saved = self.read().ok().flatten();
        let tokens = serde_json::json!(saved.map(|saved| saved.credentials.token_response));
        let tokens = ["access_token", "refresh_token", "id_token"].map(|key| tokens[key].as_str());
        tokens.into_iter().flatten().map(String::from).chain(self.client_secret.clone()).collect()
    }

    /// Whether there was anything to remove.
    pub(super) fn remove(&self) -> io::Result<bool> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    fn read(&self) -> io::Result<Option<Saved>> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            // The parser's message could quote a token.
            bytes => serde_json::from_slice(&bytes?).map_err(|_| io::Error::other("it is damaged")),
        }
    }

    fn write(&self, saved: &Saved) -> io::Result<()> {
        let dir = self.path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(&serde_json::to_vec(saved)?)?;
        file.as_file().sync_all()?;
        file.persist(&self.path)?;
        Ok(())
    }

    fn failed(&self, error: io::Error) -> AuthError {
        AuthError::CredentialStoreError(format!("{}: {error}", self.path.display()))
    }
}

#[async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().map_err(|error| self.failed(error))?.map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let saved = Saved { credentials, client_secret: self.client_secret.clone() };
        self.write(&saved).map_err(|error| self.failed(error))
    }

    /// The SDK asks for this whenever it cannot confirm the tokens' issuer, as during an outage.
    /// It does not use them then, and only a logout should lose them.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    /// A refresh token may be good only once, and several runs may hold it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.path.with_extension("lock");
        let lock = || File::create(path).and_then(|file| file.lock().map(|()| file));
        let locked = tokio::task::spawn_blocking(lock).await.unwrap_or_else(|it| Err(it.into()));
        Ok(Some(CredentialRefreshGuard::new(locked.map_err(|error| self.failed(error))?)))
    }
}
