//! Where a server may listen. It has no authentication, so that is only on this machine.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use shim_settings::Variables;

pub const ADDRESS_VARIABLE: &str = "SHIM_SERVER";
pub const HOST_VARIABLE: &str = "SWAM_SOCKET_HOST";
pub const PORT_VARIABLE: &str = "SWAM_SOCKET_PORT";

/// A Unix socket's path, or a loopback `HOST:PORT`. Parsing is the only way to make one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(pub(super) Place);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Unix(PathBuf),
    Tcp(SocketAddr),
}

impl Address {
    /// From `SHIM_SERVER`, or else from KTH WAFL's two variables.
    pub fn by_default(variables: &Variables) -> Result<Option<Self>> {
        if let Some(setting) = variables.get(ADDRESS_VARIABLE) {
            return setting.convert(str::parse).map(Some);
        }
        let Some(port) = variables.get(PORT_VARIABLE).map(|port| port.convert(str::parse::<u16>)).transpose()? else {
            return Ok(None);
        };
        let on_host = |host: &str| match host.parse() {
            Ok(ip) => SocketAddr::new(ip, port).to_string().parse(),
            Err(_) => format!("{host}:{port}").parse(),
        };
        variables.get(HOST_VARIABLE).map_or_else(|| on_host("localhost"), |host| host.convert(on_host)).map(Some)
    }

    /// The same place, from any folder.
    pub fn absolute(&self) -> Result<Self> {
        Ok(match &self.0 {
            Place::Unix(path) => Self(Place::Unix(std::path::absolute(path)?)),
            Place::Tcp(_) => self.clone(),
        })
    }
}

impl FromStr for Address {
    type Err = Error;

    /// Looks no name up, since a name may lead anywhere.
    fn from_str(text: &str) -> Result<Self> {
        const FORMS: &str = "give a socket's path, or localhost:PORT";
        ensure!(!text.contains("://"), "{text:?} is a URL: {FORMS}");
        let Some((host, port)) = text.rsplit_once(':').filter(|_| !text.contains('/')) else {
            let is_half_an_address = text.bytes().all(|byte| byte.is_ascii_digit())
                || text.eq_ignore_ascii_case("localhost")
                || text.parse::<IpAddr>().is_ok();
            ensure!(!is_half_an_address, "{text:?} is not a whole address: {FORMS}");
            return Ok(Self(Place::Unix(text.into())));
        };
        let port = port.parse().ok().with_context(|| format!("{port:?} in {text:?} is not a port: {FORMS}"))?;
        let ip = if host.eq_ignore_ascii_case("localhost") {
            Some(Ipv4Addr::LOCALHOST.into())
        } else {
            text.parse().ok().map(|address: SocketAddr| address.ip())
        };
        let ip = ip.filter(IpAddr::is_loopback).with_context(|| {
            format!(
                "{text:?} is not a loopback address, and the server has no authentication: \
                 {FORMS}, and reach other machines through ssh forwarding"
            )
        })?;
        Ok(Self(Place::Tcp(SocketAddr::new(ip, port))))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Unix(path) => path.display().fmt(formatter),
            Place::Tcp(address) => address.fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_loopback_addresses_are_taken() {
        for path in ["server.sock", "/run/a:1", "./9999"] {
            assert_eq!(path.parse::<Address>().unwrap().0, Place::Unix(path.into()));
        }
        for (text, meant) in [("LocalHost:9", "127.0.0.1:9"), ("127.0.0.2:0", "127.0.0.2:0"), ("[::1]:80", "[::1]:80")]
        {
            assert_eq!(text.parse::<Address>().unwrap().0, Place::Tcp(meant.parse().unwrap()));
        }
    }

    #[test]
    fn any_other_address_is_refused_with_the_cause() {
        let cases: [(&[&str], &str); 4] = [
            (&["0.0.0.0:1", "[::]:1", ":1", "192.0.2.1:1", "[2001:db8::1]:1", "localhost.example:1"], "not a loopback"),
            (&["", "9999", "localhost", "127.0.0.1"], "not a whole address"),
            (&["localhost:", "localhost:65536", "localhost:http"], "not a port"),
            (&["tcp://localhost:1"], "is a URL"),
        ];
        for (texts, cause) in cases {
            for text in texts {
                let error = text.parse::<Address>().unwrap_err().to_string();
                assert!(error.contains(cause), "{error}");
            }
        }
    }
}
