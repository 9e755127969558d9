//! Points packed once, for every later scan.

use std::sync::Arc;

use nearkin_kernels::Shared;
use nearkin_kernels::exact::Form;
use nearkin_kernels::memory::collected;
use nearkin_kernels::tile::{BLOCK_ROWS, block_words};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::bytes::{ByteEncoder, ByteNorm, MOST_COLUMNS};
use super::centering::Centering;
use super::encoder::Encoder;
use super::mismatches::MismatchEncoder;
use super::products::ProductEncoder;
use super::scalar_quantizer::ScalarQuantizer;
use super::scan::FlatScan;
use crate::metric::Space;
use crate::tuning::flat::{PACKED_BLOCKS, PACKED_VALUES};
use crate::{Exec, Result};

/// The points in an order of which every prefix is a fair sample, however the rows were sorted.
pub(crate) fn shuffled(points: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut order: Vec<u32> = collected(points);
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    order
}

/// The encoder that packs each coordinate in a byte or less, if the metric has one.
pub(crate) fn byte_encoder(space: &Space, order: &[u32]) -> Option<Box<dyn Encoder>> {
    Some(match space.form().filter(|_| space.dimensions() <= MOST_COLUMNS)? {
        Form::Hamming => Box::new(MismatchEncoder::new(space, order)),
        Form::NegativeDot => Box::new(ProductEncoder::new(space, order)),
        form if space.is_bytes() => Box::new(ByteEncoder {
            norm: ByteNorm::of(form)?,
            quantizer: ScalarQuantizer::for_bytes(Centering::of(space, order)),
        }),
        form => Box::new(ByteEncoder {
            norm: ByteNorm::of(form)?,
            quantizer: ScalarQuantizer::around(Centering::of(space, order)),
        }),
    })
}

#[derive(Clone)]
pub(crate) struct Codes {
    encoder: Arc<dyn Encoder>,
    blocks: Shared<u32>,
    points: usize,
    /// The furthest that encoding moved any point.
    error: f64,
}

impl Codes {
    pub fn new(encoder: Box<dyn Encoder>, space: &Space, order: &[u32], exec: &Exec) -> Result<Self> {
        let mut codes = Self { encoder: encoder.into(), blocks: Shared::default(), points: 0, error: 0.0 };
        codes.extend(space, order, exec)?;
        Ok(codes)
    }

    /// Packs the points that have joined the end of `order`. Only whole blocks are followed without a copy.
    pub fn extend(&mut self, space: &Space, order: &[u32], exec: &Exec) -> Result<()> {
        let stride = block_words(self.encoder.words());
        let (whole, step) = (self.points / BLOCK_ROWS, (PACKED_VALUES / space.dimensions()).max(PACKED_BLOCKS));
        let Self { encoder, blocks, error, .. } = self;
        let points = &order[whole * BLOCK_ROWS..];
        blocks.truncate(whole * stride);
        blocks.extend_with(points.len().div_ceil(BLOCK_ROWS) * stride, |blocks| {
            let shares = points.chunks(step * BLOCK_ROWS).zip(blocks.chunks_mut(step * stride));
            let errors =
                exec.map(shares, |(points, blocks)| Ok(encoder.encode_points(exec.isa(), space, points, blocks)));
            errors.map(|errors| *error = errors.into_iter().fold(*error, f64::max))
        })?;
        self.points = order.len();
        Ok(())
    }

    pub fn points(&self) -> usize {
        self.points
    }

    pub fn encoder(&self) -> &dyn Encoder {
        &*self.encoder
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.blocks[..])
    }

    /// A scan of the points in the `order` that they were packed in.
    pub fn scan<'a>(&'a self, order: &'a [u32], waste_limit: f64) -> FlatScan<'a> {
        FlatScan { encoder: &*self.encoder, order, packed: Some((&self.blocks, self.error)), waste_limit }
    }
}
