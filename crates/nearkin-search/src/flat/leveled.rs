//! Bytes in levels, with the columns as they come. They cost next to nothing more to pack, and pay where most points are
//! several times as far as the neighbours.

use nearkin_kernels::Isa;
use nearkin_kernels::tile::{BLOCK_ROWS, Levels, Score, strip_rows};

use super::bytes::ByteEncoder;
use super::centering::Centering;
use super::cuts::{Cuts, Survey, Transposed};
use super::encoder::{Encoder, QueryTerms};
use crate::metric::Space;
use crate::tuning::projection::{LEVELED_COLUMNS, LEVELED_POINTS, LEVELED_QUERIES, LEVELED_SAMPLE, MOST_COST};

pub(super) struct LeveledEncoder {
    bytes: ByteEncoder,
    levels: Levels,
    cycles: f64,
}

impl LeveledEncoder {
    pub fn new(bytes: ByteEncoder, Cuts { ends, cycles }: Cuts) -> Self {
        Self { bytes, levels: Levels::new(&ends), cycles }
    }
}

/// The levels for Euclidean `bytes`, if they are expected to pay. The nearest of a few points of the shuffled `order`
/// stands in for a query's bound.
pub(super) fn worthwhile_cuts(bytes: &ByteEncoder, space: &Space, order: &[u32], isa: Isa) -> Option<Cuts> {
    if !LEVELED_COLUMNS.contains(&space.dimensions()) || order.len() < LEVELED_POINTS {
        return None;
    }
    let quantizer = &bytes.quantizer;
    let centre = quantizer.origin.iter().map(|origin| origin + (128.0 - quantizer.shift) / quantizer.scale).collect();
    let centering = Centering { centre, radius: 1.0 / quantizer.scale };
    let transposed = |points| Transposed::of_rows(&centering.points_to_f32(isa, space, points), space.dimensions());
    let sample: Vec<_> = order[..LEVELED_SAMPLE].chunks(BLOCK_ROWS).map(transposed).collect();
    let queries = transposed(&order[LEVELED_SAMPLE..][..LEVELED_QUERIES]);
    let nearest = |query| sample.iter().map(|block| block.nearest(isa, &queries, query)).fold(f32::INFINITY, f32::min);
    // The nearest itself would always pass.
    let bounds: Vec<f32> = (0..LEVELED_QUERIES).map(|query| 0.999 * nearest(query)).collect();
    let survey = sample.iter().map(|block| block.survey(isa, &queries, &bounds)).reduce(Survey::joined)?;
    let (cuts, _) = survey.cheapest(isa, strip_rows(isa) as f64).pop()?;
    (cuts.cycles < MOST_COST * bytes.cycles(isa)).then_some(cuts)
}

impl Encoder for LeveledEncoder {
    fn score(&self) -> Score {
        self.bytes.score()
    }

    fn words(&self) -> usize {
        self.bytes.words()
    }

    fn levels(&self) -> Option<&Levels> {
        Some(&self.levels)
    }

    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64 {
        self.bytes.pack((isa, space, points), self.levels(), blocks)
    }

    fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<QueryTerms> {
        self.bytes.encode_queries(isa, queries, words)
    }

    fn limit(&self, query: &QueryTerms, point_error: f64, bound: f64) -> i32 {
        self.bytes.limit(query, point_error, bound)
    }

    fn cycles(&self, _: Isa) -> f64 {
        self.cycles
    }
}
