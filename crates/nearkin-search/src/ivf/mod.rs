//! Approximate search: the user names a recall, and the index finds out what it takes.

mod calibration;
mod centroids;
mod engine;
mod families;
mod lists;
mod partitions;
mod pilots;
mod placement;
mod router;
mod scoring;
mod sweep;

use std::collections::BTreeMap;
use std::sync::Arc;

use engine::Calibrated;
pub(crate) use lists::EMPTY;
use nearkin_kernels::exact::Form;
use partitions::Partitions;
use pilots::{MOST_PILOTS, pilot_count};
use serde::{Deserialize, Serialize};
pub(crate) use sweep::Sweep;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::metric::Space;
use crate::request::Request;
use crate::store::{Reader, Writer};
use crate::{Exec, Matrix, MatrixView, Result, ensure, random};

/// With fewer distinct rows than this, exact search is as fast.
const FEWEST_POINTS: usize = 5000;
/// With more columns, a score could reach the one that marks an empty lane.
const MOST_COLUMNS: usize = 8192;
/// Fewer sample queries than this say too little about recall.
const FEWEST_SAMPLES: usize = 50;

/// What a user asks of approximate search.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approximation {
    /// The share of the true nearest rows to find, on average over queries: above 0, and at most 1.
    pub recall: f64,
    /// Keep only one byte a value in memory, and read the rows themselves from a file.
    pub compact: bool,
    /// The same seed builds the same index.
    pub seed: u64,
}

impl Approximation {
    /// Asks for this recall.
    pub fn new(recall: f64) -> Self {
        Self { recall, compact: false, seed: 0 }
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
    /// Whether the user's sample queries were measured, and not held-out rows.
    pub on_sample_queries: bool,
    /// The recall at each measured k. A k beyond these is searched exactly.
    pub measured: BTreeMap<usize, f64>,
}

#[derive(Clone)]
pub(crate) struct Approximate {
    state: State,
    /// The user's sample queries, kept to measure again after changes.
    samples: Option<Arc<Matrix>>,
    engine: Option<Arc<Calibrated>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct State {
    options: Approximation,
    /// The points that the centroids were found from.
    trained_on: usize,
    added_since_training: usize,
    changed_since_calibration: usize,
}

/// The points of an index, and whether partitions are to be used however little they gain.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub request: Request<'a>,
    pub forced: bool,
}

impl Approximate {
    pub fn new(options: Approximation, samples: Option<Arc<Matrix>>, subject: Subject, exec: &Exec) -> Result<Self> {
        let (Request { space, .. }, recall) = (subject.request, options.recall);
        ensure!(
            recall > 0.0 && recall <= 1.0,
            "recall is {recall}, but it must be above 0 and at most 1, such as 0.95"
        );
        ensure!(
            matches!(space.form(), Some(Form::Euclidean | Form::NegativeDot)),
            "approximate search is for euclidean, cosine, dot and the metrics that reduce to them; \
             leave out the recall to search by {} exactly",
            space.metric().name()
        );
        let count = subject.request.count();
        let state = State { options, trained_on: count, added_since_training: 0, changed_since_calibration: 0 };
        let mut approximate = Self { state, samples, engine: None };
        let is_large = count >= FEWEST_POINTS && space.dimensions() > 4;
        if recall < 1.0 && space.dimensions() <= MOST_COLUMNS && (is_large || subject.forced && count >= 10) {
            let points = shuffled_by_content(subject.request, options.seed, exec)?;
            let partitions = Partitions::new(space, &points, pilot_count(count), options.compact, exec)?;
            let pilots = (&points[..], approximate.samples.as_deref());
            approximate.engine =
                Calibrated::measure((partitions, false), subject, pilots, options, exec)?.map(Arc::new);
        }
        Ok(approximate)
    }

    pub fn has_partitions(&self) -> bool {
        self.engine.is_some()
    }

    pub fn options(&self) -> Approximation {
        self.state.options
    }

    /// Measures the recall on a user's queries, now and after later changes.
    pub fn calibrate(&mut self, queries: MatrixView, subject: Subject, exec: &Exec) -> Result<()> {
        let count = queries.rows();
        ensure!(count >= FEWEST_SAMPLES, "calibration needs at least {FEWEST_SAMPLES} queries, but there are {count}");
        let used = random::positions(count, MOST_PILOTS, self.state.options.seed);
        let earlier = self.samples.replace(queries.select(used.into_iter().map(|query| query as usize)).into());
        self.recalibrate(subject, exec).inspect_err(|_| self.samples = earlier)
    }

    /// Takes in the last `count` points of the space.
    pub fn add(&mut self, space: &Space, count: usize, exec: &Exec) -> Result<()> {
        self.state.added_since_training += count;
        self.state.changed_since_calibration += count;
        let points: Vec<u32> = ((space.len() - count) as u32..space.len() as u32).collect();
        if let Some(engine) = &mut self.engine {
            let mut copy = engine.renumbered(|point| point, exec)?;
            copy.partitions.add(space, &points, exec)?;
            *engine = copy.into();
        }
        Ok(())
    }

    pub fn note_removed(&mut self, points: usize) {
        self.state.changed_since_calibration += points;
    }

    /// Measures again after an eighth of the points have changed, and starts afresh once most of them have. Either costs
    /// a constant for each change.
    pub fn keep_recall(&mut self, subject: Subject, exec: &Exec) -> Result<()> {
        let (state, count) = (&self.state, subject.request.count());
        if state.added_since_training > state.trained_on || 4 * count < state.trained_on {
            *self = Self::new(state.options, self.samples.clone(), subject, exec)?;
        } else if self.engine.is_some() && 8 * state.changed_since_calibration > count {
            self.recalibrate(subject, exec)?;
        }
        Ok(())
    }

    /// A copy with each point renumbered. One that becomes [`EMPTY`] leaves no trace.
    pub fn renumbered(&self, number: impl Fn(u32) -> u32, exec: &Exec) -> Result<Self> {
        let engine = self.engine.as_ref().map(|engine| engine.renumbered(number, exec)).transpose()?.map(Arc::new);
        Ok(Self { state: self.state.clone(), samples: self.samples.clone(), engine })
    }

    fn recalibrate(&mut self, subject: Subject, exec: &Exec) -> Result<()> {
        let options = self.state.options;
        if let Some(engine) = self.engine.as_ref().filter(|_| subject.request.count() > 0) {
            let live = |point| if subject.request.allows(point) { point } else { EMPTY };
            let partitions = (engine.partitions.renumbered(live, exec)?, self.state.added_since_training > 0);
            let points = shuffled_by_content(subject.request, options.seed, exec)?;
            if let Some(engine) =
                Calibrated::measure(partitions, subject, (&points, self.samples.as_deref()), options, exec)?
            {
                (self.engine, self.state.changed_since_calibration) = (Some(engine.into()), 0);
                return Ok(());
            }
        }
        *self = Self::new(options, self.samples.clone(), subject, exec)?;
        Ok(())
    }

    /// How a batch is searched, unless exact search is needed or as fast. `is_filtered` is false if the only points that
    /// are not allowed are removed ones.
    pub fn sweep<'a>(
        &'a self,
        mut subject: Subject<'a>,
        is_filtered: bool,
        queries: usize,
        exec: &'a Exec,
    ) -> Option<Sweep<'a>> {
        if !is_filtered && self.state.changed_since_calibration == 0 {
            // Calibration takes removed points out of the lists.
            subject.request.allowed = None;
        }
        self.engine.as_ref()?.sweep(subject, queries, exec)
    }

    pub fn bytes(&self) -> usize {
        self.engine.as_ref().map_or(0, |engine| engine.partitions.bytes())
    }

    pub fn info(&self) -> RecallInfo {
        let settings = self.engine.iter().flat_map(|engine| &engine.calibration.settings);
        RecallInfo {
            requested: self.state.options.recall,
            engine: if self.engine.is_some() { "partitions" } else { "exact" },
            compact: self.state.options.compact,
            on_sample_queries: self.samples.is_some(),
            measured: settings.map(|setting| (setting.k, setting.recall)).collect(),
        }
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>, exec: &Exec) -> Result<()> {
        writer.entry("index.approximate", &self.state);
        self.samples.iter().for_each(|samples| writer.matrix("index.sample-queries", samples.view()));
        self.engine.iter().try_for_each(|engine| engine.write(writer, exec))
    }

    /// The options of a saved index, if it is approximate.
    pub fn read_options(reader: &Reader) -> Result<Option<Approximation>> {
        reader.has("index.approximate").then(|| Ok(reader.entry::<State>("index.approximate")?.options)).transpose()
    }

    pub fn read(reader: &Reader, space: &Space, exec: &Exec) -> Result<Option<Self>> {
        if !reader.has("index.approximate") {
            return Ok(None);
        }
        let samples = reader.has("index.sample-queries").then(|| reader.matrix("index.sample-queries")).transpose()?;
        if let Some(samples) = &samples {
            ensure!(
                samples.columns() == space.points().columns() && samples.rows() > 0,
                "the sample queries do not fit"
            );
            space.metric().check(samples.view(), exec)?;
        }
        let (state, engine) = (reader.entry("index.approximate")?, Calibrated::read(reader, space)?.map(Arc::new));
        Ok(Some(Self { state, samples: samples.map(Arc::new), engine }))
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
