//! Downloads from a hub on loopback that misbehaves on request.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use serde_json::json;
use tempfile::TempDir;
use windlass_runtime::Delta;

use super::*;
use crate::engine::{Engine, synthetic};

/// What happens to one request for weights.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Cut,
    Stall,
    Corrupt,
    IgnoreRange,
    Unavailable,
}

#[derive(Default)]
struct Served {
    files: BTreeMap<String, Vec<u8>>,
    faults: VecDeque<Fault>,
    /// The head of each request, in lower case.
    requests: Vec<String>,
    stalled: Vec<TcpStream>,
}

struct Fixture {
    served: Arc<Mutex<Served>>,
    store: Store,
    home: TempDir,
}

fn fixture(faults: &[Fault]) -> Fixture {
    let home = tempfile::tempdir().unwrap();
    synthetic::write(home.path(), "llama");
    let files = file_names(home.path())
        .into_iter()
        .map(|name| (name.clone(), fs::read(home.path().join(name)).unwrap()));
    let served = Served {
        files: files.collect(),
        faults: faults.iter().copied().collect(),
        ..Served::default()
    };
    let served = Arc::new(Mutex::new(served));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut store = Store::from_env(|name| match name {
        "HF_HOME" => Some(home.path().display().to_string()),
        "HF_ENDPOINT" => Some(format!("http://{}/", listener.local_addr().unwrap())),
        "HF_TOKEN" => Some("dummy".into()),
        _ => None,
    });
    store.hub.backoff = Duration::ZERO;
    let shared = served.clone();
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| shared.lock().unwrap().answer(stream))
    });
    Fixture { served, store, home }
}

impl Served {
    fn answer(&mut self, mut stream: TcpStream) {
        let lines: Vec<_> = BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|l| !l.is_empty())
            .collect();
        let Some(path) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return };
        let head = lines.join("\n").to_lowercase();
        let fault =
            is_shard(path.rsplit('/').next().unwrap()).then(|| self.faults.pop_front()).flatten();
        let range = head
            .lines()
            .find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
        let range: Option<usize> = range.filter(|_| fault != Some(Fault::IgnoreRange));
        let (status, mut body) = match (path, path.strip_prefix("/a/b/resolve/c0ffee/")) {
            _ if fault == Some(Fault::Unavailable) => (503, Vec::new()),
            ("/api/models/a/b/revision/main", _) => (200, br#"{"sha":"c0ffee"}"#.to_vec()),
            ("/api/models/a/b/tree/c0ffee", _) => (200, self.listing()),
            (_, Some(name)) => {
                (range.map_or(200, |_| 206), self.files[name][range.unwrap_or(0)..].to_vec())
            }
            _ => (404, Vec::new()),
        };
        self.requests.push(head);
        let _ = write!(
            stream,
            "HTTP/1.1 {status} X\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
            body.len()
        );
        match fault {
            Some(Fault::Cut | Fault::Stall) => body.truncate(1000),
            Some(Fault::Corrupt) => body[500] ^= 1,
            _ => {}
        }
        let _ = stream.write_all(&body);
        if fault == Some(Fault::Stall) {
            self.stalled.push(stream);
        }
    }

    fn listing(&self) -> Vec<u8> {
        let entries = self.files.iter().map(|(path, bytes)| {
            let object = [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat();
            let lfs = (!path.ends_with(".json")).then(|| json!({"oid": hub::hex(digest(&SHA256, bytes))}));
            json!({"path": path, "size": bytes.len(), "oid": hub::hex(digest(&SHA1_FOR_LEGACY_USE_ONLY, &object)), "lfs": lfs})
        });
        serde_json::to_vec(&entries.collect::<Vec<_>>()).unwrap()
    }
}

impl Fixture {
    /// Fetches and loads a model. Returns its file and what the user was told.
    fn fetch(&self, name: &str) -> Result<(PathBuf, String)> {
        let (reporter, mut updates) = Reporter::new();
        let path = self.store.fetch(&Source::parse(name)?, &reporter)?;
        Engine::load(&path, 512, Path::new("/dev/null"), &reporter)?;
        let mut told = String::new();
        while let Ok(delta) = updates.try_recv() {
            if let Delta::Status(text) = delta {
                told += &text;
            }
        }
        Ok((path, told))
    }

    fn requests(&self, containing: &str) -> usize {
        self.served.lock().unwrap().requests.iter().filter(|head| head.contains(containing)).count()
    }
}

#[test]
fn first_use_announces_downloads_and_converts_and_later_use_needs_no_network() {
    let hub = fixture(&[]);
    let (path, told) = hub.fetch("a/b").unwrap();
    assert!(
        told.contains("Downloading a/b (") && told.contains(" kB)") && told.contains("Quantizing"),
        "{told}"
    );
    let root = hub.home.path().join("hub/models--a--b");
    assert_eq!(fs::read_to_string(root.join("refs/main")).unwrap(), "c0ffee");
    assert!(
        root.join("snapshots/c0ffee/config.json").read_link().unwrap().starts_with("../../blobs")
    );
    assert_eq!(hub.requests("authorization: bearer dummy"), 7);

    assert_eq!(hub.fetch("a/b").unwrap(), (path, String::new()));
    assert_eq!(hub.requests(""), 7);
}

#[test]
fn a_download_resumes_for_as_long_as_it_gets_further() {
    let hub = fixture(&[Fault::Cut; 6]);
    hub.fetch("a/b").unwrap();
    assert_eq!(hub.requests("range: bytes=6000-"), 1);
}

#[test]
fn wrong_bytes_and_an_ignored_range_start_the_file_again() {
    let hub = fixture(&[Fault::Corrupt, Fault::Unavailable, Fault::Cut, Fault::IgnoreRange]);
    let (_, told) = hub.fetch("a/b").unwrap();
    assert!(told.contains("does not match its checksum"), "{told}");
    assert_eq!(hub.requests(synthetic::SHARDS[0]), 4);
}

#[test]
fn a_hub_that_keeps_failing_is_given_up_with_advice() {
    let hub = fixture(&[Fault::Corrupt; 4]);
    let error = hub.fetch("a/b").unwrap_err().to_string();
    assert!(error.contains("checksum") && error.contains("HF_ENDPOINT"), "{error}");
    hub.fetch("a/b").unwrap();
    let error = hub.fetch("a/missing").unwrap_err().to_string();
    assert!(error.contains("404") && error.contains("HF_TOKEN"), "{error}");
}

#[test]
fn a_stalled_download_can_be_cancelled_and_the_next_run_resumes_it() {
    let mut hub = fixture(&[Fault::Stall]);
    hub.store.hub.patience = Duration::from_secs(3600);
    let blobs = hub.home.path().join("hub/models--a--b/blobs");
    let is_partial =
        |name: &String| fs::metadata(blobs.join(name)).is_ok_and(|file| file.len() == 1000);
    let (reporter, updates) = Reporter::new();
    std::thread::scope(|scope| {
        let fetch = scope.spawn(|| hub.store.fetch(&Source::parse("a/b")?, &reporter));
        while !fetch.is_finished() && !file_names(&blobs).iter().any(is_partial) {
            std::thread::sleep(Duration::from_millis(10));
        }
        drop(updates);
        assert!(matches!(fetch.join().unwrap(), Err(Error::Cancelled)));
    });
    assert!(hub.fetch("a/b").unwrap().1.contains("Resuming"));
    assert_eq!(hub.requests("range: bytes=1000-"), 1);
}

#[test]
fn two_at_once_download_and_convert_once() {
    let hub = fixture(&[]);
    let told = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| hub.fetch("a/b").unwrap().1))
            .map(|fetch| fetch.join().unwrap())
    });
    assert_eq!(hub.requests(synthetic::SHARDS[0]), 1);
    assert_eq!(told.concat().matches("Quantizing the weights").count(), 1);
}

#[test]
fn offline_uses_cached_weights_despite_a_killed_conversion_and_asks_nobody() {
    let mut hub = fixture(&[]);
    let (path, _) = hub.fetch("a/b").unwrap();
    fs::rename(&path, path.with_extension("incomplete")).unwrap();
    hub.store.offline = true;
    assert!(hub.fetch("a/b").unwrap().1.contains("Quantizing"));
    assert!(hub.fetch("a/c").unwrap_err().to_string().contains("HF_HUB_OFFLINE"));
    assert_eq!(hub.requests(""), 7);
}

#[test]
fn another_architecture_is_refused_before_its_weights_are_fetched() {
    let hub = fixture(&[]);
    hub.served
        .lock()
        .unwrap()
        .files
        .insert("config.json".into(), br#"{"model_type":"gpt2"}"#.to_vec());
    assert!(hub.fetch("a/b").unwrap_err().to_string().contains("`gpt2`"));
    assert_eq!(hub.requests(".safetensors"), 0);
}

#[test]
fn a_gguf_repository_gives_one_file_which_a_variant_can_choose() {
    let hub = fixture(&[]);
    let bytes = fs::read(synthetic::gguf(hub.home.path(), "qwen2")).unwrap();
    let names = ["m-Q2_K.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf", "../q4_k_m.gguf"];
    hub.served.lock().unwrap().files = names.map(|name| (name.to_owned(), bytes.clone())).into();
    assert!(hub.fetch("a/b").unwrap().0.ends_with("m-Q4_K_M.gguf"));
    assert!(hub.fetch("a/b:q8_0").unwrap().0.ends_with("m-Q8_0.gguf"));
    assert!(hub.fetch("a/b:q5").unwrap_err().to_string().contains("m-Q2_K.gguf"));
}

#[test]
fn a_folder_is_converted_again_only_when_it_changes() {
    let hub = fixture(&[]);
    let name = hub.home.path().display().to_string();
    let (first, _) = hub.fetch(&name).unwrap();
    assert_eq!(hub.fetch(&name).unwrap(), (first.clone(), String::new()));
    synthetic::write(hub.home.path(), "qwen3");
    assert_ne!(hub.fetch(&name).unwrap().0, first);
    fs::remove_file(hub.home.path().join(synthetic::SHARDS[1])).unwrap();
    assert!(hub.fetch(&name).unwrap_err().to_string().contains("lacks"));
}

#[test]
fn the_token_of_a_login_is_used_unless_the_variable_gives_one() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("token"), "dummy-saved").unwrap();
    let token = |variable: Option<&str>| {
        let env = |name: &str| match name {
            "HF_HOME" => home.path().to_str().map(String::from),
            "HF_TOKEN" => variable.map(String::from),
            _ => None,
        };
        Store::from_env(env).hub.token.unwrap()
    };
    assert_eq!([token(None), token(Some("dummy"))], ["dummy-saved", "dummy"]);
}
