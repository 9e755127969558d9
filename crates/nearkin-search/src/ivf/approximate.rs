//! Keeping an index's recall: what is built, and when it is measured or built again.

use std::collections::BTreeMap;
use std::sync::Arc;

use nearkin_kernels::exact::Form;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::calibration::calibrate;
use super::calibration_queries::Ingredients;
use super::inverted_file::InvertedFile;
use super::linking::link;
use super::search::IvfSearch;
use super::stop_rule::{Judge, StopRule, THRESHOLDS};
use crate::collect::Mask;
use crate::graph::{EMPTY, Graph};
use crate::metric::Space;
use crate::request::{Engine, Request};
use crate::store::{Reader, Writer};
use crate::tuning::graph::LIST_BYTES;
use crate::tuning::ivf::{
    CHANCE_OVERFLOWS, CHANGES_ONE_IN, FEWEST_POINTS, FEWEST_SAMPLES, HELD_OUT, MISFITS_ONE_IN, MOST_COLUMNS,
    MOST_SAMPLES, NEW_KIND_ONE_IN, QUERIES_OF_A_KIND, margin,
};
use crate::{Exec, Matrix, MatrixView, Result, ensure, random};

/// What a user asks of approximate search.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approximation {
    /// The share of the true nearest rows to find, on average over queries: above 0, and at most 1.
    pub recall: f64,
    /// Keep about one bit a value in memory, and read the rows themselves from a file.
    pub compact: bool,
    /// The same seed builds the same index.
    pub seed: u64,
}

impl Approximation {
    /// Asks for this recall.
    pub fn new(recall: f64) -> Self {
        Self { recall, compact: false, seed: 0 }
    }

    pub(crate) fn check_recall(recall: f64) -> Result<()> {
        ensure!(
            recall > 0.0 && recall <= 1.0,
            "recall is {recall}, but it must be above 0 and at most 1, such as 0.95"
        );
        Ok(())
    }
}

/// What an index has measured about its own recall.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecallInfo {
    /// What was asked for.
    pub requested: f64,
    /// `partitions`, or `exact` where that is as fast or nothing else reaches the recall.
    pub engine: &'static str,
    /// Whether the rows are kept in a file.
    pub compact: bool,
    /// Whether `measured` is for the user's sample queries, and not for the worst of the made-up kinds.
    pub on_sample_queries: bool,
    /// The recall at each measured k. A k beyond these is searched exactly.
    pub measured: BTreeMap<usize, f64>,
}

#[derive(Clone)]
pub(crate) struct Approximate {
    state: State,
    /// The user's sample queries, kept to measure again after changes.
    samples: Option<Arc<Matrix>>,
    engine: Option<(InvertedFile, Arc<[StopRule]>)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct State {
    options: Approximation,
    /// How many points there were when the centroids were found, and how many of those were in the overflow list.
    trained_on: usize,
    #[serde(default)]
    overflowing: usize,
    added_since_training: usize,
    changed_since_calibration: usize,
    /// How many of the last points the user's samples, or else the centroids, know nothing of.
    #[serde(default)]
    recent: usize,
}

/// The points of an index, and the engine that is to be used however little it gains.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub request: Request<'a>,
    pub forced: Option<Engine>,
}

impl Subject<'_> {
    fn is_forced(self) -> bool {
        matches!(self.forced, Some(Engine::Partitions | Engine::Graph))
    }
}

impl Approximate {
    pub fn new(options: Approximation, subject: Subject, exec: &Exec) -> Result<Self> {
        let space = subject.request.space;
        Approximation::check_recall(options.recall)?;
        ensure!(
            matches!(space.form(), Some(Form::Euclidean | Form::NegativeDot)),
            "approximate search is for euclidean, cosine, dot and the metrics that reduce to them; \
             leave out the recall to search by {} exactly",
            space.metric().name()
        );
        let state = State {
            options,
            trained_on: 0,
            overflowing: 0,
            added_since_training: 0,
            changed_since_calibration: 0,
            recent: 0,
        };
        let mut approximate = Self { state, samples: None, engine: None };
        approximate.measure(None, subject, exec)?;
        Ok(approximate)
    }

    pub fn has_partitions(&self) -> bool {
        self.engine.is_some()
    }

    pub fn options(&self) -> Approximation {
        self.state.options
    }

    /// Measures the recall on a user's queries too, now and after later changes.
    pub fn calibrate(&mut self, queries: MatrixView, subject: Subject, exec: &Exec) -> Result<()> {
        let count = queries.rows();
        ensure!(count >= FEWEST_SAMPLES, "calibration needs at least {FEWEST_SAMPLES} queries, but there are {count}");
        let used = random::positions(count, MOST_SAMPLES, self.state.options.seed);
        self.samples = Some(Arc::new(queries.select(used.into_iter().map(|query| query as usize))));
        self.state.recent = 0;
        self.recalibrate(subject, exec)
    }

    /// Takes in the last `count` points of the space.
    pub fn add(&mut self, Request { space, allowed: live, .. }: Request, count: usize, exec: &Exec) -> Result<()> {
        self.state.added_since_training += count;
        self.state.changed_since_calibration += count;
        self.state.recent += count;
        if let Some((file, _)) = &mut self.engine {
            let points: Vec<u32> = ((space.len() - count) as u32..space.len() as u32).collect();
            let (quiet, state) = (exec.silent(), &self.state);
            let (mut coded, overflowing) = file.encode(space, &points, false, &quiet)?;
            // Where many overflow, in this call or since training, the rest are of their kind, and fit a list only by luck.
            let are_many = |before: usize, added: usize| {
                NEW_KIND_ONE_IN * (file.overflowing() + overflowing).saturating_sub(before + CHANCE_OVERFLOWS) > added
            };
            let is_new_kind = are_many(file.overflowing(), count)
                || are_many(state.overflowing, state.added_since_training)
                || file.are_shifted(space, &points, &quiet)?;
            if is_new_kind {
                coded = file.encode(space, &points, true, &quiet)?.0;
            }
            *file = file.with(space, &points, &coded)?;
            if file.graph.len() > 0 {
                link(file, space, live, &quiet)?;
            }
        }
        Ok(())
    }

    /// Takes out `points`, which are still in the space.
    pub fn remove(&mut self, space: &Space, points: &[u32], exec: &Exec) -> Result<()> {
        let mut points = points.to_vec();
        points.sort_unstable();
        points.dedup();
        self.state.changed_since_calibration += points.len();
        if let Some((file, _)) = &mut self.engine {
            *file = file.without(space, &points, exec)?;
        }
        Ok(())
    }

    /// Measures again once a share of the points have changed, and clusters again once most of them have, or many do not
    /// fit their lists. Either costs a constant for each change.
    pub fn keep_recall(&mut self, subject: Subject, exec: &Exec) -> Result<()> {
        let (state, count) = (&self.state, subject.request.count());
        let misfits =
            |(file, _): &(InvertedFile, _)| file.overflowing().saturating_sub(state.overflowing) + file.crowding();
        let has_drifted = MISFITS_ONE_IN * self.engine.as_ref().map_or(0, misfits) > count;
        if state.added_since_training > state.trained_on || 4 * count < state.trained_on || has_drifted {
            self.measure(None, subject, exec)
        } else if self.engine.is_some() && CHANGES_ONE_IN * state.changed_since_calibration > count {
            self.recalibrate(subject, exec)
        } else {
            Ok(())
        }
    }

    /// A copy of `count` points, with each renumbered. One that becomes [`EMPTY`] leaves no trace.
    pub fn renumbered(&self, count: usize, number: impl Fn(u32) -> u32 + Sync, exec: &Exec) -> Result<Self> {
        let mut copy = self.clone();
        if let Some((file, _)) = &mut copy.engine {
            *file = file.renumbered(count, |point| Some(number(point)).filter(|&point| point != EMPTY), exec)?;
        }
        Ok(copy)
    }

    fn recalibrate(&mut self, subject: Subject, exec: &Exec) -> Result<()> {
        if let Some((file, _)) = self.engine.take() {
            self.measure(Some(InvertedFile { graph: Graph::default(), ..file.repacked(Some, exec)? }), subject, exec)?;
        }
        if self.engine.is_none() { self.measure(None, subject, exec) } else { Ok(()) }
    }

    /// Links an inverted file and fits the stop rules to it, which is built first unless it is given.
    fn measure(&mut self, given: Option<InvertedFile>, subject: Subject, exec: &Exec) -> Result<()> {
        let (request, forced) = (subject.request, subject.is_forced());
        let (space, count, Approximation { recall, compact, seed }) =
            (request.space, request.count(), self.state.options);
        let recent = self.state.recent;
        (self.engine, self.state.changed_since_calibration) = (None, 0);
        if given.is_none() {
            (self.state.trained_on, self.state.added_since_training) = (count, 0);
            self.state.recent = if self.samples.is_some() { recent } else { 0 };
        }
        let is_large = count >= FEWEST_POINTS && space.dimensions() > 4;
        if recall == 1.0 || space.dimensions() > MOST_COLUMNS || !(is_large || forced && count >= 16) {
            return Ok(());
        }
        let (points, shuffled): (Vec<u32>, _) = (request.points().collect(), shuffled_by_content(request, seed, exec)?);
        let (held_out, rest) = shuffled.split_at(HELD_OUT.min(count.div_ceil(8)));
        // Too few recent points say nothing, and hiding too many of them would change what they are to be measured on.
        let (first_recent, wanted) =
            (points[count - recent.clamp(1, count)], QUERIES_OF_A_KIND.min(recent.min(count) / 8));
        let mut recent = Vec::new();
        let is_other = |&point: &u32| {
            let is_recent = wanted >= FEWEST_SAMPLES && point >= first_recent && recent.len() < wanted;
            recent.extend(is_recent.then_some(point));
            !is_recent
        };
        let others: Vec<u32> = rest.iter().copied().filter(is_other).collect();
        let mut file = match given {
            Some(file) => file,
            None => {
                let file = InvertedFile::new(space, &others, &points, (compact, seed), exec)?;
                self.state.overflowing = file.overflowing();
                file
            }
        };
        if subject.forced == Some(Engine::Graph) || file.list_bytes() >= LIST_BYTES {
            link(&mut file, space, request.allowed, exec)?;
        }
        let samples = self.samples.as_ref().map(|samples| space.reduced(exec.isa(), samples.view()));
        let ingredients = Ingredients { space, file: &file, held_out, recent: &recent, others: &others, samples };
        let rules = calibrate(ingredients, (recall, seed), forced, exec)?;
        self.engine = (!rules.is_empty()).then(|| (file, rules.into()));
        Ok(())
    }

    /// How a batch is searched, unless exact search is needed or as fast. The request need not forbid the points that are
    /// not `live`.
    pub fn search<'a>(
        &'a self,
        (subject, live): (Subject<'a>, Option<&'a Mask>),
        recall: Option<f64>,
        are_stored_rows: bool,
        exec: &Exec,
    ) -> Option<IvfSearch<'a>> {
        let ((file, rules), own) = (self.engine.as_ref()?, self.state.options.recall);
        let recall = Some(recall.unwrap_or(own)).filter(|&recall| recall < 1.0)?;
        let judge = Judge::new(rules, recall, are_stored_rows);
        IvfSearch::new(
            (file, judge, margin(own.max(recall))),
            (subject.request, live),
            (are_stored_rows, subject.is_forced()),
            exec.isa(),
        )
    }

    pub fn bytes(&self) -> usize {
        let samples = self.samples.as_ref().map_or(0, |samples| samples.view().bytes().len());
        samples + self.engine.as_ref().map_or(0, |(file, _)| file.bytes())
    }

    pub fn info(&self) -> RecallInfo {
        let rules = self.engine.iter().flat_map(|(_, rules)| rules.iter());
        RecallInfo {
            requested: self.state.options.recall,
            engine: if self.engine.is_some() { "partitions" } else { "exact" },
            compact: self.state.options.compact,
            on_sample_queries: self.samples.is_some(),
            measured: rules.map(|rule| (rule.k, rule.recall)).collect(),
        }
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        writer.entry("index.approximate", &self.state);
        self.samples.iter().for_each(|samples| writer.matrix("index.sample-queries", samples.view()));
        if let Some((file, rules)) = &self.engine {
            file.write(writer);
            writer.entry("index.ivf.stop-rules", &&rules[..]);
        }
    }

    /// The options of a saved index, if it is approximate.
    pub fn read_options(reader: &Reader) -> Result<Option<Approximation>> {
        reader.has("index.approximate").then(|| Ok(reader.entry::<State>("index.approximate")?.options)).transpose()
    }

    pub fn read(reader: &Reader, request: Request, exec: &Exec) -> Result<Option<Self>> {
        if !reader.has("index.approximate") {
            return Ok(None);
        }
        let (state, space) = (reader.entry::<State>("index.approximate")?, request.space);
        let counts = [
            state.trained_on,
            state.added_since_training,
            state.changed_since_calibration,
            state.recent,
            state.overflowing,
        ];
        ensure!(counts.iter().all(|&count| count < 1 << 48), "the index has had too many changes");
        Approximation::check_recall(state.options.recall)?;
        ensure!(matches!(space.form(), Some(Form::Euclidean | Form::NegativeDot)), "the metric takes no recall");
        let samples = reader.has("index.sample-queries").then(|| reader.matrix("index.sample-queries")).transpose()?;
        if let Some(samples) = &samples {
            ensure!(
                samples.columns() == space.points().columns() && samples.rows() > 0,
                "the sample queries do not fit"
            );
            space.metric().check(samples.view(), exec)?;
        }
        let mut approximate = Self { state, samples: samples.map(Arc::new), engine: None };
        if reader.has("index.ivf") {
            let rules: Vec<StopRule> = reader.entry("index.ivf.stop-rules")?;
            let is_whole = |rule: &StopRule| rule.k > 0 && rule.any.0.len() == THRESHOLDS && rule.cycles > 0.0;
            ensure!(rules.iter().all(is_whole) && rules.is_sorted_by(|a, b| a.k < b.k), "a stop rule makes no sense");
            approximate.engine = Some((InvertedFile::read(reader, space, exec)?, rules.into()));
        } else if reader.has("index.partitions") {
            // The lists of format version 1 cannot keep the recall, so they are built again.
            approximate.measure(None, Subject { request, forced: None }, exec)?;
        }
        Ok(Some(approximate))
    }
}

/// The allowed points in a random order that depends on their values alone. So the first ones, which training leaves out,
/// stay first however the index changes.
fn shuffled_by_content(request: Request, seed: u64, exec: &Exec) -> Result<Vec<u32>> {
    const STEP: usize = 4096;
    request.space.verify(exec)?;
    let (rows, mut keys) = (request.space.points(), request.points().map(u64::from).collect::<Vec<_>>());
    exec.for_each(keys.chunks_mut(STEP), |keys| {
        for key in keys {
            *key |= xxh3_64_with_seed(rows.slice(*key as usize..*key as usize + 1).bytes(), seed) << 32;
        }
        Ok(())
    })?;
    keys.sort_unstable();
    Ok(keys.into_iter().map(|key| key as u32).collect())
}
