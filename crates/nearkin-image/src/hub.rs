//! Finds a model in the Hugging Face cache, and downloads it there if it is missing.
//!
//! The layout and the environment variables are those of `huggingface_hub`, so the two share their files. The
//! `hf-hub` crate would bring in an asynchronous runtime for these three small downloads.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nearkin::{Error, Exec, Result};
use ring::digest;
use tempfile::NamedTempFile;
use ureq::Error::StatusCode;
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, RequestBuilder};

use crate::weights::{CONFIG, PREPROCESSING, TENSORS};

const FILES: [&str; 3] = [CONFIG, PREPROCESSING, TENSORS];

/// Where models are kept and where they come from.
pub(crate) struct Hub {
    cache: PathBuf,
    endpoint: String,
    token: Option<String>,
    offline: bool,
    patience: Duration,
}

/// What the hub says of one file on a model's main branch.
struct RemoteFile {
    url: String,
    commit: String,
    etag: String,
}

type Attempt<T> = std::result::Result<T, Box<dyn std::error::Error>>;

impl Hub {
    pub(crate) fn from_environment() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let text = |name| variable(name).filter(|value| !value.is_empty());
        let flag = |name| text(name).is_some_and(|value| ["1", "ON", "YES", "TRUE"].contains(&&*value.to_uppercase()));
        let user = std::env::home_dir().unwrap_or_default();
        let path = |name| text(name).map(|path| path.strip_prefix("~/").map_or(PathBuf::from(&path), |p| user.join(p)));
        let home = path("HF_HOME")
            .unwrap_or_else(|| path("XDG_CACHE_HOME").unwrap_or_else(|| user.join(".cache")).join("huggingface"));
        let saved_token = || fs::read_to_string(path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"))).ok();
        let token = if flag("HF_HUB_DISABLE_IMPLICIT_TOKEN") { None } else { text("HF_TOKEN").or_else(saved_token) };
        let seconds = text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|value| value.parse::<u32>().ok());
        Self {
            cache: path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE")).unwrap_or_else(|| home.join("hub")),
            endpoint: text("HF_ENDPOINT")
                .as_deref()
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .to_owned(),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
            offline: flag("HF_HUB_OFFLINE") || flag("TRANSFORMERS_OFFLINE"),
            patience: Duration::from_secs(seconds.unwrap_or(10).into()),
        }
    }

    /// The folder that holds the files of `model`. A cached model is used without asking the network.
    pub(crate) fn folder(&self, model: &str, exec: &Exec) -> Result<PathBuf> {
        let root = self.cache.join(format!("models--{}", model.replace('/', "--")));
        let cached =
            fs::read_to_string(root.join("refs/main")).map(|commit| root.join("snapshots").join(commit.trim()));
        if let Ok(folder) = cached
            && [CONFIG, TENSORS].iter().all(|file| folder.join(file).exists())
        {
            return Ok(folder);
        }
        let fetched = if self.offline { Err("HF_HUB_OFFLINE is set".into()) } else { self.fetch(model, &root, exec) };
        fetched.map_err(|cause| match cause.downcast::<Error>() {
            Ok(interrupted) => *interrupted,
            Err(cause) => Error::io(model)(std::io::Error::other(format!(
                "this image model is not in the cache ({}) and could not be downloaded: {cause}. Check the name and \
                 the network, or copy {CONFIG} and {TENSORS} from https://huggingface.co/{model} into a folder and \
                 give that as the model (--model FOLDER)",
                self.cache.display()
            ))),
        })
    }

    fn fetch(&self, model: &str, root: &Path, exec: &Exec) -> Attempt<PathBuf> {
        let agent = self.agent();
        let mut commit = "main".to_owned();
        for file in FILES {
            let remote = match self.list(&agent, format!("{}/{model}/resolve/{commit}/{file}", self.endpoint)) {
                Err(cause) if file == PREPROCESSING && matches!(cause.downcast_ref(), Some(StatusCode(404))) => {
                    continue;
                }
                remote => remote?,
            };
            let (blob, snapshot) = (root.join("blobs").join(&remote.etag), root.join("snapshots").join(&remote.commit));
            if !snapshot.join(file).exists() {
                if !blob.exists() {
                    self.download(&agent, &remote, &blob, exec)?;
                }
                fs::create_dir_all(&snapshot)?;
                link(&blob, &snapshot.join(file))?;
            }
            commit = remote.commit;
        }
        let mut reference = temporary_in(&root.join("refs"))?;
        reference.write_all(commit.as_bytes())?;
        reference.persist(root.join("refs/main"))?;
        Ok(root.join("snapshots").join(commit))
    }

    #[allow(deprecated, reason = "ring builds far faster than aws-lc, and public weights need no post-quantum secrecy")]
    fn agent(&self) -> Agent {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("nearkin/", env!("CARGO_PKG_VERSION")))
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_resolve(Some(self.patience))
            .timeout_connect(Some(self.patience))
            .timeout_per_read(Some(self.patience));
        config.build().new_agent()
    }

    fn authorised<Body>(&self, request: RequestBuilder<Body>) -> RequestBuilder<Body> {
        match &self.token {
            Some(token) => request.header("authorization", format!("Bearer {token}")),
            None => request,
        }
    }

    /// Follows redirects within the hub, but not the one to the file server, whose answer names no commit.
    fn list(&self, agent: &Agent, mut url: String) -> Attempt<RemoteFile> {
        for _ in 0..5 {
            let response = self.authorised(agent.head(&url)).config().max_redirects(0).build().call()?;
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            if let Some(path) = header("location").filter(|path| path.starts_with('/')) {
                let scheme_and_host: Vec<_> = self.endpoint.splitn(4, '/').take(3).collect();
                url = format!("{}{path}", scheme_and_host.join("/"));
                continue;
            }
            // Both become file names, so nothing but letters and digits is accepted.
            let name = |value: Option<&str>| {
                let value = value?.trim_start_matches("W/").trim_matches('"');
                (!value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric())).then(|| value.to_owned())
            };
            if let Some((commit, etag)) =
                name(header("x-repo-commit")).zip(name(header("x-linked-etag").or(header("etag"))))
            {
                return Ok(RemoteFile { url, commit, etag });
            }
            break;
        }
        Err(format!("{} does not answer as a model hub", self.endpoint).into())
    }

    fn download(&self, agent: &Agent, remote: &RemoteFile, blob: &Path, exec: &Exec) -> Attempt<()> {
        let body = self.authorised(agent.get(&remote.url)).call()?.into_body();
        exec.begin("downloading the image model (KiB)", (body.content_length().unwrap_or(0) >> 10) as usize);
        let mut source = body.into_reader();
        let mut partial = temporary_in(blob.parent().expect("a blob is in a folder"))?;
        let mut checksum = digest::Context::new(&digest::SHA256);
        let (mut buffer, mut received) = (vec![0; 1 << 16], 0);
        while let count @ 1.. = source.read(&mut buffer)? {
            partial.write_all(&buffer[..count])?;
            checksum.update(&buffer[..count]);
            exec.advance(((received + count) >> 10) - (received >> 10));
            received += count;
            exec.check()?;
        }
        // The tag of a large file is its SHA-256.
        let checksum: String = checksum.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        if remote.etag.len() == checksum.len() && remote.etag != checksum {
            return Err("the file arrived damaged".into());
        }
        partial.as_file().sync_all()?;
        partial.persist(blob)?;
        Ok(())
    }
}

/// A temporary file with ordinary permissions, since several users may share a cache.
fn temporary_in(folder: &Path) -> std::io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    tempfile::Builder::new().suffix(".incomplete").make_in(folder, |path| fs::File::create_new(path))
}

/// Puts `blob` in a snapshot: as a relative link, or the file itself where there are no links.
fn link(blob: &Path, name: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    if std::os::unix::fs::symlink(Path::new("../../blobs").join(blob.file_name().unwrap_or_default()), name).is_ok() {
        return Ok(());
    }
    if name.exists() { Ok(()) } else { fs::rename(blob, name) }
}

#[cfg(test)]
mod tests;
