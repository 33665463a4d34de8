//! Addresses without the passwords and keys that they may hold.

/// `url` without the parts of its query that hold a key.
pub fn without_keys(url: &str) -> String {
    let Some((address, query)) = url.split_once('?') else { return url.into() };
    let is_key = |pair: &str| {
        let name = pair.split('=').next().unwrap_or(pair).to_lowercase();
        ["key", "token", "secret", "sig", "code"].iter().any(|word| name.contains(word))
    };
    let kept: Vec<&str> = query.split('&').filter(|pair| !is_key(pair)).collect();
    format!("{address}?{}", kept.join("&")).trim_end_matches('?').into()
}

/// `source` without any password, and the password as written. It must work on a malformed URL
/// too, since that is the one that an error quotes.
pub fn split_password(source: &str) -> (String, Option<&str>) {
    let (mut rest, mut password) = (String::new(), None);
    for part in source.split_inclusive(['?', '&', ' ']) {
        match part.split_once('=') {
            Some((key, value)) if key.eq_ignore_ascii_case("password") => {
                password = Some(value.trim_end_matches(['&', ' ']));
            }
            _ => rest += part,
        }
    }
    if password.is_some() {
        rest.truncate(rest.trim_end_matches(['?', '&', ' ']).len());
    }
    let start = rest.find("://").map_or(0, |at| at + 3);
    // An `@` in a parameter, as in `?user=me@corp`, ends no password.
    let mut marks = rest.match_indices('?').map(|(at, _)| at);
    let path_end =
        marks.find(|at| rest[*at..].contains('=') && rest.get(start..*at).is_some_and(has_path));
    if let Some(end) = rest[..path_end.unwrap_or(rest.len())].rfind('@')
        && let Some(colon) = rest.get(start..end).and_then(|login| login.find(':'))
    {
        password = password.or(source.get(start + colon + 1..end));
        rest.replace_range(start + colon..end, "");
    }
    (rest, password.filter(|password| !password.is_empty()))
}

/// Whether `address` is a host, with any login and port, and then a path.
fn has_path(address: &str) -> bool {
    let Some((authority, _)) = address.split_once('/') else { return false };
    let host = authority.rsplit(['@', ']']).next().unwrap_or_default();
    host.split_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok())
}
