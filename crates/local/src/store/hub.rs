//! The hub's HTTP API: list a repository, and download a file with resume and a checksum.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use reqwest::{Client, Response, StatusCode, header};
use ring::digest;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

use super::source::is_plain;
use crate::error::{Error, Result};
use crate::reporter::{Reporter, size};

/// Tries in a row that may fail without getting any further.
const TRIES: u32 = 4;
const MAX_LISTING: usize = 16 << 20;

#[derive(Clone)]
pub(super) struct Hub {
    pub(super) endpoint: String,
    pub(super) token: Option<String>,
    /// How long the hub may stay silent.
    pub(super) patience: Duration,
    /// The wait before the second try. It doubles for each further one.
    pub(super) backoff: Duration,
}

#[derive(Deserialize)]
pub(super) struct RemoteFile {
    pub(super) path: String,
    #[serde(default)]
    pub(super) size: u64,
    oid: String,
    lfs: Option<Large>,
}

#[derive(Deserialize)]
struct Large {
    oid: String,
}

impl RemoteFile {
    /// SHA-256 for a large file, and Git's own hash for the others.
    pub(super) fn hash(&self) -> &str {
        self.lfs.as_ref().map_or(&self.oid, |large| &large.oid)
    }

    fn matches(&self, path: &Path, reporter: &Reporter) -> Result<bool> {
        let mut hasher = digest::Context::new(&digest::SHA256);
        if self.lfs.is_none() {
            hasher = digest::Context::new(&digest::SHA1_FOR_LEGACY_USE_ONLY);
            hasher.update(format!("blob {}\0", self.size).as_bytes());
        }
        let (mut file, mut buffer) = (File::open(path).map_err(Error::io(path))?, vec![0; 1 << 18]);
        loop {
            reporter.check()?;
            match file.read(&mut buffer).map_err(Error::io(path))? {
                0 => return Ok(hex(hasher.finish()) == self.hash()),
                count => hasher.update(&buffer[..count]),
            }
        }
    }
}

impl Hub {
    /// The endpoint as it may be shown: without a password, should it hold one.
    pub(super) fn address(&self) -> &str {
        self.endpoint.rsplit('@').next().unwrap_or_default()
    }

    pub(super) fn connect<'a>(
        &'a self,
        repo: &'a str,
        reporter: &'a Reporter,
    ) -> Result<RepoClient<'a>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::bad("the network"))?;
        let client = windlass_net::client()
            .connect_timeout(self.patience.min(Duration::from_secs(10)))
            .read_timeout(self.patience)
            .build()
            .map_err(broken)?;
        Ok(RepoClient { hub: self, repo, reporter, client, runtime })
    }
}

/// Blocking calls about one repository, each of which ends when the reply is cancelled.
pub(super) struct RepoClient<'a> {
    hub: &'a Hub,
    repo: &'a str,
    reporter: &'a Reporter,
    client: Client,
    runtime: Runtime,
}

impl RepoClient<'_> {
    /// The newest commit, and the files at its top level.
    pub(super) fn list(&self) -> Result<(String, Vec<RemoteFile>)> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
        }
        let Revision { sha } = self.json("revision/main")?;
        if !is_plain(&sha) {
            return Err(Error::Unusable("the hub named no commit. Check HF_ENDPOINT".into()));
        }
        let mut files: Vec<RemoteFile> = self.json(&format!("tree/{sha}"))?;
        // These become paths in the cache.
        files.retain(|file| is_plain(&file.path) && is_plain(file.hash()));
        Ok((sha, files))
    }

    fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.retry(
            || 0,
            async || {
                let mut response = self.get(&format!("api/models/{}/{path}", self.repo), 0).await?;
                let mut body = Vec::new();
                while body.len() < MAX_LISTING
                    && let Some(chunk) = response.chunk().await.map_err(broken)?
                {
                    body.extend(chunk);
                }
                serde_json::from_slice(&body)
                    .map_err(|error| Error::Network(format!("its listing is unreadable: {error}")))
            },
        )
    }

    /// Downloads `file` to `target`, going on from what an earlier try left.
    pub(super) fn download(&self, commit: &str, file: &RemoteFile, target: &Path) -> Result<()> {
        let draft = target.with_extension("incomplete");
        let out =
            File::options().create(true).append(true).open(&draft).map_err(Error::io(&draft))?;
        let length = || out.metadata().map_or(0, |file| file.len());
        let restart = || out.set_len(0).map_err(Error::io(&draft));
        if length() > 0 {
            self.reporter.notice(format!("Resuming {} after {}.", file.path, size(length())));
        }
        let mut meter = self.reporter.meter(format!("Downloading {}", file.path), file.size);
        self.retry(length, async || {
            if length() < file.size {
                let mut response = self
                    .get(&format!("{}/resolve/{commit}/{}", self.repo, file.path), length())
                    .await?;
                if response.status() != StatusCode::PARTIAL_CONTENT {
                    restart()?;
                }
                let mut done = length();
                while done <= file.size
                    && let Some(chunk) = response.chunk().await.map_err(broken)?
                {
                    self.reporter.check()?;
                    (&out).write_all(&chunk).map_err(Error::io(&draft))?;
                    done += chunk.len() as u64;
                    if file.lfs.is_some() {
                        meter.at(done);
                    }
                }
            }
            if length() < file.size {
                return Err(Error::Network(format!("{} ended early", file.path)));
            }
            if !file.matches(&draft, self.reporter)? {
                restart()?;
                return Err(Error::Network(format!("{} does not match its checksum", file.path)));
            }
            Ok(())
        })?;
        out.sync_all().and_then(|()| fs::rename(&draft, target)).map_err(Error::io(target))
    }

    /// Repeats `attempt` after network faults. One that raised `progress` to a new high is free,
    /// so a poor line gets there in the end, and a dead one is given up.
    fn retry<T>(
        &self,
        progress: impl Fn() -> u64,
        mut attempt: impl AsyncFnMut() -> Result<T>,
    ) -> Result<T> {
        self.runtime.block_on(self.reporter.race(async {
            let (mut furthest, mut failures) = (progress(), 0);
            loop {
                let problem = match attempt().await {
                    Err(Error::Network(problem)) => problem,
                    other => return other,
                };
                failures = if progress() > furthest { 0 } else { failures + 1 };
                furthest = furthest.max(progress());
                if failures == TRIES {
                    return Err(Error::Network(format!(
                        "the download from {} failed: {problem}. Run again to resume it, or set \
                         HF_ENDPOINT to a mirror of the hub",
                        self.hub.address()
                    )));
                }
                self.reporter.notice(format!("The download failed ({problem}). Trying again."));
                tokio::time::sleep(self.hub.backoff * (1 << failures) / 2).await;
            }
        }))
    }

    async fn get(&self, path: &str, from: u64) -> Result<Response> {
        let mut request = self.client.get(format!("{}/{path}", self.hub.endpoint));
        if let Some(token) = &self.hub.token {
            // reqwest drops it on a redirect to another host, such as the hub's CDN.
            request = request.bearer_auth(token.trim());
        }
        if from > 0 {
            request = request.header(header::RANGE, format!("bytes={from}-"));
        }
        let response = request.send().await.map_err(broken)?;
        match response.status().as_u16() {
            200 | 206 => Ok(response),
            status @ (401 | 403 | 404) => Err(Error::Unusable(format!(
                "{} refused {} with HTTP {status}. Check the name; a gated or private model needs HF_TOKEN or `hf auth login`",
                self.hub.address(),
                self.repo
            ))),
            status => Err(Error::Network(format!("HTTP {status}"))),
        }
    }
}

/// The innermost cause says most, and holds no signed address.
fn broken(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::Network(causes.last().map(ToString::to_string).unwrap_or_default())
}

pub(super) fn hex(digest: digest::Digest) -> String {
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
