//! From a model's name to a GGUF file on disk, through the standard Hugging Face cache.
//!
//! A file gets its final name only once it is whole, and is written under a lock, so neither
//! a kill nor a second process can leave the cache broken.

mod hub;
mod source;

#[cfg(test)]
mod tests;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::hub::{Hub, RemoteFile};
pub(crate) use self::source::Source;
use crate::engine::{check_config, convert};
use crate::error::{Error, Result};
use crate::reporter::{Reporter, size};

/// The number changes when a file that was converted earlier can no longer be used.
const CONVERTED: &str = "quantized-1.gguf";
const SETTINGS: [&str; 4] =
    ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"];
/// Which of a repository's GGUF files to take, best first.
const VARIANTS: [&str; 5] = ["q4_k_m", "q6_k", "q8_0", "q4_k", ""];
const LOCK_WAIT: Duration = Duration::from_secs(6 * 3600);

/// Where models come from and where they are kept.
#[derive(Clone)]
pub(crate) struct Store {
    cache: PathBuf,
    /// For conversions of the user's own folders.
    assets: PathBuf,
    hub: Hub,
    offline: bool,
}

impl Store {
    /// Reads the variables that Hugging Face's own clients read.
    pub(crate) fn from_env(env: impl Fn(&str) -> Option<String>) -> Self {
        let env = |name: &str| env(name).filter(|value| !value.is_empty());
        let user = std::env::home_dir().unwrap_or_else(std::env::temp_dir);
        let path = |name| {
            env(name)
                .map(|path| path.strip_prefix("~/").map_or(PathBuf::from(&path), |p| user.join(p)))
        };
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| user.join(".cache"));
        let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let patience = env("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
        let endpoint = env("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let offline = env("HF_HUB_OFFLINE").unwrap_or_default().to_ascii_lowercase();
        // This is where `hf auth login` leaves it.
        let token_file = path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"));
        let saved_token = fs::read_to_string(token_file).ok();
        Self {
            cache: path("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            assets: path("HF_ASSETS_CACHE").unwrap_or_else(|| home.join("assets")),
            hub: Hub {
                endpoint: endpoint.trim_end_matches('/').to_owned(),
                token: env("HF_TOKEN").or(saved_token).filter(|token| !token.trim().is_empty()),
                patience: Duration::from_secs(patience.unwrap_or(30).min(3600)),
                backoff: Duration::from_millis(500),
            },
            offline: matches!(offline.as_str(), "1" | "true" | "yes" | "on"),
        }
    }

    /// Where the KV caches of prompts are kept.
    pub(crate) fn prompts(&self) -> PathBuf {
        self.assets.join("windlass/prompts")
    }

    /// The model's GGUF file, downloaded and converted if need be.
    pub(crate) fn fetch(&self, source: &Source, reporter: &Reporter) -> Result<PathBuf> {
        match source {
            Source::Path(path) if path.is_dir() => {
                let target = self.assets.join("windlass").join(fingerprint(path)?).join(CONVERTED);
                quantize_once(path, target, reporter)
            }
            Source::Path(path) => Ok(path.clone()),
            Source::Hub { repo, variant } => self.fetch_repo(repo, variant.as_deref(), reporter),
        }
    }

    fn fetch_repo(
        &self,
        repo: &str,
        variant: Option<&str>,
        reporter: &Reporter,
    ) -> Result<PathBuf> {
        let root = self.cache.join(format!("models--{}", repo.replace('/', "--")));
        let converted = root.join("windlass").join(CONVERTED);
        if variant.is_none() && converted.exists() {
            return Ok(converted);
        }
        let commit = fs::read_to_string(root.join("refs/main")).ok();
        let cached = commit.map(|commit| root.join("snapshots").join(commit.trim()));
        if let Some(file) = cached.as_ref().and_then(|folder| gguf_in(folder, variant)) {
            return Ok(file);
        }
        let snapshot = match self.download(repo, variant, &root, reporter) {
            Ok(snapshot) => snapshot,
            // Another client may have fetched the weights earlier.
            Err(Error::Network(problem)) => cached
                .filter(|folder| variant.is_none() && shards(folder).is_ok())
                .ok_or(Error::Network(problem))?,
            Err(error) => return Err(error),
        };
        match gguf_in(&snapshot, variant) {
            Some(file) => Ok(file),
            None => quantize_once(&snapshot, converted, reporter),
        }
    }

    /// Brings the needed files of the repository's newest commit into a snapshot folder.
    fn download(
        &self,
        repo: &str,
        variant: Option<&str>,
        root: &Path,
        reporter: &Reporter,
    ) -> Result<PathBuf> {
        if self.offline {
            return Err(Error::Network(format!(
                "it is not in {}, and HF_HUB_OFFLINE forbids a download. Unset that for one run",
                self.cache.display()
            )));
        }
        let session = self.hub.connect(repo, reporter)?;
        let (commit, files) = session.list()?;
        let snapshot = root.join("snapshots").join(&commit);
        let blob = |file: &RemoteFile| root.join("blobs").join(file.hash());
        let wanted = choose(&files, variant)?;
        let missing: u64 =
            wanted.iter().filter(|file| !blob(file).exists()).map(|file| file.size).sum();
        if missing > 0 {
            let (endpoint, cache) = (self.hub.address(), self.cache.display());
            reporter.notice(format!(
                "Downloading {repo} ({}) from {endpoint} to {cache}. This happens once.",
                size(missing)
            ));
        }
        let locks = self.cache.join(".locks").join(root.file_name().unwrap_or_default());
        for file in wanted {
            let _lock = lock(&locks.join(format!("{}.lock", file.hash())), reporter)?;
            if !blob(file).exists() {
                create_parent(&blob(file))?;
                session.download(&commit, file, &blob(file))?;
            }
            link(file.hash(), &snapshot.join(&file.path))?;
            if file.path == "config.json" {
                check_config(&snapshot)?;
            }
        }
        let _lock = lock(&locks.join("main.lock"), reporter)?;
        let (draft, main) = (locks.join("main.incomplete"), root.join("refs/main"));
        create_parent(&main)?;
        fs::write(&draft, &commit)
            .and_then(|()| fs::rename(&draft, &main))
            .map_err(Error::io(&main))?;
        Ok(snapshot)
    }
}

/// The files to download, `config.json` first: safetensors if there are any, or one GGUF file.
fn choose<'a>(files: &'a [RemoteFile], variant: Option<&str>) -> Result<Vec<&'a RemoteFile>> {
    let named = |name: &str| files.iter().find(|file| file.path == name);
    let weights: Vec<_> = files.iter().filter(|file| is_shard(&file.path)).collect();
    if variant.is_none() && !weights.is_empty() {
        if let Some(name) = SETTINGS[..3].iter().find(|name| named(name).is_none()) {
            return Err(Error::Unusable(format!("the repository has no {name}")));
        }
        let settings = SETTINGS.iter().chain(&["model.safetensors.index.json"]);
        return Ok(settings.filter_map(|name| named(name)).chain(weights).collect());
    }
    let names: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
    pick_gguf(&names, variant).and_then(|name| named(name)).map(|file| vec![file]).ok_or_else(
        || {
            let wanted = variant.map_or("safetensors or single GGUF file".into(), |v| {
                format!("GGUF file for `{v}`")
            });
            Error::Unusable(format!(
                "the repository has no {wanted}. It holds: {}",
                names.join(", ")
            ))
        },
    )
}

fn is_shard(name: &str) -> bool {
    name.starts_with("model") && name.ends_with(".safetensors")
}

fn pick_gguf<'a>(names: &'a [String], variant: Option<&str>) -> Option<&'a String> {
    let wanted = variant.map_or(VARIANTS.to_vec(), |variant| vec![variant]);
    wanted.iter().find_map(|variant| {
        let fits = |name: &&String| {
            let name = name.to_ascii_lowercase();
            let whole_model =
                name.ends_with(".gguf") && !name.contains("-of-0") && !name.contains("mmproj");
            whole_model && name.contains(&variant.to_ascii_lowercase())
        };
        // The shortest, so that `Q6_K` does not mean `Q6_K_L`.
        names.iter().filter(fits).min_by_key(|name| name.len())
    })
}

fn gguf_in(folder: &Path, variant: Option<&str>) -> Option<PathBuf> {
    pick_gguf(&file_names(folder), variant).map(|name| folder.join(name))
}

/// The files in `folder`, sorted, without links that lead nowhere.
fn file_names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter(|e| e.path().is_file()).flat_map(|e| e.file_name().into_string()).collect();
    names.sort();
    names
}

/// The weight files in `folder`, if all are there: `model-00001-of-00003` promises three.
fn shards(folder: &Path) -> Result<Vec<String>> {
    let shards: Vec<_> = file_names(folder).into_iter().filter(|name| is_shard(name)).collect();
    let promised =
        shards.first().and_then(|name| name.trim_end_matches(".safetensors").rsplit_once("-of-"));
    if shards.len() < promised.and_then(|(_, count)| count.parse().ok()).unwrap_or(1) {
        return Err(Error::Unusable(format!(
            "{} lacks some model*.safetensors file",
            folder.display()
        )));
    }
    Ok(shards)
}

/// A name for the folder's present contents, so that new weights are converted anew.
fn fingerprint(folder: &Path) -> Result<String> {
    let mut facts = format!("{:?}", folder.canonicalize().map_err(Error::io(folder))?);
    for name in shards(folder)?.iter().map(String::as_str).chain(SETTINGS) {
        let stamp =
            fs::metadata(folder.join(name)).ok().map(|file| (file.len(), file.modified().ok()));
        facts += &format!("{name}{stamp:?}");
    }
    Ok(hub::hex(ring::digest::digest(&ring::digest::SHA256, facts.as_bytes()))[..16].to_owned())
}

fn quantize_once(folder: &Path, target: PathBuf, reporter: &Reporter) -> Result<PathBuf> {
    let _lock = lock(&target.with_extension("lock"), reporter)?;
    if !target.exists() {
        reporter.notice(format!(
            "Quantizing the weights into {}. This happens once.",
            target.display()
        ));
        let draft = target.with_extension("incomplete");
        convert(folder, &shards(folder)?, &draft, reporter)
            .inspect_err(|_| drop(fs::remove_file(&draft)))?;
        fs::rename(&draft, &target).map_err(Error::io(&target))?;
    }
    Ok(target)
}

/// Takes a lock that the system frees when its holder dies.
fn lock(path: &Path, reporter: &Reporter) -> Result<File> {
    create_parent(path)?;
    let file = File::options().create(true).append(true).open(path).map_err(Error::io(path))?;
    let (start, mut told) = (Instant::now(), false);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_WAIT => reporter.check()?,
            Err(error) => return Err(Error::io(path)(error.into())),
        }
        if !std::mem::replace(&mut told, true) {
            reporter.notice("Waiting for another process that is preparing this model.".into());
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).map_err(Error::io(parent)))
}

/// Gives a blob its name in a snapshot.
fn link(hash: &str, name: &Path) -> Result<()> {
    create_parent(name)?;
    match std::os::unix::fs::symlink(Path::new("../../blobs").join(hash), name) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
            Err(Error::io(name)(error))
        }
        _ => Ok(()),
    }
}
