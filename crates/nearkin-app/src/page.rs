//! Saving a web page.

use std::path::Path;

use nearkin::store::write_atomically;
use nearkin::{Error, Result, ensure};

/// Whether this is the name of a web page.
pub fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["html", "htm"].iter().any(|page| extension.eq_ignore_ascii_case(page)))
}

/// Fails for a name under which a page would most likely replace data.
pub fn check_page_name(path: &Path) -> Result<()> {
    ensure!(is_page(path), "{}: this is no name for a web page; end it in .html", path.display());
    Ok(())
}

pub(crate) fn save_page(path: &Path, html: &str) -> Result<()> {
    write_atomically(path, |file| file.write_all(html.as_bytes()).map_err(Error::io(path)))
}
