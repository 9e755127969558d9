//! Bringing one file into the cache, from where an earlier attempt or run left off.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use ring::digest;
use ureq::http::Method;

use super::cache::{Cache, create};
use super::client::{Client, Failure, header};

/// What the hub says of a file.
pub(super) struct RemoteFile {
    url: String,
    pub commit: String,
    pub etag: String,
}

impl RemoteFile {
    /// A large file is described by the hub's redirect to the file server, whose own answer names no commit.
    pub(super) fn describe(client: &Client, url: String) -> Result<Self, Failure> {
        let mut commit = None;
        let mut is_described = |response: &_| {
            commit = as_file_name(header(response, "x-repo-commit")).or(commit.take());
            commit.is_some() && header(response, "x-linked-etag").is_some()
        };
        let response = client.retrying(|| 0, || client.request(Method::HEAD, &url, 0, &mut is_described))?;
        is_described(&response);
        match commit.zip(as_file_name(header(&response, "x-linked-etag").or(header(&response, "etag")))) {
            Some((commit, etag)) => Ok(Self { url, commit, etag }),
            None => Err(Failure::Lasting(format!("{} does not answer as a model hub", client.environment.endpoint))),
        }
    }

    pub(super) fn download(&self, client: &Client, cache: &Cache) -> Result<(), Failure> {
        let (blob, lock) = (cache.blob(&self.etag), cache.lock_file(&self.etag)?);
        // On a file system without locks the download goes ahead, and the checksum guards it.
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            client.wait(Duration::from_millis(100))?;
        }
        if blob.exists() {
            return Ok(());
        }
        let partial = blob.with_extension("incomplete");
        let length = || partial.metadata().map_or(0, |metadata| metadata.len());
        client.retrying(length, || self.complete(client, &partial, length()))?;
        Ok(fs::rename(partial, blob)?)
    }

    /// Appends the bytes from `start` on.
    fn complete(&self, client: &Client, partial: &Path, mut start: u64) -> Result<(), Failure> {
        let response = client.request(Method::GET, &self.url, start, |_| false)?;
        let (status, mut file) = (response.status(), create(partial)?);
        let continues = |range: &str| range.starts_with(&format!("bytes {start}-"));
        if status != 206 || !header(&response, "content-range").is_some_and(continues) {
            File::create(partial)?;
            start = 0;
            if status != 200 {
                return Err(Failure::Passing(format!("the server answered {status}"), None));
            }
        }
        let (body, exec) = (response.into_body(), client.exec);
        exec.begin("downloading the image model (KiB)", (body.content_length().unwrap_or(0) >> 10) as usize);
        let (mut source, mut buffer, mut received) = (body.into_reader(), vec![0; 1 << 16], 0);
        while let count @ 1.. = source.read(&mut buffer).map_err(|error| Failure::Passing(error.to_string(), None))? {
            file.write_all(&buffer[..count])?;
            exec.advance(((received + count) >> 10) - (received >> 10));
            received += count;
            exec.check()?;
        }
        file.sync_all()?;
        // The tag of a large file is its SHA-256.
        if self.etag.len() != 2 * digest::SHA256_OUTPUT_LEN || self.etag == sha256(partial)? {
            return Ok(());
        }
        fs::remove_file(partial)?;
        let damage = "the file arrived damaged".to_owned();
        // The fault may lie in the part that was there before.
        Err(if start > 0 { Failure::Passing(damage, None) } else { Failure::Lasting(damage) })
    }
}

fn sha256(path: &Path) -> std::io::Result<String> {
    let (mut file, mut buffer, mut hash) = (File::open(path)?, vec![0; 1 << 16], digest::Context::new(&digest::SHA256));
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Commits and tags become file names, so nothing but letters, digits and dashes is accepted.
pub(super) fn as_file_name(value: Option<&str>) -> Option<String> {
    let value = value?.trim_start_matches("W/").trim_matches('"');
    (!value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')).then(|| value.to_owned())
}
