//! The inverted file: each point, coded as its offset from a centroid, in the lists of one or two centroids.
//!
//! A point that lies outside what its list was calibrated on goes to the *overflow* list instead, which every query scans.
//! So a new kind of row is found from the moment that it is added.

use std::sync::Arc;

use nearkin_kernels::memory::zeroed;
use nearkin_kernels::order::PADDING;

use serde::{Deserialize, Serialize};

use super::coarse_quantizer::{CoarseQuantizer, Routing};
use super::codec::Codec;
use super::kmeans;
use super::list::List;
use super::preprocessing::{Preprocessing, Vector};
use crate::buckets::by_bucket;
use crate::exec::ranges;
use crate::metric::Space;
use crate::store::{Reader, Writer};
use crate::tuning::ivf::{
    LISTS_PER_ROOT, OVERFLOW_REACH, SAMPLE_FOR_A_LIST, SHIFT_SAMPLE, SHIFT_SHARE, WIDE_COLUMNS, code_bits,
};
use crate::{Exec, MatrixView, Result, ensure};

/// The number of a point that is gone.
pub(crate) const EMPTY: u32 = u32::MAX;
/// Points that one task codes.
const STEP: usize = 512;

#[derive(Clone)]
pub(super) struct InvertedFile {
    pub trained: Arc<Trained>,
    /// One for each centroid, and then the overflow list.
    pub lists: Arc<Vec<List>>,
    /// The records of all the lists.
    pub records: usize,
}

/// What stays the same until the points are clustered again.
pub(super) struct Trained {
    pub preprocessing: Preprocessing,
    pub quantizer: CoarseQuantizer,
    /// A few of the centroids, by which the queries of a batch are grouped.
    pub landmarks: CoarseQuantizer,
    pub codec: Codec,
    spills: bool,
    /// Each list's mean squared offset, padded as [`Routing::distances`] are.
    pub spreads: Vec<f32>,
    /// The largest squared offset, and the most records, that each list takes.
    reaches: Vec<f32>,
    capacities: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct Layout {
    preprocessing: Preprocessing,
    bits: usize,
    refines: bool,
    spills: bool,
}

/// Coded points on their way into lists. Each has room for two records.
struct Coded {
    lists: Vec<[u32; 2]>,
    records: Vec<u32>,
}

impl Trained {
    pub fn is_compact(&self) -> bool {
        !self.spills
    }

    pub fn overflow(&self) -> u32 {
        self.quantizer.len() as u32
    }

    /// Codes each point for its lists, or for the overflow list unless `fits` its nearest one at that squared offset.
    /// Points that may lie in a file come with a copy of their rows.
    fn encode(
        &self,
        space: &Space,
        (points, copy): (&[u32], Option<MatrixView>),
        fits: impl Fn(u32, f32) -> bool + Sync,
        exec: &Exec,
    ) -> Result<Coded> {
        let (isa, words, copies) = (exec.isa(), self.codec.record_words(), 1 + usize::from(self.spills));
        let mut coded = Coded { lists: zeroed(points.len()), records: zeroed(points.len() * copies * words) };
        let steps = ranges(points.len(), STEP)
            .zip(coded.lists.chunks_mut(STEP))
            .zip(coded.records.chunks_mut(STEP * copies * words));
        let scratch = || (vec![0.0; space.dimensions()], Vector::default(), Routing::default(), Vec::new());
        exec.for_each_with(steps, scratch, |(row, vector, routing, offset), ((step, lists), records)| {
            for ((position, lists), records) in step.clone().zip(lists).zip(records.chunks_mut(copies * words)) {
                let id = points[position];
                match copy {
                    Some(rows) => space.reduce(isa, rows.slice(position..position + 1), row),
                    None => space.read_point(id as usize, row),
                }
                let correction = self.preprocessing.point(isa, space, row, vector);
                let assignment = self.quantizer.assign(isa, &vector.values, routing);
                let squares = self.quantizer.distance(isa, &vector.values, assignment.nearest);
                *lists = match correction >= 0.0 && fits(assignment.nearest, squares) {
                    true => [assignment.nearest, assignment.spilled.filter(|_| self.spills).unwrap_or(EMPTY)],
                    false => [self.overflow(), EMPTY],
                };
                for (&list, record) in lists.iter().zip(records.chunks_mut(words)).filter(|(list, _)| **list != EMPTY) {
                    self.codec.encode(
                        isa,
                        (&vector.values, self.quantizer.centroid(list)),
                        (id, correction),
                        offset,
                        record,
                    );
                }
            }
            exec.advance(step.len());
            Ok(())
        })?;
        Ok(coded)
    }

    /// The records of `coded`, each with its list, in the order of the lists.
    fn by_list<'a>(&self, coded: &'a Coded) -> Vec<(u32, &'a [u32])> {
        let lists = coded.lists.iter().flat_map(|lists| &lists[..=usize::from(self.spills)]).copied();
        let records = lists.zip(coded.records.chunks(self.codec.record_words())).filter(|(list, _)| *list != EMPTY);
        by_bucket(records, self.quantizer.len() + 1, |(list, _)| list as usize)
    }
}

impl InvertedFile {
    /// Clusters `training`, which are in a random order, and puts `points` in the lists.
    pub fn new(
        space: &Space,
        training: &[u32],
        points: &[u32],
        (compact, seed): (bool, u64),
        exec: &Exec,
    ) -> Result<Self> {
        let preprocessing = Preprocessing::new(space, training, seed);
        let dimensions = preprocessing.dimensions();
        let codec = Codec::new(dimensions, code_bits(dimensions, compact), !compact && dimensions >= WIDE_COLUMNS)
            .expect("padded vectors");
        let count = ((LISTS_PER_ROOT * (points.len() as f64).sqrt()) as usize).min(training.len() / 24).max(1);
        let sample = &training[..training.len().min(count * SAMPLE_FOR_A_LIST)];
        let quantizer = kmeans::train(&preprocessed(&preprocessing, space, sample, exec)?, dimensions, count, exec)?;
        let (spreads, reaches, capacities) = Default::default();
        let mut trained = Trained {
            preprocessing,
            landmarks: quantizer.landmarks(exec.isa()),
            quantizer,
            codec,
            spills: !compact,
            spreads,
            reaches,
            capacities,
        };

        exec.begin("assigning", points.len());
        let coded = trained.encode(space, (points, None), |_, _| true, exec)?;
        let (records, mut members) = (trained.by_list(&coded), vec![&[][..]; count + 1]);
        records.chunk_by(|a, b| a.0 == b.0).for_each(|records| members[records[0].0 as usize] = records);
        let lengths: Vec<usize> = members.iter().map(|records| records.len()).collect();
        let lists = List::together(codec, &lengths, exec, |list, blocks| {
            members[list]
                .iter()
                .enumerate()
                .for_each(|(row, (_, record))| codec.put((blocks, lengths[list]), row, record));
        })?;

        let (mut totals, mut reaches) = (vec![(0.0, 0.0); count + 1], vec![0.0f32; count + 1]);
        for (&[list, _], record) in coded.lists.iter().zip(coded.records.chunks(coded.records.len() / points.len())) {
            let (squares, (total, members)) = (f32::from_bits(record[0]), &mut totals[list as usize]);
            (*total, *members) = (*total + f64::from(squares), *members + 1.0);
            reaches[list as usize] = reaches[list as usize].max(OVERFLOW_REACH * squares);
        }
        // Two imaginary typical members keep a tiny list from looking tight.
        let mut means: Vec<f64> =
            totals[..count].iter().map(|(total, members)| total / f64::max(*members, 1.0)).collect();
        let typical = crate::statistics::quantile(&mut means, 0.5).max(1e-20);
        let spread = |(total, members): &(f64, f64)| ((total + 2.0 * typical) / (members + 2.0)) as f32;
        trained.spreads = totals[..count].iter().map(spread).collect();
        trained.spreads.resize(count.next_multiple_of(PADDING), 1.0);
        trained.reaches = reaches[..count].to_vec();
        trained.capacities = lengths[..count].iter().map(|len| (3 * len + 2 * records.len() / count) as u32).collect();
        Ok(Self::of(Arc::new(trained), lists))
    }

    fn of(trained: Arc<Trained>, lists: Vec<List>) -> Self {
        Self { trained, records: lists.iter().map(List::len).sum(), lists: Arc::new(lists) }
    }

    /// How many points every query scans.
    pub fn overflowing(&self) -> usize {
        self.lists[self.trained.overflow() as usize].len()
    }

    /// How many records the lists hold beyond what they were built for.
    pub fn crowding(&self) -> usize {
        let excess = |(list, &capacity): (&List, &u32)| list.len().saturating_sub(capacity as usize);
        self.lists.iter().zip(&self.trained.capacities).map(excess).sum()
    }

    /// Whether these points lie to one side of their centroids, by more than chance would put them.
    pub fn are_shifted(&self, space: &Space, points: &[u32], exec: &Exec) -> Result<bool> {
        let Trained { preprocessing, quantizer, .. } = &*self.trained;
        let (sample, dimensions) = (crate::random::sample(points, SHIFT_SAMPLE.1, 0), preprocessing.dimensions());
        if sample.len() < SHIFT_SAMPLE.0 {
            return Ok(false);
        }
        let (mut total, mut squares, mut routing) = (vec![0.0; dimensions], 0.0, Routing::default());
        for vector in preprocessed(preprocessing, space, &sample, exec)?.chunks(dimensions) {
            let centroid = quantizer.centroid(quantizer.route(exec.isa(), vector, &mut routing));
            for ((total, value), centre) in total.iter_mut().zip(vector).zip(centroid) {
                (*total, squares) = (*total + value - centre, squares + (value - centre) * (value - centre));
            }
        }
        // The squared length of a sum of unrelated offsets is about the sum of their squared lengths.
        Ok(total.iter().map(|total| total * total).sum::<f32>() > squares * (3.0 + SHIFT_SHARE * sample.len() as f32))
    }

    /// A version that also holds `points`, all in the overflow list if they are known to be of a new kind.
    pub fn with(&self, space: &Space, points: &[u32], are_new_kind: bool, exec: &Exec) -> Result<Self> {
        let (trained, mut lists) = (&self.trained, self.lists.to_vec());
        let fits = |list: u32, squares| !are_new_kind && squares <= trained.reaches[list as usize];
        let coded = trained.encode(space, (points, None), fits, exec)?;
        for records in trained.by_list(&coded).chunk_by(|a, b| a.0 == b.0) {
            let list = &mut lists[records[0].0 as usize];
            *list = list.extended(trained.codec, records.iter().map(|(_, record)| *record));
        }
        Ok(Self::of(trained.clone(), lists))
    }

    /// A version without `points`, which ascend.
    pub fn without(&self, space: &Space, points: &[u32], exec: &Exec) -> Result<Self> {
        let (trained, codec) = (&self.trained, self.trained.codec);
        let keep = |point: u32| points.binary_search(&point).is_err().then_some(point);
        if points.len() >= self.lists.len() {
            return self.renumbered(keep, exec);
        }
        // A point is assigned to the same lists as when it came, so they need not be stored.
        let coded = trained.encode(space, (points, Some(space.select(points)?.view())), |_, _| true, &exec.silent())?;
        let mut holders: Vec<u32> = coded.lists.iter().flatten().copied().chain([trained.overflow()]).collect();
        holders.sort_unstable();
        holders.dedup();
        let mut lists = self.lists.to_vec();
        for list in holders.into_iter().filter(|&list| list != EMPTY) {
            let list = &mut lists[list as usize];
            let len = list.headers(codec).filter_map(|header| keep(header.id)).count();
            if len < list.len() {
                *list = List::alone(codec, len, |blocks| list.copy_renumbered(codec, keep, (blocks, len)));
            }
        }
        let file = Self::of(trained.clone(), lists);
        let (overflowed, copies) = (self.overflowing() - file.overflowing(), 1 + usize::from(trained.spills));
        let are_gone = self.records - file.records + (copies - 1) * overflowed == copies * points.len();
        if are_gone { Ok(file) } else { self.renumbered(keep, exec) }
    }

    /// A version in one allocation, with each point renumbered or left out.
    pub fn renumbered(&self, number: impl Fn(u32) -> Option<u32> + Sync, exec: &Exec) -> Result<Self> {
        let codec = self.trained.codec;
        let len = |list: &List| list.headers(codec).filter_map(|header| number(header.id)).count();
        let lengths: Vec<usize> = self.lists.iter().map(len).collect();
        let fill =
            |list: usize, blocks: &mut [u32]| self.lists[list].copy_renumbered(codec, &number, (blocks, lengths[list]));
        Ok(Self::of(self.trained.clone(), List::together(codec, &lengths, exec, fill)?))
    }

    pub fn bytes(&self) -> usize {
        List::bytes(&self.lists) + self.trained.quantizer.bytes()
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        let Trained { preprocessing, quantizer, codec, spills, spreads, reaches, capacities, .. } = &*self.trained;
        writer.entry(
            "index.ivf",
            &Layout {
                preprocessing: preprocessing.clone(),
                bits: codec.short.bits(),
                refines: codec.long.is_some(),
                spills: *spills,
            },
        );
        writer.array("index.ivf.centroids", quantizer.centroids());
        writer.array("index.ivf.spreads", &spreads[..quantizer.len()]);
        writer.array("index.ivf.reaches", &reaches[..]);
        writer.array("index.ivf.capacities", &capacities[..]);
        writer.array("index.ivf.lengths", self.lists.iter().map(|list| list.len() as u32).collect::<Vec<_>>());
        writer.joined_array("index.ivf.blocks", self.lists.iter().map(|list| list.words(*codec)));
    }

    pub fn read(reader: &Reader, space: &Space, exec: &Exec) -> Result<Self> {
        let Layout { preprocessing, bits, refines, spills } = reader.entry("index.ivf")?;
        preprocessing.validate(space)?;
        let (dimensions, centroids) = (preprocessing.dimensions(), reader.array::<f32>("index.ivf.centroids")?);
        let (mut spreads, reaches) = (reader.array::<f32>("index.ivf.spreads")?, reader.array("index.ivf.reaches")?);
        let (capacities, count) = (reader.array("index.ivf.capacities")?, spreads.len());
        let lengths: Vec<usize> =
            reader.array::<u32>("index.ivf.lengths")?.into_iter().map(|len| len as usize).collect();
        let storage = reader.shared::<u32>("index.ivf.blocks")?;
        let codec = Codec::new(dimensions, bits, refines).filter(|codec| {
            [reaches.len(), capacities.len(), lengths.len().wrapping_sub(1)] == [count; 3]
                && count > 0
                && centroids.len() == count * dimensions
                && centroids.iter().all(|value| value.abs() < 1e6)
                && lengths.iter().map(|&len| codec.words_for(len)).sum::<usize>() == storage.len()
        });
        let Some(codec) = codec else {
            return Err(crate::Error::Invalid("the lists do not match their centroids".into()));
        };
        let lists = List::in_storage(codec, &lengths, storage);
        let is_known = |list: &List| list.headers(codec).all(|header| (header.id as usize) < space.len());
        ensure!(lists.iter().all(is_known), "a list holds an unknown point");
        spreads.resize(count.next_multiple_of(PADDING), 1.0);
        let quantizer = CoarseQuantizer::new(exec.isa(), centroids, dimensions);
        Ok(Self::of(
            Arc::new(Trained {
                preprocessing,
                landmarks: quantizer.landmarks(exec.isa()),
                quantizer,
                codec,
                spills,
                spreads,
                reaches,
                capacities,
            }),
            lists,
        ))
    }
}

/// The preprocessed `points`, row after row.
fn preprocessed(preprocessing: &Preprocessing, space: &Space, points: &[u32], exec: &Exec) -> Result<Vec<f32>> {
    let dimensions = preprocessing.dimensions();
    let mut vectors = zeroed(points.len() * dimensions);
    exec.for_each(ranges(points.len(), STEP).zip(vectors.chunks_mut(STEP * dimensions)), |(step, vectors)| {
        let (mut rows, mut vector) = (space.gather(&points[step]), Vector::default());
        for (row, into) in rows.chunks_mut(space.dimensions()).zip(vectors.chunks_mut(dimensions)) {
            preprocessing.point(exec.isa(), space, row, &mut vector);
            into.copy_from_slice(&vector.values);
        }
        Ok(())
    })?;
    Ok(vectors)
}
