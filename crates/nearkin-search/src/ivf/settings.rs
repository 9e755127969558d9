//! What is the same for all the queries of one batch.

use nearkin_kernels::Isa;

use super::inverted_file::InvertedFile;
use crate::collect::Mask;
use crate::request::Request;

#[derive(Clone, Copy)]
pub(super) struct Settings<'a> {
    pub isa: Isa,
    pub file: &'a InvertedFile,
    /// A walk passes through the points that this forbids.
    pub request: Request<'a>,
    /// The points that exist, if not all do.
    pub live: Option<&'a Mask>,
    /// A point is measured unless its estimate is this many standard errors too far.
    pub margin: f32,
    /// A query gives up rather than measure more points than this.
    pub most_measured: usize,
    /// Lists that are not to be scanned.
    pub closed: &'a [u32],
}

impl Settings<'_> {
    /// A query gives up rather than keep more points than this.
    pub fn most_kept(&self) -> usize {
        self.most_measured.saturating_mul(16)
    }
}
