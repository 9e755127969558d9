//! Points packed once, for every later scan.

use nearkin_kernels::exact::Form;
use nearkin_kernels::tile::{Aligned, BLOCK_ROWS, block_words};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::bytes::{ByteCoder, MOST_COLUMNS, Norm};
use super::frame::Frame;
use super::grid::Grid;
use super::mismatches::MismatchCoder;
use super::products::ProductCoder;
use super::{Coder, Scan};
use crate::metric::Space;
use crate::{Exec, Result};

/// The points in an order of which every prefix is a fair sample, however the rows were sorted.
pub(in crate::index) fn shuffled(points: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut order: Vec<u32> = points.collect();
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    order
}

/// The coder that packs each coordinate in a byte or less, if the metric has one.
pub(in crate::index) fn byte_coder(space: &Space, order: &[u32]) -> Option<Box<dyn Coder>> {
    Some(match space.form().filter(|_| space.dimensions() <= MOST_COLUMNS)? {
        Form::Hamming => Box::new(MismatchCoder::new(space, order)),
        Form::NegativeDot => Box::new(ProductCoder::new(space, order)),
        form if space.is_bytes() => {
            Box::new(ByteCoder { norm: Norm::of(form)?, grid: Grid::for_bytes(Frame::of(space, order)) })
        }
        form => Box::new(ByteCoder { norm: Norm::of(form)?, grid: Grid::around(Frame::of(space, order)) }),
    })
}

pub(in crate::index) struct Codes {
    coder: Box<dyn Coder>,
    blocks: Aligned,
    points: usize,
    /// The furthest that coding moved any point.
    error: f64,
}

impl Codes {
    pub fn new(coder: Box<dyn Coder>, space: &Space, order: &[u32], exec: &Exec) -> Result<Self> {
        let mut codes = Self { coder, blocks: Aligned::default(), points: 0, error: 0.0 };
        codes.extend(space, order, exec)?;
        Ok(codes)
    }

    /// Packs the points that have joined the end of `order`.
    pub fn extend(&mut self, space: &Space, order: &[u32], exec: &Exec) -> Result<()> {
        let stride = block_words(self.coder.words());
        let (whole, step) = (self.points / BLOCK_ROWS, (4096 / space.dimensions()).max(16));
        self.blocks.resize(order.len().div_ceil(BLOCK_ROWS) * stride);
        let shares = order[whole * BLOCK_ROWS..].chunks(step * BLOCK_ROWS);
        let shares = shares.zip(self.blocks[whole * stride..].chunks_mut(step * stride));
        let errors =
            exec.map(shares, |(points, blocks)| Ok(self.coder.encode_points(exec.isa(), space, points, blocks)))?;
        self.error = errors.into_iter().fold(self.error, f64::max);
        self.points = order.len();
        Ok(())
    }

    pub fn coder(&self) -> &dyn Coder {
        &*self.coder
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.blocks[..])
    }

    /// A scan of the points in the `order` that they were packed in.
    pub fn scan<'a>(&'a self, order: &'a [u32], patience: f64) -> Scan<'a> {
        Scan { coder: &*self.coder, order, packed: Some((&self.blocks, self.error)), patience }
    }
}
