//! Requests to the hub: proxies, redirects, the token, and trying again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nearkin::Exec;
use ureq::http::{Method, Request, Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

use super::environment::{Environment, variable};

const MOST_REDIRECTS: usize = 10;
/// Each wait is twice the last, so a hub that is down is given up after four seconds.
const RETRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// A server that asks for a longer wait than this has refused.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// Trying again may help, after the wait that the server asked for.
    #[error("{0}")]
    Passing(String, Option<Duration>),
    #[error("the server answered 404 Not Found")]
    NotFound,
    #[error("{0}")]
    Lasting(String),
    #[error(transparent)]
    Disk(#[from] std::io::Error),
    #[error(transparent)]
    Interrupted(#[from] nearkin::Error),
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error::{ConnectionFailed, Io, Timeout};
        match error {
            Io(_) | Timeout(_) | ConnectionFailed => Self::Passing(error.to_string(), None),
            _ => Self::Lasting(error.to_string()),
        }
    }
}

pub(super) struct Client<'a> {
    pub environment: &'a Environment,
    pub exec: &'a Exec,
}

impl Client<'_> {
    /// Repeats `attempt` while it fails in passing. The count starts again whenever `progress` has grown.
    pub(super) fn retrying<T>(
        &self,
        progress: impl Fn() -> u64,
        mut attempt: impl FnMut() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (mut retries, mut furthest) = (0, progress());
        loop {
            let outcome = attempt();
            let Err(Failure::Passing(_, asked)) = &outcome else { return outcome };
            if progress() > furthest {
                (retries, furthest) = (0, progress());
            }
            let wait = asked.unwrap_or(FIRST_WAIT * (1 << retries));
            if retries == RETRIES || wait > LONGEST_WAIT {
                return outcome;
            }
            self.wait(wait)?;
            retries += 1;
        }
    }

    pub(super) fn wait(&self, time: Duration) -> nearkin::Result<()> {
        let start = Instant::now();
        while start.elapsed() < time {
            self.exec.check()?;
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Asks for `url` from the byte `start` on, and follows redirects until one `is_enough`.
    pub(super) fn request(
        &self,
        method: Method,
        url: &str,
        start: u64,
        mut is_enough: impl FnMut(&Response<Body>) -> bool,
    ) -> Result<Response<Body>, Failure> {
        let mut url = url.to_owned();
        for _ in 0..MOST_REDIRECTS {
            let mut request = Request::builder().method(&method).uri(&url).header("accept-encoding", "identity");
            // The token is for the hub alone, and not for the servers that it sends us to.
            let is_hub = origin(&url).eq_ignore_ascii_case(origin(&self.environment.endpoint));
            let token = self.environment.token.as_ref().filter(|_| is_hub);
            if let Some(token) = token {
                request = request.header("authorization", format!("Bearer {}", token.secret));
            }
            if start > 0 {
                request = request.header("range", format!("bytes={start}-"));
            }
            let request = request.body(()).map_err(ureq::Error::from)?;
            let response = self.agent(request.uri())?.run(request)?;
            let answer = format!("the server answered {}", response.status());
            return match (response.status().as_u16(), header(&response, "location"), token) {
                (300..=399, Some(location), _) if !is_enough(&response) => {
                    url = resolve(&url, location);
                    continue;
                }
                (..=399 | 416, ..) => Ok(response),
                (404, ..) => Err(Failure::NotFound),
                (401 | 403, _, Some(token)) => Err(Failure::Lasting(format!(
                    "{answer} to the token in {}, which may have expired: renew it, or remove it, as public models need none",
                    token.source
                ))),
                (408 | 429 | 500.., ..) => {
                    let seconds = header(&response, "retry-after").and_then(|seconds| seconds.parse().ok());
                    Err(Failure::Passing(answer, seconds.map(Duration::from_secs)))
                }
                _ => Err(Failure::Lasting(answer)),
            };
        }
        Err(Failure::Lasting("the server redirects without end".to_owned()))
    }

    #[allow(deprecated, reason = "ring builds far faster than aws-lc, and public weights need no post-quantum secrecy")]
    fn agent(&self, uri: &Uri) -> Result<Agent, Failure> {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let timeout = Some(self.environment.timeout);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("nearkin/", env!("CARGO_PKG_VERSION")))
            .proxy(proxy_for(uri)?)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_per_read(timeout);
        Ok(config.build().new_agent())
    }
}

/// The scheme's own variable comes first. `ureq` would pass over one that it cannot read, and connect directly.
fn proxy_for(uri: &Uri) -> Result<Option<Proxy>, Failure> {
    let usual = Proxy::try_from_env();
    if usual.as_ref().is_some_and(|proxy| proxy.is_no_proxy(uri)) {
        return Ok(None);
    }
    let names = [uri.scheme_str().unwrap_or("https"), "all"].map(|scheme| format!("{scheme}_proxy"));
    let mut names = names.into_iter().flat_map(|name| [name.clone(), name.to_uppercase()]);
    let Some((address, name)) = names.find_map(|name| Some((variable(&name)?, name))) else { return Ok(usual) };
    // The address may hold a password, so it is not shown.
    let unusable = |_| Failure::Lasting(format!("{name} is not the address of an HTTP or SOCKS proxy"));
    Proxy::new(&address).map(Some).map_err(unusable)
}

pub(super) fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The scheme, host and port.
fn origin(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(end, _)| &url[..end])
}

/// The address that a redirect from `url` leads to.
fn resolve(url: &str, location: &str) -> String {
    let base = match location {
        _ if location.starts_with("http://") || location.starts_with("https://") => "",
        _ if location.starts_with("//") => url.split('/').next().unwrap_or_default(),
        _ if location.starts_with('/') => origin(url),
        _ => url.split('?').next().unwrap_or_default().trim_end_matches(|c| c != '/'),
    };
    format!("{base}{location}")
}
