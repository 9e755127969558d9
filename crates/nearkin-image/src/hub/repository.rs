//! A model on the hub.

use nearkin::{Error, Exec, Result, Setting, message};

use super::cache::{Cache, Snapshot};
use super::client::{Client, Failure};
use super::download::{RemoteFile, as_file_name};
use super::environment::Environment;
use crate::settings::{CONFIG, FILES, PREPROCESSING, TENSORS};

pub(crate) struct Repository<'a> {
    model: &'a str,
    environment: Environment,
    cache: Cache,
}

impl<'a> Repository<'a> {
    pub(crate) fn new(model: &'a str) -> Self {
        let environment = Environment::read();
        Self { model, cache: Cache::new(&environment.cache, model), environment }
    }

    /// Every cached commit that has weights, with `commit` first.
    pub(crate) fn cached(&self, commit: Option<&str>) -> Vec<Snapshot> {
        let likeliest = commit.map(str::to_owned).or_else(|| self.cache.main());
        let mut snapshots: Vec<_> = self.cache.snapshots().filter(Snapshot::has_network).collect();
        snapshots.sort_by_key(|snapshot| Some(&snapshot.commit) != likeliest.as_ref());
        snapshots
    }

    /// The files at `commit`, or else on the main branch. If all are cached, the network is not asked.
    pub(crate) fn snapshot(&self, commit: Option<&str>, exec: &Exec) -> Result<Snapshot> {
        let commit = as_file_name(commit);
        let known = commit.clone().or_else(|| self.cache.main());
        if let Some(known) = known.as_ref().filter(|known| FILES.iter().all(|file| self.cache.knows(known, file))) {
            return Ok(self.cache.snapshot(known));
        }
        let fetched = match self.environment.offline {
            true => Err(Failure::Lasting("HF_HUB_OFFLINE is set".to_owned())),
            false => self.fetch(commit, exec),
        };
        let lacks_little = known.is_some_and(|known| self.cache.snapshot(&known).has_network());
        let missing =
            if lacks_little { &format!("the {PREPROCESSING} of this image model") } else { "this image model" };
        fetched.map_err(|cause| match cause {
            Failure::Interrupted(interrupted) => interrupted,
            cause => {
                let problem = format!(
                    "{missing} is not in the cache ({}) and could not be downloaded: {cause}. Check the name and the \
                     network, or copy {CONFIG}, {PREPROCESSING} and {TENSORS} from https://huggingface.co/{} into a \
                     folder and give it as ",
                    self.environment.cache.display(),
                    self.model
                );
                let problem = Error::from(message![problem, Setting::to("model", "FOLDER")]);
                Error::io(self.model)(std::io::Error::other(problem))
            }
        })
    }

    fn fetch(&self, pinned: Option<String>, exec: &Exec) -> Result<Snapshot, Failure> {
        let client = &Client { environment: &self.environment, exec };
        let describe = |revision: &str, file| {
            let url = format!("{}/{}/resolve/{revision}/{file}", self.environment.endpoint, self.model);
            RemoteFile::describe(client, url)
        };
        // The branch may move between the files, so it is asked for once.
        let commit = pinned.clone().map_or_else(|| describe("main", CONFIG).map(|remote| remote.commit), Ok)?;
        for file in FILES.into_iter().filter(|file| !self.cache.knows(&commit, file)) {
            match describe(&commit, file) {
                Err(Failure::NotFound) if file == PREPROCESSING => self.cache.mark_absent(&commit, file)?,
                remote => {
                    let remote = remote?;
                    remote.download(client, &self.cache)?;
                    self.cache.link(&remote.etag, &commit, file)?;
                }
            }
        }
        if pinned.is_none() {
            self.cache.set_main(&commit)?;
        }
        Ok(self.cache.snapshot(&commit))
    }
}

/// Whether this has the form `owner/name`.
pub(crate) fn is_hub_name(model: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    model.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
