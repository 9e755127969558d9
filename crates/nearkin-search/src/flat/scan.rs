//! The points that one scan passes over.

use std::ops::Range;

use nearkin_kernels::Isa;
use nearkin_kernels::tile::{Aligned, BLOCK_ROWS, Rows, block_words};

use super::encoder::Encoder;
use crate::metric::Space;

/// An encoder together with the points that it scans.
#[derive(Clone, Copy)]
pub(crate) struct FlatScan<'a> {
    pub encoder: &'a dyn Encoder,
    /// The point at each position. Any prefix should be a fair sample, or guesses fail and queries are scanned twice.
    pub order: &'a [u32],
    /// The packed points and their largest error. Without them, points are packed as they are needed.
    pub packed: Option<(&'a [u32], f64)>,
    /// A query gives up once this share of the points has been measured in vain.
    pub waste_limit: f64,
}

impl FlatScan<'_> {
    /// The same scan over one of `parts` equal shares of its points.
    pub fn part(self, part: usize, parts: usize) -> Self {
        let blocks = self.order.len().div_ceil(BLOCK_ROWS);
        let (first, end) = (blocks * part / parts, blocks * (part + 1) / parts);
        let order = &self.order[first * BLOCK_ROWS..self.order.len().min(end * BLOCK_ROWS)];
        let packed =
            self.packed.map(|(blocks, error)| (&blocks[first * block_words(self.encoder.packed_words())..], error));
        Self { order, packed, ..self }
    }

    /// The points at these positions, packed into `scratch` unless they are packed already.
    pub fn rows<'a>(&'a self, space: &Space, span: Range<usize>, isa: Isa, scratch: &'a mut Aligned) -> Rows<'a> {
        let words = self.encoder.packed_words();
        let blocks = match self.packed {
            Some((blocks, _)) => &blocks[span.start / BLOCK_ROWS * block_words(words)..],
            None => {
                scratch.resize(span.len().div_ceil(BLOCK_ROWS) * block_words(words));
                self.encoder.encode_points(isa, space, &self.order[span.clone()], scratch);
                scratch
            }
        };
        Rows { blocks, words, first: span.start as u32, count: span.len() }
    }
}
