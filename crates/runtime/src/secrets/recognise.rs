//! Which part of a named value is a secret.

use std::path::Path;

use percent_encoding::percent_decode_str;
use windlass_core::address::logins;

pub(super) const MASK: &str = "[REDACTED]";
/// Masking anything shorter would garble ordinary text, and give the value away by doing so.
pub(super) const SHORTEST: usize = 6;

/// A word of a name that ends in one of these means a secret, as in `PGPASSWORD`.
const SURE: [&str; 9] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
];
/// These words often mean one, but `SORT_KEY` and `AUTH` may hold a setting.
const LIKELY: [&str; 15] = [
    "key",
    "keys",
    "secrets",
    "pass",
    "pwd",
    "pw",
    "pat",
    "auth",
    "authorization",
    "credential",
    "credentials",
    "cookie",
    "salt",
    "sig",
    "webhook",
];
/// A name that goes on with one of these only describes a secret, as in `TOKEN_TYPE`.
const DESCRIBING: &str = "algorithm backend dir directory domain enabled endpoint env expiration \
    expiry file format hasher header helper host id length method mode model name path policy port prefix \
    provider region scheme scope scopes size sock strategy timeout ttl type user username version";
/// The most letters that a word is taken to have.
const WORD_BYTES: usize = 12;
/// A piece of a value that is this long is masked by itself too.
const PIECE_BYTES: usize = 16;

/// A text to mask, after its first `context` bytes.
#[derive(Clone)]
pub(super) struct Secret {
    pub(super) text: String,
    pub(super) context: usize,
}

impl Secret {
    pub(super) fn anywhere(text: &str) -> Self {
        Self { text: text.into(), context: 0 }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Sure,
    Likely,
}

/// The secrets in a variable, however a program prints it.
pub(super) fn in_variable(name: &str, value: &str) -> Vec<Secret> {
    let mut found = in_assignment(name, value, &format!("{name}="));
    if found.iter().any(|secret| secret.context > 0) {
        let leads =
            ["=\"", "='", ": ", ": '", "\":\"", "\": \"", "': '"].map(|end| format!("{name}{end}"));
        found.extend(leads.iter().flat_map(|lead| in_assignment(name, value, lead)));
    }
    found
}

/// The secrets in `value`, which is written after `lead`.
pub(super) fn in_assignment(name: &str, value: &str, lead: &str) -> Vec<Secret> {
    let value = value.trim();
    let mut found = in_urls(value);
    // Queries, connection strings and options: `?key=…`, `;Password=…`, `-Ddb.password=…`.
    let pairs = value.split(['?', '&', ';', ' ']).filter_map(|pair| pair.split_once('='));
    for (name, value) in pairs {
        let Some(naming) = naming(name, value) else { continue };
        let secrets = secret(value, &format!("{name}="), naming).into_iter();
        found.extend(secrets.filter(|secret| naming == Naming::Sure || secret.context == 0));
    }
    // Of an address, only a webhook's is itself the key.
    let is_address = value.contains("://")
        && !value.contains(['\n', '{'])
        && !name.to_lowercase().contains("webhook");
    if let Some(naming) = naming(name, value).filter(|_| !is_address && !is_path(value)) {
        let token = value.strip_prefix("Bearer ").or(value.strip_prefix("Basic "));
        found.extend(secret(token.unwrap_or(value), lead, naming));
    }
    found
}

/// How sure it is that `name` is that of a secret, and `value` no setting about one.
fn naming(name: &str, value: &str) -> Option<Naming> {
    let mut spaced = String::new();
    for (c, next) in name.chars().zip(name.chars().skip(1).chain([' '])) {
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        spaced.extend((c.is_lowercase() && next.is_uppercase()).then_some(' '));
    }
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let is_sure = |word: &&str| SURE.iter().any(|end| word.ends_with(end));
    let last = words.iter().rposition(|word| is_sure(word) || LIKELY.contains(word))?;
    let describes = |word: &&str| DESCRIBING.split(' ').any(|describing| describing == *word);
    if words[last + 1..].last().is_some_and(describes) {
        return None;
    }
    let is_sure =
        words.iter().any(is_sure) || words.windows(2).any(|pair| is_sure(&&*pair.concat()));
    // With more words after it, as in `TOKEN_EXPIRE_MINUTES`, the value must look the part.
    let is_setting = last + 1 < words.len()
        && (is_number(value) || value.len() < if is_sure { SHORTEST } else { PIECE_BYTES });
    match is_sure {
        _ if is_setting => None,
        true => Some(Naming::Sure),
        false => (!words.contains(&"public")).then_some(Naming::Likely),
    }
}

/// Base64 may start with a slash too, so an absolute path must be in a directory that exists.
fn is_path(value: &str) -> bool {
    let top: Option<&Path> = Path::new(value).ancestors().find(|dir| dir.iter().count() == 2);
    ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || (value.starts_with('/') && top.is_some_and(Path::is_dir))
}

fn in_urls(text: &str) -> Vec<Secret> {
    let secrets = logins(text).flat_map(|login| match login.split_once(':') {
        Some((user, password)) => secret(password, &format!("://{user}:"), Naming::Sure),
        // A token may stand in place of the user.
        None if login.len() >= PIECE_BYTES => secret(login, "://", Naming::Likely),
        None => vec![],
    });
    secrets.collect()
}

/// The forms in which `value` may turn up. An ordinary word is a secret only after `lead`.
fn secret(value: &str, lead: &str, naming: Naming) -> Vec<Secret> {
    let is_reference = value.starts_with("${")
        || value.starts_with("$(")
        || value
            .strip_prefix('$')
            .is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'));
    let is_switch = ["", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null"]
        .contains(&&*value.to_lowercase());
    if is_reference || is_switch || value.contains(MASK) {
        return vec![];
    }
    if is_ordinary(value, naming) {
        return vec![Secret { text: format!("{lead}{value}"), context: lead.len() }];
    }
    let in_json = serde_json::Value::from(value).to_string();
    let decoded = percent_decode_str(value).decode_utf8_lossy();
    let mut forms = vec![value, &in_json[1..in_json.len() - 1], &decoded];
    // Keys of several lines are read, searched and compared one line at a time.
    let pieces = value.split(['\n', ',']).flat_map(|line| line.split("\\n")).map(str::trim);
    forms.extend(pieces.filter(|piece| piece.len() >= PIECE_BYTES && !piece.contains([' ', '"'])));
    forms.sort_unstable();
    forms.dedup();
    forms.into_iter().filter(|form| form.len() >= SHORTEST).map(Secret::anywhere).collect()
}

/// Whether `value` may well stand in a text that has nothing to do with the secret.
fn is_ordinary(value: &str, naming: Naming) -> bool {
    let is_word = |word: &str| {
        let letters = word.as_bytes();
        letters.len() <= WORD_BYTES
            && letters.iter().all(u8::is_ascii_alphabetic)
            && (letters.iter().skip(1).all(u8::is_ascii_lowercase)
                || letters.iter().all(u8::is_ascii_uppercase))
    };
    let is_identifier = value.len() <= PIECE_BYTES && value.split(['_', '-', '.']).all(is_word);
    value.len() < SHORTEST
        || is_word(value)
        || (is_number(value) && value.len() <= SHORTEST)
        || (naming == Naming::Likely && is_identifier)
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
