//! Downloads from a small hub on the loopback interface.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use super::*;

/// The SHA-256 of "abc".
const TAG: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

/// Serves `weights` under the tag of "abc", with the two kinds of redirect that the real hub uses.
fn serve(weights: &'static str, commit: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let own = endpoint.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
            let path = request[0].split(' ').nth(1).unwrap();
            let is_mirrored = path.starts_with("/mirror/owner/");
            let path = if is_mirrored { &path["/mirror".len()..] } else { path };
            let (status, headers, body) = match path {
                "/storage" => ("200 OK", String::new(), weights),
                "/small" => ("200 OK", format!("x-repo-commit: {commit}\r\netag: W/\"5664\"\r\n"), "{}"),
                _ if is_mirrored && path.ends_with(PREPROCESSING) => ("404 Not Found", String::new(), ""),
                _ if !path.starts_with("/owner/name/resolve/") => ("404 Not Found", String::new(), ""),
                _ if path.ends_with(".json") => ("307 Temporary Redirect", "location: /small\r\n".into(), ""),
                _ => {
                    let headers =
                        format!("location: {own}/storage\r\nx-repo-commit: {commit}\r\nx-linked-etag: \"{TAG}\"\r\n");
                    ("302 Found", headers, "")
                }
            };
            let (length, body) = (body.len(), if request[0].starts_with("HEAD") { "" } else { body });
            let response =
                format!("HTTP/1.1 {status}\r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n{body}");
            // A client may hang up once it has what it needs.
            let _ = stream.write_all(response.as_bytes());
        }
    });
    endpoint
}

fn hub(variables: &[(&str, &str)]) -> Hub {
    Hub::from_variables(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()))
}

fn fetch(home: &Path, endpoint: &str, model: &str, offline: &str) -> Result<PathBuf> {
    let variables = [("HF_HOME", home.to_str().unwrap()), ("HF_ENDPOINT", endpoint), ("HF_HUB_OFFLINE", offline)];
    hub(&variables).folder(model, &Exec::default())
}

#[test]
fn a_download_fills_the_standard_cache_and_then_works_offline() {
    let (home, endpoint) = (tempfile::tempdir().unwrap(), serve("abc", "c0ffee"));
    let refusal = fetch(home.path(), &endpoint, "owner/name", "1").unwrap_err().to_string();
    assert!(refusal.contains("HF_HUB_OFFLINE") && refusal.contains("--model FOLDER"), "{refusal}");

    let folder = fetch(home.path(), &endpoint, "owner/name", "0").unwrap();
    assert_eq!(folder, home.path().join("hub/models--owner--name/snapshots/c0ffee"));
    assert_eq!(fs::read_to_string(folder.join(TENSORS)).unwrap(), "abc");
    assert_eq!(fetch(home.path(), &endpoint, "owner/name", "true").unwrap(), folder);
}

#[test]
fn a_damaged_download_is_not_kept() {
    let home = tempfile::tempdir().unwrap();
    let error = fetch(home.path(), &serve("abd", "c0ffee"), "owner/name", "").unwrap_err();
    assert!(error.to_string().contains("damaged"), "{error}");
    let folder = fetch(home.path(), &serve("abc", "c0ffee"), "owner/name", "").unwrap();
    assert_eq!(fs::read_to_string(folder.join(TENSORS)).unwrap(), "abc");
}

#[test]
fn an_unknown_model_or_a_commit_that_is_a_path_is_an_error() {
    let home = tempfile::tempdir().unwrap();
    assert!(fetch(home.path(), &serve("abc", "c0ffee"), "owner/other", "").unwrap_err().to_string().contains("404"));
    assert!(fetch(home.path(), &serve("abc", "../up"), "owner/name", "").is_err());
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}

#[test]
fn the_most_specific_variable_names_the_cache() {
    let variables = [("HF_HUB_CACHE", "/c"), ("HF_HOME", "/h"), ("XDG_CACHE_HOME", "/x")];
    for (first, cache) in ["/c", "/h/hub", "/x/huggingface/hub"].iter().enumerate() {
        assert_eq!(hub(&variables[first..]).cache, Path::new(cache));
    }
}

#[test]
fn a_mirror_may_have_a_path_and_a_model_no_preprocessing() {
    let (home, endpoint) = (tempfile::tempdir().unwrap(), serve("abc", "c0ffee"));
    let folder = fetch(home.path(), &format!("{endpoint}/mirror"), "owner/name", "0").unwrap();
    assert_eq!([CONFIG, PREPROCESSING, TENSORS].map(|file| folder.join(file).exists()), [true, false, true]);
}
