//! The URL of a database server, and the password in it.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;
use windlass_core::address::split_password;

use super::tls::{Mode, Tls};

pub(super) struct Server {
    pub(super) host: String,
    pub(super) port: Option<u16>,
    pub(super) user: String,
    pub(super) password: Option<String>,
    pub(super) database: String,
    /// Where a table without a schema's name is looked for.
    pub(super) schema: Option<String>,
    pub(super) tls: Tls,
    /// The parameters that only one kind of server knows.
    pub(super) options: Vec<(String, String)>,
    pub(super) secrets: Vec<String>,
    password_variable: &'static str,
}

impl Server {
    pub(super) fn parse(given: &str, password_variable: &'static str) -> Result<Self, String> {
        // Taken out by hand, since people paste passwords with `#` or `/` in them unescaped.
        let (rest, written) = split_password(given);
        let url = parse_url(&rest).map_err(|error| {
            format!("{error}; the form is SCHEME://USER:PASSWORD@HOST:PORT/DATABASE")
        })?;
        let host = url.host_str().filter(|host| !host.is_empty()).unwrap_or("localhost");
        let password = written.map(decode).or_else(|| std::env::var(password_variable).ok());
        let encoded =
            password.iter().map(|raw| utf8_percent_encode(raw, NON_ALPHANUMERIC).to_string());
        let mut server = Self {
            host: decode(host.trim_matches(['[', ']'])),
            port: url.port(),
            user: decode(url.username()),
            database: decode(url.path().trim_start_matches('/')),
            secrets: encoded.chain(password.clone()).chain(written.map(String::from)).collect(),
            password,
            schema: None,
            tls: Tls::default(),
            options: Vec::new(),
            password_variable,
        };
        for (key, value) in url.query_pairs().into_owned() {
            match key.to_lowercase().replace(['-', '_'], "").as_str() {
                "host" | "socket" | "unixsocket" => server.host = value,
                "port" => server.port = Some(value.parse().map_err(|_| "the port is no number")?),
                "user" => server.user = value,
                "schema" | "currentschema" | "searchpath" => server.schema = Some(value),
                "dbname" => server.database = value,
                "sslmode" | "ssl" | "requiressl" => server.tls.mode = value.parse()?,
                "sslrootcert" | "sslca" => {
                    server.tls.root = (value != "system").then(|| value.into())
                }
                _ => server.options.push((key, value)),
            }
        }
        if server.user.is_empty() {
            server.user = std::env::var("USER").map_err(|_| "the URL names no user")?;
        }
        Ok(server)
    }

    pub(super) fn name(&self, otherwise: &str) -> String {
        if self.database.is_empty() { otherwise.into() } else { self.database.clone() }
    }

    pub(super) fn is_socket(&self) -> bool {
        self.host.starts_with('/')
    }

    pub(super) fn unreachable(&self, why: &str) -> super::Failure {
        let mut message = format!("Cannot connect to {} as {}: {why}.", self.host, self.user);
        if self.password.is_none() && why.contains("password") {
            message += &format!(" Put the password in the URL or in {}.", self.password_variable);
        }
        let is_about_tls =
            ["TLS", "certificate", "alert", "peer"].iter().any(|word| why.contains(word));
        if is_about_tls && self.tls.mode() == Mode::Prefer {
            message += " If the server's TLS is too old, ?sslmode=disable connects without it.";
        }
        super::Failure::Other(message)
    }
}

/// A socket's URL may have a user and no host, which the parser would refuse.
fn parse_url(text: &str) -> Result<Url, url::ParseError> {
    Url::parse(&text.replacen("@/", "@localhost/", 1))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub(super) fn without_password(source: &str) -> String {
    split_password(source).0
}
