//! Where programs usually keep passwords, tokens and private keys.

use std::env;
use std::path::PathBuf;

const IN_HOME: [&str; 27] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".aliyun",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".vault-token",
    ".password-store",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".local/share/keyrings",
    ".mozilla",
    "Library/Keychains",
];
const IN_CONFIG: [&str; 8] =
    ["gcloud", "gh", "glab-cli", "git/credentials", "op", "rclone", "google-chrome", "chromium"];

/// The files and directories in which this user's credentials would usually be. They need not exist.
pub fn credential_stores() -> Vec<PathBuf> {
    let set = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let mut stores = vec![PathBuf::from("/etc/shadow")];
    let home = env::home_dir();
    stores.extend(home.iter().flat_map(|home| IN_HOME.map(|name| home.join(name))));
    let configs = home.map(|home| home.join(".config")).into_iter().chain(set("XDG_CONFIG_HOME"));
    stores.extend(configs.flat_map(|config| IN_CONFIG.map(|name| config.join(name))));
    stores.extend(set("CARGO_HOME").map(|cargo| cargo.join("credentials.toml")));
    stores.extend(["GNUPGHOME", "AWS_SHARED_CREDENTIALS_FILE"].into_iter().filter_map(set));
    stores.sort();
    stores.dedup();
    stores
}
