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
    if let Some(login) = login(&rest[start..])
        && let Some(colon) = login.find(':')
    {
        let (colon, end) = (start + colon, start + login.len());
        password = password.or(source.get(colon + 1..end));
        rest.replace_range(colon..end, "");
    }
    (rest, password.filter(|password| !password.is_empty()))
}

/// The `user:password`, or the lone user, of each URL in `text`.
pub fn logins(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let url = rest.split([' ', '\n']).next()?;
        // Other text may have an `@` anywhere, so the shortest reading comes first. People leave a
        // slash or a question mark in a password unescaped, but no port stands before that.
        let is_login = |it: &&str| it.contains(':') && !has_path(&it.replace('?', "/"));
        login(url.split(['/', '?']).next()?).or_else(|| login(url).filter(is_login))
    })
}

/// The longest reading of the login in a URL without its scheme.
fn login(url: &str) -> Option<&str> {
    // An `@` in a parameter, as in `?user=me@corp`, ends no password.
    let mut marks = url.match_indices('?').map(|(at, _)| at);
    let path_end = marks.find(|at| url[*at..].contains('=') && has_path(&url[..*at]));
    Some(url[..path_end.unwrap_or(url.len())].rsplit_once('@')?.0)
}

/// Whether `address` is a host, with any login and port, and then a path.
fn has_path(address: &str) -> bool {
    let Some((authority, _)) = address.split_once('/') else { return false };
    let host = authority.rsplit(['@', ']']).next().unwrap_or_default();
    host.split_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok())
}
