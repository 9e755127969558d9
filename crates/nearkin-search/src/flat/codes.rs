//! Points packed once, for every later scan.

use nearkin_kernels::exact::Form;
use nearkin_kernels::tile::{Aligned, BLOCK_ROWS, block_words};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::bytes::{ByteEncoder, ByteNorm, MOST_COLUMNS};
use super::centering::Centering;
use super::mismatches::MismatchEncoder;
use super::products::ProductEncoder;
use super::scalar_quantizer::ScalarQuantizer;
use super::{Encoder, Scan};
use crate::metric::Space;
use crate::{Exec, Result};

/// The points in an order of which every prefix is a fair sample, however the rows were sorted.
pub(crate) fn shuffled(points: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut order: Vec<u32> = points.collect();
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

pub(crate) struct Codes {
    encoder: Box<dyn Encoder>,
    blocks: Aligned,
    points: usize,
    /// The furthest that coding moved any point.
    error: f64,
}

impl Codes {
    pub fn new(encoder: Box<dyn Encoder>, space: &Space, order: &[u32], exec: &Exec) -> Result<Self> {
        let mut codes = Self { encoder, blocks: Aligned::default(), points: 0, error: 0.0 };
        codes.extend(space, order, exec)?;
        Ok(codes)
    }

    /// Packs the points that have joined the end of `order`.
    pub fn extend(&mut self, space: &Space, order: &[u32], exec: &Exec) -> Result<()> {
        let stride = block_words(self.encoder.words());
        let (whole, step) = (self.points / BLOCK_ROWS, (4096 / space.dimensions()).max(16));
        self.blocks.resize(order.len().div_ceil(BLOCK_ROWS) * stride);
        let shares = order[whole * BLOCK_ROWS..].chunks(step * BLOCK_ROWS);
        let shares = shares.zip(self.blocks[whole * stride..].chunks_mut(step * stride));
        let errors =
            exec.map(shares, |(points, blocks)| Ok(self.encoder.encode_points(exec.isa(), space, points, blocks)))?;
        self.error = errors.into_iter().fold(self.error, f64::max);
        self.points = order.len();
        Ok(())
    }

    pub fn encoder(&self) -> &dyn Encoder {
        &*self.encoder
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.blocks[..])
    }

    /// A scan of the points in the `order` that they were packed in.
    pub fn scan<'a>(&'a self, order: &'a [u32], patience: f64) -> Scan<'a> {
        Scan { encoder: &*self.encoder, order, packed: Some((&self.blocks, self.error)), patience }
    }
}
