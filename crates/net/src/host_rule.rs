//! A host that the user has allowed.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use url::Host;

use crate::address::is_public;

/// `HOST` or `HOST:PORT`, or a URL that names them. `*.HOST` stands for all its subdomains.
///
/// ```
/// let rule: windlass_net::HostRule = "*.example.com:443".parse()?;
/// assert!(rule.allows("files.example.com", 443) && !rule.allows("example.com", 443));
/// # Ok::<(), windlass_net::HostRuleError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostRule {
    host: Host,
    port: Option<u16>,
    subdomains: bool,
}

/// Text that names no host.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a host. Write it like pypi.org, pypi.org:443 or *.example.com")]
pub struct HostRuleError(String);

impl HostRule {
    /// Whether the rule names this host, as a URL spells it, and this port.
    pub fn allows(&self, host: &str, port: u16) -> bool {
        let is_named = match (parse_host(host), &self.host) {
            (Some(Host::Domain(name)), Host::Domain(own)) if self.subdomains => {
                name.strip_suffix(own).is_some_and(|start| start.ends_with('.'))
            }
            (host, own) => host.as_ref() == Some(own),
        };
        is_named && self.allows_port(port)
    }

    /// Whether the rule names this port, or none.
    pub fn allows_port(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }

    /// Whether the host may turn out to be at `address`. A name must not lead into a private
    /// network, so such an address passes only if the rule is that address, or `localhost`.
    pub fn allows_address(&self, address: IpAddr) -> bool {
        is_public(address)
            || match &self.host {
                Host::Domain(name) => {
                    name.rsplit('.').next() == Some("localhost") && address.is_loopback()
                }
                Host::Ipv4(own) => address == *own,
                Host::Ipv6(own) => address == *own,
            }
    }
}

fn parse_host(text: &str) -> Option<Host> {
    let bare = text.parse::<Ipv6Addr>().map(Host::Ipv6);
    bare.or_else(|_| Host::parse(text.strip_suffix('.').unwrap_or(text))).ok()
}

impl FromStr for HostRule {
    type Err = HostRuleError;

    fn from_str(text: &str) -> Result<Self, HostRuleError> {
        let wrong = || HostRuleError(text.into());
        let rule = text.trim().trim_end_matches('/');
        let rule = rule.split_once("://").map_or(rule, |(_, rest)| rest);
        let (rule, subdomains) = rule.strip_prefix("*.").map_or((rule, false), |rest| (rest, true));
        let (host, port) = match rule.rsplit_once(':') {
            Some((host, port)) if parse_host(rule).is_none() => {
                (host, Some(port.parse().map_err(|_| wrong())?))
            }
            _ => (rule, None),
        };
        let host = parse_host(host).filter(|host| match host {
            Host::Domain(name) => !name.contains(['*', ',']),
            _ => !subdomains,
        });
        Ok(Self { host: host.ok_or_else(wrong)?, port, subdomains })
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.subdomains { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(text: &str) -> HostRule {
        text.parse().unwrap()
    }

    #[test]
    fn a_rule_allows_its_host_and_port_and_no_other() {
        assert!(rule("Wiki.test").allows("wiki.TEST.", 81));
        assert!(rule("http://wiki.test:81/").allows("wiki.test", 81));
        assert!(rule("::1").allows("[::1]", 81) && rule("[::1]:81").allows("::1", 81));
        assert!(rule("*.wiki.test").allows("a.b.wiki.test", 443));
        assert!(!rule("wiki.test:80").allows("wiki.test", 81));
        assert!(!rule("wiki.test").allows("a.wiki.test", 80));
        assert!(!rule("*.wiki.test").allows("awiki.test", 80));
        assert_eq!(rule(" https://*.Wiki.test:443/ ").to_string(), "*.wiki.test:443");
    }

    #[test]
    fn what_names_no_host_is_an_error() {
        for text in ["", "*", "a.test:http", "a.test/path", "a.test,b.test", "me@a.test", "*.1.2"] {
            assert!(text.parse::<HostRule>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_name_does_not_lead_to_a_private_address() {
        let at = |text, address: &str| rule(text).allows_address(address.parse().unwrap());
        assert!(at("wiki.test", "203.0.113.7") && at("10.0.0.1", "10.0.0.1"));
        assert!(at("localhost", "::1"));
        assert!(!at("wiki.test", "10.0.0.1") && !at("wiki.test", "127.0.0.1"));
    }
}
