//! Points packed once, for every later scan.

use std::sync::Arc;

use nearkin_kernels::exact::{Form, sum};
use nearkin_kernels::memory::collected;
use nearkin_kernels::tile::{BLOCK_ROWS, block_words};
use nearkin_kernels::{Isa, Shared};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::bytes::{ByteEncoder, MOST_COLUMNS};
use super::centering::Centering;
use super::encoder::Encoder;
use super::leveled::{LeveledEncoder, worthwhile_cuts};
use super::mismatches::MismatchEncoder;
use super::products::ProductEncoder;
use super::scalar_quantizer::ScalarQuantizer;
use super::scan::FlatScan;
use super::shorts::ShortEncoder;
use crate::metric::Space;
use crate::tuning::flat::{BYTES_ALWAYS_SERVE, COARSEST_MARGIN, PACKED_VALUES, SPREAD_QUERIES, SPREAD_SAMPLE};
use crate::{Exec, Result};

/// The points in an order of which every prefix is a fair sample, however the rows were sorted.
pub(crate) fn shuffled(points: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut order: Vec<u32> = collected(points);
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    order
}

/// The encoder that packs each coordinate in the fewest bits that serve, if the metric has one.
pub(crate) fn byte_encoder(space: &Space, order: &[u32], isa: Isa) -> Option<Box<dyn Encoder>> {
    let (form, dimensions) = (space.form()?, space.dimensions());
    let shorts = || Box::new(ShortEncoder::new(Centering::of(space, order)));
    Some(match form {
        Form::Euclidean if dimensions > MOST_COLUMNS => shorts(),
        _ if dimensions > MOST_COLUMNS => return None,
        Form::Hamming => Box::new(MismatchEncoder::new(space, order)),
        Form::NegativeDot => Box::new(ProductEncoder::new(space, order)),
        _ => match ByteEncoder::new(space, order)? {
            bytes if form != Form::Euclidean => Box::new(bytes),
            bytes if is_too_coarse(&bytes.quantizer, space, order) => shorts(),
            bytes => match worthwhile_cuts(&bytes, space, order, isa) {
                Some(cuts) => Box::new(LeveledEncoder::new(bytes, cuts)),
                None => Box::new(bytes),
            },
        },
    })
}

/// Whether the margin of bytes is wide beside the spread of the distances from one point to the others.
fn is_too_coarse(quantizer: &ScalarQuantizer, space: &Space, order: &[u32]) -> bool {
    if space.dimensions() <= BYTES_ALWAYS_SERVE || space.is_bytes() {
        return false;
    }
    let margin = 2.0 / quantizer.scale * (space.dimensions() as f64 / 12.0).sqrt();
    let (queries, points) = order[..order.len().min(SPREAD_SAMPLE)].split_at(order.len().min(SPREAD_QUERIES));
    let (mut distances, mut variance) = (Vec::new(), 0.0);
    for query in space.gather(queries).chunks(space.dimensions()) {
        distances.clear();
        space.for_each_point(points, |point| distances.push(sum(query, point, |a, b| (a - b) * (a - b)).sqrt()));
        let mean = distances.iter().sum::<f64>() / points.len() as f64;
        variance += distances.iter().map(|distance| (distance - mean).powi(2)).sum::<f64>() / points.len() as f64;
    }
    margin > COARSEST_MARGIN * (variance / queries.len() as f64).sqrt()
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
        let stride = block_words(self.encoder.packed_words());
        let (whole, step) = (self.points / BLOCK_ROWS, (PACKED_VALUES / space.dimensions()).max(1));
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

    pub fn blocks(&self) -> &[u32] {
        &self.blocks
    }

    pub fn error(&self) -> f64 {
        self.error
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
