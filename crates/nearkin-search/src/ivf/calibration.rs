//! How hard to search for a recall, found by measuring against exact answers.

use nearkin_kernels::order::extremes;
use serde::{Deserialize, Serialize};

use super::lists::EMPTY;
use super::partitions::Partitions;
use super::pilots::{Pilots, mean_and_floor};
use super::router::{Router, Shape};
use super::scoring::Reading;
use super::sweep::{GROUP, Sweep};
use crate::collect::KOrRadius;
use crate::cost;
use crate::exec::ranges;
use crate::request::Request;
use crate::{Exec, Result};

/// How much more than k is measured exactly, in the order in which it is tried.
const SPARES: [f32; 4] = [0.08, 0.3, 1.0, 4.0];

/// How one k is searched.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Setting {
    pub k: usize,
    /// See [`Router`].
    pub effort: f32,
    /// The share beyond k that is measured exactly.
    spare: f32,
    /// The recall that was measured.
    pub recall: f64,
    /// The counted cycles of one query.
    pub cycles: f64,
}

impl Setting {
    /// How many points are measured exactly.
    pub fn depth(&self, k: usize) -> usize {
        k + ((k + 8) as f32 * self.spare.min(SPARES[3])).ceil() as usize
    }
}

pub(super) struct Calibration {
    pub router: Router,
    /// By ascending k. A larger k is searched exactly.
    pub settings: Vec<Setting>,
}

impl Calibration {
    pub fn new(partitions: &Partitions, shape: Shape, settings: Vec<Setting>) -> Self {
        let layout = &partitions.layout;
        Self { router: Router::new(shape, &layout.spreads, layout.scoring.is_dot()), settings }
    }

    /// Finds the cheapest settings that reach `recall` at each of `ks`, up to the first k that cannot.
    pub fn measure(
        partitions: &Partitions,
        request: Request,
        pilots: &Pilots,
        ks: &[usize],
        recall: f64,
        exec: &Exec,
    ) -> Result<Self> {
        let trial = Trial::new(partitions, request, pilots, exec)?;
        let shape = trial.best_shape(ks[1.min(ks.len() - 1)], recall)?;
        let mut calibration = Self::new(partitions, shape, Vec::new());
        calibration.settings = trial.settings(&calibration, ks, recall)?;
        Ok(calibration)
    }

    /// Raises the settings until these pilots get `recall` too.
    pub fn also_serve(
        &mut self,
        partitions: &Partitions,
        request: Request,
        pilots: &Pilots,
        recall: f64,
        exec: &Exec,
    ) -> Result<()> {
        let ks: Vec<usize> = self.settings.iter().map(|setting| setting.k).collect();
        let others = Trial::new(partitions, request, pilots, exec)?.settings(self, &ks, recall)?;
        let both = |(own, other): (&Setting, Setting)| Setting {
            k: own.k,
            effort: own.effort.max(other.effort),
            spare: own.spare.max(other.spare),
            recall: own.recall.min(other.recall),
            cycles: own.cycles.max(other.cycles),
        };
        self.settings = self.settings.iter().zip(others).map(both).collect();
        Ok(())
    }

    /// The setting for any k. Between two measured ones, it leans to the more thorough.
    pub fn setting(&self, k: usize) -> Option<Setting> {
        let above = self.settings.iter().position(|setting| setting.k >= k)?;
        let (low, high) = (self.settings[above.saturating_sub(1)], self.settings[above]);
        if above == 0 || high.k == k {
            return Some(high);
        }
        let lean = ((k as f32 / low.k as f32).ln() / (high.k as f32 / low.k as f32).ln()).sqrt();
        Some(Setting {
            k,
            effort: low.effort + (high.effort - low.effort).max(0.0) * lean,
            spare: low.spare.max(high.spare),
            recall: low.recall.min(high.recall),
            cycles: low.cycles + (high.cycles - low.cycles) * k as f64 / high.k as f64,
        })
    }
}

/// The pilots' scores for every centroid, from which any routing can be judged without a search.
struct Trial<'a> {
    partitions: &'a Partitions,
    request: Request<'a>,
    pilots: &'a Pilots,
    exec: &'a Exec,
    /// For each group of pilots.
    scores: Vec<(Vec<Reading>, Vec<i32>)>,
    lists_of_point: Vec<[u32; 2]>,
    lanes_of_list: Vec<usize>,
}

impl<'a> Trial<'a> {
    fn new(partitions: &'a Partitions, request: Request<'a>, pilots: &'a Pilots, exec: &'a Exec) -> Result<Self> {
        let Partitions { layout, lists, signposts, .. } = partitions;
        let scores = exec.map(ranges(pilots.count(1), GROUP), |group| {
            let (mut words, mut scores) = (vec![0; group.len() * layout.scoring.words()], Vec::new());
            let readings = layout.scoring.encode_queries(exec.isa(), pilots.queries(group), &mut words);
            signposts.score(exec.isa(), &words, &mut scores);
            Ok((readings, scores))
        })?;
        let mut lists_of_point = vec![[EMPTY; 2]; request.space.len()];
        for (lane, &point) in lists.points().iter().enumerate().filter(|(_, point)| **point != EMPTY) {
            let [first, second] = &mut lists_of_point[point as usize];
            (*first, *second) = (lists.list_of_lane(lane), *first);
        }
        let lanes_of_list =
            (0..lists.len() as u32).map(|list| lists.lanes(list).map(|lanes| lanes.len()).sum()).collect();
        Ok(Self { partitions, request, pilots, exec, scores, lists_of_point, lanes_of_list })
    }

    /// Maps the keys of each pilot that knows its k nearest.
    fn map_keys<T: Send>(&self, router: &Router, k: usize, each: impl Fn(usize, &[i32]) -> T + Sync) -> Result<Vec<T>> {
        let groups =
            self.exec.map(ranges(self.pilots.count(k), GROUP).zip(&self.scores), |(group, (readings, scores))| {
                let mut keys = scores.clone();
                let rows = group.zip(readings).zip(keys.chunks_mut(self.partitions.signposts.lanes()));
                let map = |((pilot, &reading), keys): ((usize, &Reading), &mut [i32])| {
                    router.to_keys(self.exec.isa(), reading, keys);
                    each(pilot, keys)
                };
                Ok(rows.map(map).collect::<Vec<T>>())
            })?;
        Ok(groups.into_iter().flatten().collect())
    }

    /// The effort at which each true neighbour's nearer list is scanned.
    fn efforts(&self, router: &Router, k: usize) -> Result<Vec<f32>> {
        let isa = self.exec.isa();
        let efforts = self.map_keys(router, k, |pilot, keys| {
            let first = extremes(isa, keys).0;
            let key = |point: u32| {
                self.lists_of_point[point as usize].iter().filter_map(|&list| keys.get(list as usize)).min()
            };
            let effort = |key: Option<&i32>| key.map_or(f32::MAX, |&key| router.effort_for(isa, keys, first, key));
            self.pilots.truth(pilot, k).iter().map(|hit| effort(key(hit.point))).collect::<Vec<_>>()
        })?;
        Ok(efforts.concat())
    }

    /// The mean number of lanes that a query scans.
    fn lanes(&self, router: &Router, k: usize, effort: f32) -> Result<f64> {
        let lanes = self.map_keys(router, k, |_, keys| {
            let mut choice = Default::default();
            router.choose(self.exec.isa(), keys, effort, &mut choice);
            choice.1.iter().map(|list| self.lanes_of_list[list.position() as usize]).sum::<usize>()
        })?;
        Ok(lanes.iter().sum::<usize>() as f64 / lanes.len() as f64)
    }

    /// Walks downhill, one number at a time, to the shape that reaches the recall with the fewest lanes.
    fn best_shape(&self, k: usize, recall: f64) -> Result<Shape> {
        let lanes = |shape: Shape| {
            let router = Calibration::new(self.partitions, shape, Vec::new()).router;
            self.lanes(&router, k, quantile(&mut self.efforts(&router, k)?, recall))
        };
        let moves: [fn(Shape, f32) -> Shape; 3] = [
            |shape, sign| Shape { spread_power: (shape.spread_power + 0.1 * sign).clamp(-0.5, 1.0), ..shape },
            |shape, sign| Shape { steepness: (shape.steepness * 1.5f32.powf(sign)).clamp(1.0, 100.0), ..shape },
            |shape, sign| Shape { hardness: (shape.hardness + 0.5 * sign).clamp(0.0, 4.0), ..shape },
        ];
        let is_dot = self.partitions.layout.scoring.is_dot();
        let mut shape = if is_dot { Shape { spread_power: 0.0, ..Shape::default() } } else { Shape::default() };
        let mut least = lanes(shape)?;
        // A handful of a user's queries would only be overfitted.
        for step in moves.iter().chain(&moves[..2]).filter(|_| self.pilots.count(k) >= 300) {
            let start = shape;
            for sign in [1.0, -1.0] {
                while let cost = lanes(step(shape, sign))?
                    && cost < 0.985 * least
                {
                    (shape, least) = (step(shape, sign), cost);
                }
                if shape != start {
                    break;
                }
            }
        }
        Ok(shape)
    }

    fn settings(&self, calibration: &Calibration, ks: &[usize], target: f64) -> Result<Vec<Setting>> {
        ks.iter().map_while(|&k| self.setting(calibration, k, target).transpose()).collect()
    }

    /// Raises the effort, or the number measured exactly, until real searches reach the recall.
    fn setting(&self, calibration: &Calibration, k: usize, target: f64) -> Result<Option<Setting>> {
        let mut efforts = self.efforts(&calibration.router, k)?;
        let (mut goal, mut level) = (target + 0.05 * (1.0 - target), 0);
        for _ in 0..12 {
            let effort = quantile(&mut efforts, goal);
            let mut setting = Setting { k, effort, spare: SPARES[level], recall: 0.0, cycles: 0.0 };
            let (recall, floor) = mean_and_floor(&self.recalls(calibration, setting)?, k);
            if floor >= target {
                let space = self.request.space;
                let lanes = self.lanes(&calibration.router, k, effort)? + self.partitions.lists.len() as f64;
                let scored = lanes * cost::byte_point(space, self.exec.isa());
                setting.cycles = 1.5 * scored + setting.depth(k) as f64 * cost::candidate(space) + 3000.0;
                return Ok(Some(Setting { recall, ..setting }));
            }
            let routed = efforts.iter().filter(|&&needed| needed <= effort).count() as f64 / efforts.len() as f64;
            if (routed - recall > 0.2 * (1.0 - target) || goal >= 1.0) && level + 1 < SPARES.len() {
                level += 1;
            } else if goal < 1.0 {
                goal = (routed + target - floor + 0.005 * (1.0 - target)).min(1.0);
            } else {
                break;
            }
        }
        Ok(None)
    }

    fn recalls(&self, calibration: &Calibration, setting: Setting) -> Result<Vec<f64>> {
        let (pilots, exec, k) = (self.pilots, self.exec, setting.k);
        let request = Request { k_or_radius: KOrRadius::Nearest(k + pilots.own_rank()), allowed: None, ..self.request };
        let sweep = Sweep { partitions: self.partitions, calibration, request, setting, exec };
        let blocks = exec.map(ranges(pilots.count(k), pilots.count(k).div_ceil(exec.threads())), |block| {
            let reduce = |queries: std::ops::Range<usize>, reduced: &mut Vec<f64>| {
                pilots.queries(block.start + queries.start..block.start + queries.end).clone_into(reduced);
            };
            // A query that the partitions cannot answer is searched exactly.
            let mut recalls = vec![1.0; block.len()];
            sweep.run(block.len(), &reduce, &mut |query, hits| {
                recalls[query] = pilots.recall(block.start + query, k, hits)
            })?;
            Ok(recalls)
        })?;
        Ok(blocks.concat())
    }
}

fn quantile(values: &mut [f32], share: f64) -> f32 {
    let rank = ((values.len() as f64 * share).ceil() as usize).clamp(1, values.len());
    // A query's first list needs no effort at all, but settings are interpolated, so efforts stay moderate.
    values.select_nth_unstable_by(rank - 1, f32::total_cmp).1.clamp(-2.0, 1e4)
}
