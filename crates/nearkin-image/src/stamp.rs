//! Telling that a file is unchanged without reading it.

use std::fs::Metadata;

use xxhash_rust::xxh3::xxh3_64;

pub(crate) fn stamp(metadata: &Metadata) -> u64 {
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    // Editors and copies can keep the time of modification, but not that of the last change of status.
    #[cfg(unix)]
    let status = {
        use std::os::unix::fs::MetadataExt;
        [metadata.ino(), metadata.ctime() as u64, metadata.ctime_nsec() as u64]
    };
    #[cfg(not(unix))]
    let status = [0; 3];
    let fields = [metadata.len(), modified.unwrap_or_default().as_nanos() as u64, status[0], status[1], status[2]];
    xxh3_64(bytemuck::cast_slice(&fields))
}
