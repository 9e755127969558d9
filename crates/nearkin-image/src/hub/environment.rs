//! Where models are kept and where they come from.

use std::path::PathBuf;
use std::time::Duration;

pub(super) struct Environment {
    pub cache: PathBuf,
    pub endpoint: String,
    pub token: Option<Token>,
    pub offline: bool,
    pub timeout: Duration,
}

pub(super) struct Token {
    pub secret: String,
    /// The variable or the file that holds it.
    pub source: String,
}

impl Environment {
    pub(super) fn read() -> Self {
        let flag =
            |name| variable(name).is_some_and(|value| ["1", "ON", "YES", "TRUE"].contains(&&*value.to_uppercase()));
        let user = std::env::home_dir().unwrap_or_default();
        let path =
            |name| variable(name).map(|path| path.strip_prefix("~/").map_or(PathBuf::from(&path), |p| user.join(p)));
        let home = path("HF_HOME")
            .unwrap_or_else(|| path("XDG_CACHE_HOME").unwrap_or_else(|| user.join(".cache")).join("huggingface"));
        let saved_token = || {
            let file = path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"));
            Some((std::fs::read_to_string(&file).ok()?, file.display().to_string()))
        };
        let token = variable("HF_TOKEN").map(|secret| (secret, "HF_TOKEN".to_owned())).or_else(saved_token);
        let token = token.map(|(secret, source)| Token { secret: secret.trim().to_owned(), source });
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|value| value.parse::<u32>().ok());
        Self {
            cache: path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE")).unwrap_or_else(|| home.join("hub")),
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            token: token.filter(|token| !token.secret.is_empty() && !flag("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            offline: flag("HF_HUB_OFFLINE") || flag("TRANSFORMERS_OFFLINE"),
            timeout: Duration::from_secs(seconds.unwrap_or(10).into()),
        }
    }
}

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
