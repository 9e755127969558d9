//! The inverted file: each point, coded as its offset from a centroid, in the lists of one or two centroids.
//!
//! A point that lies outside what its list was calibrated on goes to the *overflow* list instead, which every query scans.
//! So a new kind of row is found from the moment that it is added.

use std::sync::Arc;

use nearkin_kernels::memory::zeroed;
use nearkin_kernels::order::PADDING;
use nearkin_kernels::rabitq::{Format, Header, LongFormat};
use serde::{Deserialize, Serialize};

use super::coarse_quantizer::CoarseQuantizer;
use super::kmeans;
use super::list::List;
use super::long_codes::LongCodes;
use super::preprocessing::{Preprocessing, Vector};
use crate::buckets::by_bucket;
use crate::exec::ranges;
use crate::graph::{EMPTY, Graph};
use crate::metric::Space;
use crate::store::{Reader, Writer};
use crate::tuning::ivf::{LISTS_PER_ROOT, OVERFLOW_REACH, SAMPLE_FOR_A_LIST, SHIFT_SAMPLE, SHIFT_SHARE, code_bits};
use crate::{Exec, MatrixView, Result, ensure};

/// Points that one task codes.
const STEP: usize = 512;

#[derive(Clone)]
pub(super) struct InvertedFile {
    pub trained: Arc<Trained>,
    /// One for each centroid, and then the overflow list.
    pub lists: Arc<Vec<List>>,
    /// The records of all the lists.
    pub records: usize,
    /// None if the file is compact, or the short codes are as long.
    pub long_codes: Option<LongCodes>,
    /// Empty where the lists are short, or there are no long codes.
    pub graph: Graph,
}

/// What stays the same until the points are clustered again.
pub(super) struct Trained {
    pub preprocessing: Preprocessing,
    pub quantizer: CoarseQuantizer,
    /// A few of the centroids, by which the queries of a batch are grouped.
    pub landmarks: CoarseQuantizer,
    pub format: Format,
    /// A compact file has each point in one list.
    pub is_compact: bool,
    /// Each list's mean squared offset, padded as the distances to the centroids are.
    pub spreads: Vec<f32>,
    /// The largest squared offset, and the most records, that each list takes.
    reaches: Vec<f32>,
    capacities: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct Layout {
    preprocessing: Preprocessing,
    bits: usize,
    compact: bool,
}

/// Coded points on their way into lists. Each has room for all its records.
pub(super) struct Coded {
    lists: Vec<[u32; 2]>,
    /// The squared offset of each from its nearest centroid.
    squares: Vec<f32>,
    records: Vec<u32>,
}

impl Trained {
    /// The records of a point.
    fn copies(&self) -> usize {
        if self.is_compact { 1 } else { 2 }
    }

    fn long_format(&self) -> Option<LongFormat> {
        LongFormat::new(self.format.dimensions()).filter(|_| !self.is_compact && self.format.bits() < 4)
    }

    /// The words of a point's short records, and of those with its long one.
    fn words(&self) -> (usize, usize) {
        let short = self.copies() * self.format.record_words();
        (short, short + self.long_format().map_or(0, LongFormat::record_words))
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
        let (isa, (short_words, words)) = (exec.isa(), self.words());
        let mut coded =
            Coded { lists: zeroed(points.len()), squares: zeroed(points.len()), records: zeroed(points.len() * words) };
        let steps = ranges(points.len(), STEP)
            .zip(coded.lists.chunks_mut(STEP).zip(coded.squares.chunks_mut(STEP)))
            .zip(coded.records.chunks_mut(STEP * words));
        let scratch = || (vec![0.0; space.dimensions()], Vector::default(), Default::default(), Vec::new());
        exec.for_each_with(steps, scratch, |(row, vector, routing, offset), ((step, (lists, squares)), records)| {
            for ((position, (lists, squares)), records) in
                step.clone().zip(lists.iter_mut().zip(squares)).zip(records.chunks_mut(words))
            {
                let id = points[position];
                match copy {
                    Some(rows) => space.reduce(isa, rows.slice(position..position + 1), row),
                    None => space.read_point(id as usize, row),
                }
                let correction = self.preprocessing.point(isa, space, row, vector);
                let assignment = self.quantizer.assign(isa, &vector.values, routing);
                *squares = self.quantizer.distance(isa, &vector.values, assignment.nearest);
                *lists = match correction >= 0.0 && fits(assignment.nearest, *squares) {
                    true => [assignment.nearest, assignment.spilled.filter(|_| !self.is_compact).unwrap_or(EMPTY)],
                    false => [self.overflow(), EMPTY],
                };
                let ((short, long), ends) =
                    (records.split_at_mut(short_words), |list| (&vector.values[..], self.quantizer.centroid(list)));
                let finish = |header: Header, id, record: &mut [u32]| {
                    Header { bias: header.bias + correction, id, ..header }.write(record)
                };
                for (&list, record) in lists.iter().zip(short.chunks_mut(self.format.record_words())) {
                    if list != EMPTY {
                        finish(self.format.encode(isa, ends(list), offset, record), id, record);
                    }
                }
                if let Some(format) = self.long_format() {
                    finish(format.encode(isa, ends(lists[0]), offset, long), lists[0], long);
                }
            }
            exec.advance(step.len());
            Ok(())
        })?;
        Ok(coded)
    }

    /// The records of `coded`, each with its list, in the order of the lists.
    fn by_list<'a>(&self, coded: &'a Coded) -> Vec<(u32, &'a [u32])> {
        let of_point = |(lists, records): (&'a [u32; 2], &'a [u32])| {
            lists.iter().copied().zip(records.chunks(self.format.record_words()))
        };
        let records = coded
            .lists
            .iter()
            .zip(coded.records.chunks(self.words().1))
            .flat_map(of_point)
            .filter(|(list, _)| *list != EMPTY);
        by_bucket(records, self.quantizer.len() + 1, |(list, _)| list as usize)
    }

    /// Appends the long codes of the `coded` points, up to the end of the space.
    fn extend(&self, codes: &mut Option<LongCodes>, space: &Space, (points, coded): (&[u32], &Coded)) -> Result<()> {
        let (short, words) = self.words();
        let records = || points.iter().copied().zip(coded.records.chunks(words).map(|records| &records[short..]));
        codes.iter_mut().try_for_each(|codes| codes.extend(space.len(), records()))
    }
}

impl InvertedFile {
    /// Clusters `training`, which are in a random order, and puts `points` in the lists. They are yet to be linked.
    pub fn new(
        space: &Space,
        training: &[u32],
        points: &[u32],
        (compact, seed): (bool, u64),
        exec: &Exec,
    ) -> Result<Self> {
        let preprocessing = Preprocessing::new(space, training, seed);
        let dimensions = preprocessing.dimensions();
        let format = Format::new(dimensions, code_bits(dimensions, compact)).expect("padded vectors");
        let count = ((LISTS_PER_ROOT * (points.len() as f64).sqrt()) as usize).min(training.len() / 24).max(1);
        let sample = &training[..training.len().min(count * SAMPLE_FOR_A_LIST)];
        let quantizer = kmeans::train(&preprocessed(&preprocessing, space, sample, exec)?, dimensions, count, exec)?;
        let (spreads, reaches, capacities) = Default::default();
        let mut trained = Trained {
            preprocessing,
            landmarks: quantizer.landmarks(exec.isa()),
            quantizer,
            format,
            is_compact: compact,
            spreads,
            reaches,
            capacities,
        };

        exec.begin("assigning", points.len());
        let coded = trained.encode(space, (points, None), |_, _| true, exec)?;
        let (records, mut members) = (trained.by_list(&coded), vec![&[][..]; count + 1]);
        records.chunk_by(|a, b| a.0 == b.0).for_each(|records| members[records[0].0 as usize] = records);
        let lengths: Vec<usize> = members.iter().map(|records| records.len()).collect();
        let lists = List::together(format, &lengths, exec, |list, blocks| {
            members[list].iter().enumerate().for_each(|(row, (_, record))| format.put(blocks, row, record));
        })?;

        let (mut totals, mut reaches) = (vec![(0.0, 0.0); count + 1], vec![0.0f32; count + 1]);
        for (&[list, _], &squares) in coded.lists.iter().zip(&coded.squares) {
            let (total, members) = &mut totals[list as usize];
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
        let mut long_codes = trained.long_format().map(LongCodes::new);
        trained.extend(&mut long_codes, space, (points, &coded))?;
        Ok(Self::of(Arc::new(trained), lists, long_codes, Graph::default()))
    }

    fn of(trained: Arc<Trained>, lists: Vec<List>, long_codes: Option<LongCodes>, graph: Graph) -> Self {
        Self { trained, records: lists.iter().map(List::len).sum(), lists: Arc::new(lists), long_codes, graph }
    }

    fn with_lists(&self, lists: Vec<List>) -> Self {
        Self::of(self.trained.clone(), lists, self.long_codes.clone(), self.graph.clone())
    }

    #[inline]
    pub fn blocks(&self, list: u32) -> &[u32] {
        self.lists[list as usize].blocks(self.trained.format)
    }

    /// The bytes of an average list.
    pub fn list_bytes(&self) -> usize {
        4 * self.trained.format.record_words() * self.records / self.lists.len()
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
        let (mut total, mut squares, mut routing) = (vec![0.0; dimensions], 0.0, Default::default());
        for vector in preprocessed(preprocessing, space, &sample, exec)?.chunks(dimensions) {
            let centroid = quantizer.centroid(quantizer.nearest(exec.isa(), vector, &mut routing));
            for ((total, value), centre) in total.iter_mut().zip(vector).zip(centroid) {
                (*total, squares) = (*total + value - centre, squares + (value - centre) * (value - centre));
            }
        }
        // The squared length of a sum of unrelated offsets is about the sum of their squared lengths.
        Ok(total.iter().map(|total| total * total).sum::<f32>() > squares * (3.0 + SHIFT_SHARE * sample.len() as f32))
    }

    /// Codes new `points`, all for the overflow list if they are known to be of a new kind. Also says how many go there.
    pub fn encode(&self, space: &Space, points: &[u32], are_new_kind: bool, exec: &Exec) -> Result<(Coded, usize)> {
        let fits = |list: u32, squares| !are_new_kind && squares <= self.trained.reaches[list as usize];
        let coded = self.trained.encode(space, (points, None), fits, exec)?;
        let overflowing = coded.lists.iter().filter(|lists| lists[0] == self.trained.overflow()).count();
        Ok((coded, overflowing))
    }

    /// A version that also holds the last `points` of the space. They are yet to be linked.
    pub fn with(&self, space: &Space, points: &[u32], coded: &Coded) -> Result<Self> {
        let (trained, mut lists) = (&self.trained, self.lists.to_vec());
        for records in trained.by_list(coded).chunk_by(|a, b| a.0 == b.0) {
            let list = &mut lists[records[0].0 as usize];
            *list = list.extended(trained.format, records.iter().map(|(_, record)| *record));
        }
        let mut file = self.with_lists(lists);
        trained.extend(&mut file.long_codes, space, (points, coded))?;
        Ok(file)
    }

    /// A version whose lists lack `points`, which ascend. Edges still lead to them.
    pub fn without(&self, space: &Space, points: &[u32], exec: &Exec) -> Result<Self> {
        let (trained, format) = (&self.trained, self.trained.format);
        let keep = |point: u32| points.binary_search(&point).is_err().then_some(point);
        if points.len() >= self.lists.len() {
            return self.repacked(keep, exec);
        }
        // A point is assigned to the same lists as when it came, so they need not be stored.
        let coded = trained.encode(space, (points, Some(space.select(points)?.view())), |_, _| true, &exec.silent())?;
        let mut holders: Vec<u32> = coded.lists.iter().flatten().copied().chain([trained.overflow()]).collect();
        holders.sort_unstable();
        holders.dedup();
        let mut lists = self.lists.to_vec();
        for list in holders.into_iter().filter(|&list| list != EMPTY) {
            let list = &mut lists[list as usize];
            let len = list.headers(format).filter_map(|header| keep(header.id)).count();
            if len < list.len() {
                *list = List::alone(format, len, |blocks| list.copy_renumbered(format, keep, blocks));
            }
        }
        let file = self.with_lists(lists);
        let (overflowed, copies) = (self.overflowing() - file.overflowing(), trained.copies());
        let are_gone = self.records - file.records + (copies - 1) * overflowed == copies * points.len();
        if are_gone { Ok(file) } else { self.repacked(keep, exec) }
    }

    /// A version of `count` points, with each renumbered or left out.
    pub fn renumbered(&self, count: usize, number: impl Fn(u32) -> Option<u32> + Sync, exec: &Exec) -> Result<Self> {
        let long_codes = self.long_codes.as_ref().map(|codes| codes.renumbered(count, &number)).transpose()?;
        Ok(Self { long_codes, graph: self.graph.renumbered(count, &number)?, ..self.repacked(&number, exec)? })
    }

    /// A version whose lists lie in one allocation, with each point in them renumbered or left out.
    pub fn repacked(&self, number: impl Fn(u32) -> Option<u32> + Sync, exec: &Exec) -> Result<Self> {
        let format = self.trained.format;
        let len = |list: &List| list.headers(format).filter_map(|header| number(header.id)).count();
        let lengths: Vec<usize> = self.lists.iter().map(len).collect();
        let fill = |list: usize, blocks: &mut [u32]| self.lists[list].copy_renumbered(format, &number, blocks);
        Ok(self.with_lists(List::together(format, &lengths, exec, fill)?))
    }

    pub fn bytes(&self) -> usize {
        List::bytes(&self.lists)
            + self.trained.quantizer.bytes()
            + self.long_codes.as_ref().map_or(0, LongCodes::bytes)
            + self.graph.bytes()
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        let Trained { preprocessing, quantizer, format, is_compact, spreads, reaches, capacities, .. } = &*self.trained;
        writer.entry(
            "index.ivf",
            &Layout { preprocessing: preprocessing.clone(), bits: format.bits(), compact: *is_compact },
        );
        writer.array("index.ivf.centroids", quantizer.centroids());
        writer.array("index.ivf.spreads", &spreads[..quantizer.len()]);
        writer.array("index.ivf.reaches", &reaches[..]);
        writer.array("index.ivf.capacities", &capacities[..]);
        writer.array("index.ivf.lengths", self.lists.iter().map(|list| list.len() as u32).collect::<Vec<_>>());
        writer.joined_array("index.ivf.blocks", self.lists.iter().map(|list| list.blocks(*format)));
        self.long_codes.iter().for_each(|codes| codes.write(writer));
        if self.graph.len() > 0 {
            self.graph.write(writer);
        }
    }

    pub fn read(reader: &Reader, space: &Space, exec: &Exec) -> Result<Self> {
        let Layout { preprocessing, bits, compact } = reader.entry("index.ivf")?;
        preprocessing.validate(space)?;
        let (dimensions, centroids) = (preprocessing.dimensions(), reader.array::<f32>("index.ivf.centroids")?);
        let (mut spreads, reaches) = (reader.array::<f32>("index.ivf.spreads")?, reader.array("index.ivf.reaches")?);
        let (capacities, count) = (reader.array("index.ivf.capacities")?, spreads.len());
        let lengths: Vec<usize> =
            reader.array::<u32>("index.ivf.lengths")?.into_iter().map(|len| len as usize).collect();
        let storage = reader.shared::<u32>("index.ivf.blocks")?;
        let format = Format::new(dimensions, bits).filter(|format| {
            [reaches.len(), capacities.len(), lengths.len().wrapping_sub(1)] == [count; 3]
                && count > 0
                && centroids.len() == count * dimensions
                && centroids.iter().all(|value| value.abs() < 1e6)
                && lengths.iter().map(|&len| format.words_for(len)).sum::<usize>() == storage.len()
        });
        let Some(format) = format else {
            return Err(crate::Error::Invalid("the lists do not match their centroids".into()));
        };
        let lists = List::in_storage(format, &lengths, storage);
        let is_known = |list: &List| list.headers(format).all(|header| (header.id as usize) < space.len());
        ensure!(lists.iter().all(is_known), "a list holds an unknown point");
        spreads.resize(count.next_multiple_of(PADDING), 1.0);
        let quantizer = CoarseQuantizer::new(exec.isa(), centroids, dimensions);
        let landmarks = quantizer.landmarks(exec.isa());
        let trained =
            Trained { preprocessing, landmarks, quantizer, format, is_compact: compact, spreads, reaches, capacities };
        let read = |format| LongCodes::read(reader, format, (space.len(), lists.len()));
        let long_codes = trained.long_format().map(read).transpose()?;
        let graph = if long_codes.is_some() { Graph::read(reader, space.len())? } else { Graph::default() };
        Ok(Self::of(Arc::new(trained), lists, long_codes, graph))
    }
}

/// The preprocessed `points`, row after row.
pub(super) fn preprocessed(
    preprocessing: &Preprocessing,
    space: &Space,
    points: &[u32],
    exec: &Exec,
) -> Result<Vec<f32>> {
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
