//! Fitting the stop rules: calibration queries are searched far past the point of stopping, and every round is recorded.

use hashbrown::HashSet;

use super::calibration_queries::{CalibrationQueries, Ingredients, QueryKind};
use super::inverted_file::InvertedFile;
use super::miss_model::{Example, MissModel, Ranges};
use super::probe::{Probe, Step};
use super::search::Costs;
use super::settings::Settings;
use super::stop_rule::{RecallCurve, StopRule, THRESHOLDS, log_odds, threshold};
use crate::collect::KOrRadius;
use crate::exec::ranges;
use crate::metric::Space;
use crate::planner::Planner;
use crate::request::{Request, Workload};
use crate::tuning::ivf::{
    COMPACT_EXACT_COST, GAIN, LONGEST_MADE_UP, LONGEST_SEARCH, MEASURED_KS, MIXTURE_PENALTIES, PILOT_ONE_IN,
    RETRACED_ODDS, TRACED_MISSES, margin,
};
use crate::{Exec, Result, cost};

/// One query's search.
#[derive(Default)]
struct Trace {
    rounds: Vec<Example>,
    /// The counted cycles up to the end of each round.
    cycles: Vec<f64>,
    /// Whether the query would go on to exact search.
    gave_up: bool,
}

impl Trace {
    /// The round in which the query stops at each threshold, if it does.
    fn stops(&self, model: &MissModel) -> [Option<usize>; THRESHOLDS] {
        let odds: Vec<f32> = self.rounds.iter().map(|round| model.log_odds(&round.features)).collect();
        let last = self.rounds.len().checked_sub(1).filter(|_| !self.gave_up);
        std::array::from_fn(|step| odds.iter().position(|&odds| odds <= threshold(step)).or(last))
    }
}

/// The stop rules for `recall` and above, by ascending k, as far as they beat exact search or are `forced`.
pub(super) fn calibrate(
    ingredients: Ingredients,
    (recall, seed): (f64, u64),
    forced: bool,
    exec: &Exec,
) -> Result<Vec<StopRule>> {
    let Ingredients { space, file, others, .. } = ingredients;
    let ks = &MEASURED_KS[..MEASURED_KS.partition_point(|&k| k * if forced { 4 } else { 40 } < others.len())];
    // A planner of its own, so that what exact search builds is dropped again.
    let (exact, mut rules) = (Planner::default(), Vec::new());
    let kinds = CalibrationQueries::all(ingredients, ks, seed, &exact, exec)?;
    for &k in ks {
        let request = Request::new(space, KOrRadius::Nearest(k), Some(&kinds[0].allowed));
        let scan = cost::scan(request, request.count(), cost::byte_point(space, exec.isa()));
        let planned = exact.plan(request, Workload::NONE, exec)?.cycles(request, exec.isa());
        // A tree's figure is for stored points, which find their near duplicates at once.
        let exact_cycles = if space.dimensions() > 16 { planned.clamp(scan / 2.0, scan) } else { planned.min(scan) };
        let exact_cycles = exact_cycles * if file.trained.is_compact { COMPACT_EXACT_COST } else { 1.0 };
        let whole_scan = Costs::of(file, space, exec.isa()).record * file.records as f64;
        let exact_cycles = if forced { 2.0 * (exact_cycles + whole_scan) } else { exact_cycles };
        let tracer = Tracer { space, file, kinds: &kinds, k, recall, exact_cycles, exec: &exec.silent() };
        let Some(rule) = tracer.fit()? else { break };
        let gains = forced || GAIN * rule.cycles < exact_cycles;
        // The first that gains nothing still serves the values of k between it and the one before.
        if gains || !rules.is_empty() {
            rules.push(rule);
        }
        if !gains {
            break;
        }
    }
    Ok(rules)
}

/// Traces the calibration queries at one k.
struct Tracer<'a> {
    space: &'a Space,
    file: &'a InvertedFile,
    kinds: &'a [CalibrationQueries],
    k: usize,
    recall: f64,
    /// The counted cycles of a query that is searched exactly.
    exact_cycles: f64,
    exec: &'a Exec,
}

impl Tracer<'_> {
    /// `None` if the recall cannot be reached.
    fn fit(&self) -> Result<Option<StopRule>> {
        let examples = |traces: &[Vec<Trace>]| -> Vec<Example> {
            traces.iter().flatten().flat_map(|trace| trace.rounds.iter().copied()).collect()
        };
        // A few queries are followed to the end, to learn how far the others need to be.
        let focus = log_odds(1.0 - self.recall);
        let mut model = MissModel::fit(&examples(&self.trace(PILOT_ONE_IN, None)?), focus);
        let enough = log_odds(TRACED_MISSES.min(0.1 * (1.0 - self.recall)));
        // So few can miss a rare way of failing, and then stop the others too soon to show where the recall is reached.
        for enough in [enough, enough - RETRACED_ODDS] {
            let traces = self.trace(1, Some((&model, enough)))?;
            model = MissModel::fit(&examples(&traces), focus);
            let rule_with = |&penalty: &f32| {
                model.mixture_penalty = penalty;
                self.measure(&model, &traces)
            };
            let best = MIXTURE_PENALTIES.iter().filter_map(rule_with).min_by(|a, b| a.cycles.total_cmp(&b.cycles));
            if best.is_some() {
                return Ok(best);
            }
        }
        Ok(None)
    }

    /// The recall that each threshold gives under this model. `None` if none reaches the one that is asked for.
    fn measure(&self, model: &MissModel, traces: &[Vec<Trace>]) -> Option<StopRule> {
        let Self { kinds, k, recall, exact_cycles, .. } = *self;
        let stops: Vec<Vec<_>> =
            traces.iter().map(|kind| kind.iter().map(|trace| trace.stops(model)).collect()).collect();
        let outcomes = |kind: usize, step: usize| {
            traces[kind].iter().zip(&stops[kind]).map(move |(trace, stops)| (trace, stops[step]))
        };
        let recall_of = |kind, step| {
            let recall = |(trace, stop): (&Trace, Option<usize>)| {
                stop.map_or(1.0, |round| 1.0 - f64::from(trace.rounds[round].missing))
            };
            mean_and_floor(&outcomes(kind, step).map(recall).collect::<Vec<_>>(), k)
        };
        let curve = |wanted: &dyn Fn(QueryKind) -> bool| {
            let curve_of = |kind| {
                let lowest = |least: &mut f32, step| {
                    *least = least.min(recall_of(kind, step).1 as f32);
                    Some(*least)
                };
                RecallCurve((0..THRESHOLDS).scan(1.0, lowest).collect())
            };
            let chosen = (0..kinds.len()).filter(|&kind| wanted(kinds[kind].kind));
            chosen.map(curve_of).fold(RecallCurve(vec![1.0; THRESHOLDS]), |least, curve| least.least(&curve))
        };
        let given = kinds.iter().position(|kind| kind.kind == QueryKind::Samples);
        let samples = given.map(|given| {
            let ranges = Ranges::of(traces[given].iter().flat_map(|trace| &trace.rounds));
            (curve(&|kind| matches!(kind, QueryKind::Samples | QueryKind::Recent)), ranges)
        });
        let (any, rows) = (curve(&|_| true), curve(&|kind| matches!(kind, QueryKind::HeldOut | QueryKind::Recent)));
        let mut rule = StopRule { k, model: model.clone(), any, rows, samples, recall, cycles: 0.0, exact_cycles };

        let step = rule.step_for_any(recall)?;
        let known = given.zip(rule.samples.as_ref().and_then(|(curve, _)| curve.step_for(recall)));
        let (ordinary, ordinary_step) = known.unwrap_or((0, step));
        // Nearly every query that would take longer than exact search sees that early, and leaves for it.
        let cycles = |(trace, stop): (&Trace, Option<usize>)| {
            stop.map_or(exact_cycles, |round| trace.cycles[round].min(exact_cycles))
        };
        rule.cycles = outcomes(ordinary, ordinary_step).map(cycles).sum::<f64>() / traces[ordinary].len() as f64;
        rule.recall = match known {
            Some((given, step)) => recall_of(given, step).0,
            None => (0..kinds.len()).map(|kind| recall_of(kind, step).0).fold(1.0, f64::min),
        };

        Some(rule)
    }

    /// Traces one in `every` of the queries of each kind, until a model's log odds of a miss are this low.
    fn trace(&self, every: usize, until: Option<(&MissModel, f32)>) -> Result<Vec<Vec<Trace>>> {
        let Self { space, file, k, recall, exec, .. } = *self;
        let trace_kind = |kind: &CalibrationQueries| {
            let (request, live) = (Request::new(space, KOrRadius::Nearest(k), None), Some(&kind.allowed));
            let (most_measured, margin, closed) = (kind.allowed.count() / 8 + 4 * k, margin(recall), &kind.closed[..]);
            let settings = Settings { isa: exec.isa(), file, request, live, margin, most_measured, closed };
            let blocks = exec.map(ranges(kind.count(k).div_ceil(every), 8), |block| {
                let mut probe = Probe::new(settings);
                block.map(|position| self.trace_one(&mut probe, (kind, position), until)).collect::<Result<Vec<_>>>()
            })?;
            Ok(blocks.into_iter().flatten().collect())
        };
        self.kinds.iter().map(trace_kind).collect()
    }

    fn trace_one(
        &self,
        probe: &mut Probe,
        (kind, position): (&CalibrationQueries, usize),
        until: Option<(&MissModel, f32)>,
    ) -> Result<Trace> {
        let Self { space, file, k, exact_cycles, exec, .. } = *self;
        let costs = Costs::of(file, space, exec.isa());
        let longest = if kind.kind.is_real() { LONGEST_SEARCH } else { LONGEST_MADE_UP };
        let (mut trace, (truth, next)) = (Trace::default(), kind.truth(position, k));
        let (points, mut seen, mut hits) = (truth.iter().map(|hit| hit.point).collect::<HashSet<u32>>(), 0, 0);
        let outcome = probe.search((kind.query(position), None), k, exec, |checkpoint| {
            // A neighbour is sure to be measured if its lower bound is within the distance that would replace it.
            let (found, bound) = (&checkpoint.neighbors.found, checkpoint.squares.of(space, next));
            let near = found[seen..].iter().filter(|found| found.estimate - found.margin <= bound);
            (hits, seen) = (hits + near.filter(|found| points.contains(&found.point)).count(), found.len());
            let features = checkpoint.features.filter(|features| features.iter().all(|feature| feature.is_finite()));
            let cycles = costs.cycles(checkpoint, k);
            if let Some(features) = features {
                trace.rounds.push(Example { features, missing: 1.0 - hits.min(k) as f32 / k as f32, kind: kind.kind });
                trace.cycles.push(cycles);
            }
            match until.zip(features) {
                Some(((model, enough), features)) if model.log_odds(&features) <= enough => Step::Finish,
                _ if cycles > costs.start + longest * exact_cycles => Step::GiveUp,
                _ => Step::Scan(1),
            }
        })?;
        Ok(Trace { gave_up: outcome.is_none(), ..trace })
    }
}

/// The mean of some queries' recalls, and a value that other such queries will very likely reach.
pub(super) fn mean_and_floor(recalls: &[f64], k: usize) -> (f64, f64) {
    let count = recalls.len() as f64;
    let mean = recalls.iter().sum::<f64>() / count;
    // One imaginary miss keeps a lucky run of perfect answers from looking certain.
    let squares = recalls.iter().map(|recall| (recall - mean).powi(2)).sum::<f64>() + (k as f64).powi(-2);
    let error = squares.sqrt() / count;
    // Falling short by under 0.01 is tolerated, so the margin widens only as the error nears that.
    (mean, mean - error.max(2.8 * error - 0.008))
}
