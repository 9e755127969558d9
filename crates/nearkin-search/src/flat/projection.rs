//! Fewer bytes a point: its leading principal components, and the length of the rest.
//!
//! Projecting brings no two rows further apart, and neither does replacing the rest by its length. So the bound for
//! bytes holds for these shorter rows too, once the f32 rounding of the projection is added to its margin.

use nearkin_kernels::exact::sum;
use nearkin_kernels::tile::{BLOCK_ROWS, Score, block_words, put_row};
use nearkin_kernels::{Isa, vectorized};
use nearkin_linalg::{Operand, multiply_f32, multiply_f64, symmetric_eigen};

use super::bytes::{ByteEncoder, ByteNorm};
use super::centering::Centering;
use super::encoder::{Encoder, QueryTerms};
use super::scalar_quantizer::ScalarQuantizer;
use crate::cost::tile_cycles;
use crate::exec::ranges;
use crate::metric::Space;
use crate::tuning::flat::{QUANTIZER_SAMPLE, UNCLIPPED_SHARE};
use crate::tuning::projection::{MOST_COMPONENTS, QUANTIZATION_MARGIN, ROWS_AT_A_TIME, SAMPLE, softening};
use crate::{Exec, Result};

/// The principal components of a sample of the points.
pub(crate) struct Components {
    centering: Centering,
    /// The sample, centred and scaled.
    sample: Vec<f32>,
    /// The unit components, one a row, most variance first.
    basis: Vec<f64>,
    variances: Vec<f64>,
}

impl Components {
    pub fn find(space: &Space, order: &[u32], exec: &Exec) -> Result<Option<Self>> {
        let (columns, points) = (space.dimensions(), &order[..order.len().min(SAMPLE)]);
        let mut centering = Centering::of(space, order);
        let mut mean = vec![0.0; columns];
        space.for_each_point(points, |row| {
            for ((mean, value), centre) in mean.iter_mut().zip(row).zip(&centering.centre) {
                *mean += (value - centre).clamp(-centering.radius, centering.radius) / points.len() as f64;
            }
        });
        centering.centre.iter_mut().zip(mean).for_each(|(centre, mean)| *centre += mean);
        let sample = centred_points(exec.isa(), &centering, space, points);
        // Fixed halves, so that the sums do not depend on the number of threads.
        let scatters = exec.map(sample.chunks(SAMPLE / 2 * columns), |half| {
            let clipped: Vec<f32> = half.iter().map(|value| value.clamp(-2.0, 2.0)).collect();
            let (rows, mut scatter) = (Operand::new(&clipped, columns), vec![0.0; columns * columns]);
            multiply_f32(rows.transposed(), rows, &mut scatter);
            Ok(scatter)
        })?;
        let covariance =
            |cell| scatters.iter().map(|scatter| f64::from(scatter[cell])).sum::<f64>() / points.len() as f64;
        let eigen = symmetric_eigen(&(0..columns * columns).map(covariance).collect::<Vec<_>>(), columns);
        Ok(eigen.map(|eigen| Self { centering, sample, basis: eigen.vectors, variances: eigen.values }))
    }

    /// The number of components that makes a scan cheapest, and its cycles for each point.
    ///
    /// The `queries` and their `bounds` are reduced. A candidate costs `candidate_cycles`.
    pub fn best_count(&self, isa: Isa, queries: &[f64], bounds: &[f64], candidate_cycles: f64) -> Option<(usize, f64)> {
        let columns = self.centering.centre.len();
        let most = (columns * 3 / 4).min(MOST_COMPONENTS);
        let counts: Vec<usize> = std::iter::successors(Some(7), |count| Some(count + 4 * (1 + count / 28)))
            .take_while(|&count| count <= most)
            .collect();
        let basis: Vec<f32> = self.basis[..most * columns].iter().map(|&weight| weight as f32).collect();
        let queries = centred(isa, &self.centering, queries);
        let [(queries, query_rests), (sample, sample_rests)] = [&queries, &self.sample].map(|rows| {
            let projected = project(rows, &basis, columns);
            let rests = rows.chunks(columns).zip(projected.chunks(most)).flat_map(|(row, projected)| {
                counts.iter().scan((squares(row), 0), |(rest, done), &count| {
                    (*rest, *done) = (*rest - squares(&projected[*done..count]), count);
                    Some(rest.max(0.0).sqrt())
                })
            });
            let rests: Vec<f64> = rests.collect();
            (projected, rests)
        });
        let mut passed = vec![0usize; counts.len()];
        for ((query, query_rests), bound) in
            queries.chunks(most).zip(query_rests.chunks(counts.len().max(1))).zip(bounds)
        {
            let bound = (bound / self.centering.radius + QUANTIZATION_MARGIN * self.spread(0)).powi(2);
            vectorized!(isa, {
                for (row, rests) in sample.chunks(most).zip(sample_rests.chunks(counts.len())) {
                    let (mut total, mut done) = (0.0, 0);
                    for (stage, &count) in counts.iter().enumerate() {
                        total += sum(&query[done..count], &row[done..count], |a, b| (a - b) * (a - b));
                        if total + (query_rests[stage] - rests[stage]).powi(2) > bound {
                            break;
                        }
                        (passed[stage], done) = (passed[stage] + 1, count);
                    }
                }
            });
        }
        let pairs = (bounds.len() * sample.len() / most) as f64;
        let cycles = |count: usize, passed: usize| {
            tile_cycles(isa, Score::ByteProducts, (count + 1) / 4) + passed as f64 / pairs * candidate_cycles
        };
        counts
            .iter()
            .zip(passed)
            .map(|(&count, passed)| (count, cycles(count, passed)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The encoder that keeps `count` components.
    pub fn encoder(self, count: usize) -> Box<dyn Encoder> {
        let columns = self.centering.centre.len();
        // The Hartley transform is a rotation that evens out the variances, so that one step size suits every coordinate.
        let hartley = |cell: usize| {
            let (sine, cosine) =
                (std::f64::consts::TAU * (cell / count * (cell % count)) as f64 / count as f64).sin_cos();
            (sine + cosine) / (count as f64).sqrt()
        };
        let (rotation, mut basis) = ((0..count * count).map(hartley).collect::<Vec<_>>(), vec![0.0; count * columns]);
        multiply_f64(Operand::new(&rotation, count), Operand::new(&self.basis[..count * columns], columns), &mut basis);
        let projection = Projection {
            basis: basis.into_iter().map(|weight| weight as f32).collect(),
            softening: softening(self.spread(count), self.spread(0)),
            rounding: (columns + 8) as f64 * f64::from(f32::EPSILON) / 2.0 * ((count as f64).sqrt() + 1.0),
            centering: self.centering,
        };
        let sample = projection.apply(&self.sample[..self.sample.len().min(QUANTIZER_SAMPLE * columns)]);
        let quantizer = ScalarQuantizer::around(Centering::around(&sample, count + 1, UNCLIPPED_SHARE));
        Box::new(ProjectedEncoder { bytes: ByteEncoder { norm: ByteNorm::Euclidean, quantizer }, projection })
    }

    /// The typical length of what is left after `count` components.
    fn spread(&self, count: usize) -> f64 {
        self.variances[count..].iter().sum::<f64>().max(0.0).sqrt()
    }
}

struct Projection {
    centering: Centering,
    basis: Vec<f32>,
    /// The last coordinate is √(rest² + softening²), since a bare root would magnify rounding near zero.
    softening: f64,
    /// The projection of a row errs by at most this share of the row's length.
    rounding: f64,
}

impl Projection {
    fn outputs(&self) -> usize {
        self.basis.len() / self.centering.centre.len() + 1
    }

    #[inline(always)]
    fn apply(&self, centred: &[f32]) -> Vec<f64> {
        let columns = self.centering.centre.len();
        let projected = project(centred, &self.basis, columns);
        let mut coordinates = Vec::with_capacity(centred.len() / columns * self.outputs());
        for (row, projected) in centred.chunks(columns).zip(projected.chunks(self.outputs() - 1)) {
            coordinates.extend(projected.iter().map(|&value| f64::from(value)));
            coordinates.push(((squares(row) - squares(projected)).max(0.0) + self.softening.powi(2)).sqrt());
        }
        coordinates
    }

    /// How far rounding can move the coordinates of a row of this length.
    fn error(&self, length: f64) -> f64 {
        self.rounding * length * (1.0 + 1.1 * length / self.softening)
    }
}

struct ProjectedEncoder {
    projection: Projection,
    bytes: ByteEncoder,
}

impl Encoder for ProjectedEncoder {
    fn score(&self) -> Score {
        self.bytes.score()
    }

    fn words(&self) -> usize {
        self.bytes.words()
    }

    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64 {
        let (mut words, mut furthest) = (vec![0; self.words()], 0.0f64);
        for span in ranges(points.len(), ROWS_AT_A_TIME) {
            let centred = centred_points(isa, &self.projection.centering, space, &points[span.clone()]);
            vectorized!(isa, {
                for (position, row) in span.zip(self.projection.apply(&centred).chunks_mut(self.projection.outputs())) {
                    let (bias, error) = self.bytes.encode_point(row, &mut words);
                    let stride = block_words(words.len());
                    put_row(&mut blocks[position / BLOCK_ROWS * stride..][..stride], position, bias, &words);
                    furthest = furthest.max(error);
                }
            });
        }
        furthest
    }

    fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<QueryTerms> {
        let centred = centred(isa, &self.projection.centering, queries);
        let mut all_terms = self.bytes.encode_queries(isa, &vectorized!(isa, self.projection.apply(&centred)), words);
        for (terms, row) in all_terms.iter_mut().zip(centred.chunks(self.projection.centering.centre.len())) {
            terms.length = squares(row).sqrt();
        }
        all_terms
    }

    fn limit(&self, query: &QueryTerms, point_error: f64, bound: f64) -> i32 {
        let bound = bound / self.projection.centering.radius;
        // A point within the bound is no longer than the query plus the bound.
        let rounding = self.projection.error(query.length) + self.projection.error(query.length + bound);
        self.bytes.limit(query, point_error, bound + rounding)
    }
}

fn centred(isa: Isa, centering: &Centering, rows: &[f64]) -> Vec<f32> {
    let (columns, mut centred) = (centering.centre.len(), vec![0.0; rows.len()]);
    vectorized!(isa, {
        for (row, into) in rows.chunks(columns).zip(centred.chunks_mut(columns)) {
            centering.to_f32(row, into);
        }
    });
    centred
}

fn centred_points(isa: Isa, centering: &Centering, space: &Space, points: &[u32]) -> Vec<f32> {
    let columns = centering.centre.len();
    let (mut row, mut centred) = (vec![0.0; columns], vec![0.0; points.len() * columns]);
    vectorized!(isa, {
        for (position, into) in centred.chunks_mut(columns).enumerate() {
            space.prefetch_ahead(&points[position..]);
            space.read_point(points[position] as usize, &mut row);
            centering.to_f32(&row, into);
        }
    });
    centred
}

fn project(rows: &[f32], basis: &[f32], columns: usize) -> Vec<f32> {
    let mut projected = vec![0.0; rows.len() / columns * (basis.len() / columns)];
    multiply_f32(Operand::new(rows, columns), Operand::new(basis, columns).transposed(), &mut projected);
    projected
}

#[inline(always)]
fn squares(row: &[f32]) -> f64 {
    sum(row, row, |a, _| a * a)
}
