//! Which scans exist for a set of points.
//!
//! Each is built once the searches so far, with the one at hand, would have paid for it. So an index costs nothing until
//! it is used, and never much more than the best choice in hindsight. No choice changes a result.

use std::sync::Arc;

use nearkin_kernels::exact::Form;
use nearkin_kernels::tile::BLOCK_ROWS;

use super::bytes::{ByteEncoder, MOST_COLUMNS};
use super::cascade::{Cascade, Stage};
use super::clusters::Clusters;
use super::codes::{Codes, byte_encoder, shuffled};
use super::components::Components;
use super::cuts::Cuts;
use super::leveled::LeveledEncoder;
use super::projection::ProjectedEncoder;
use crate::collect::KOrRadius;
use crate::cost;
use crate::metric::Space;
use crate::request::{Engine, Request};
use crate::tuning::{flat, projection};
use crate::{Exec, Result};

#[derive(Clone, Default)]
pub(crate) struct ScanChoice {
    /// The order and the float encoder. Its stages are chosen for each search.
    base: Cascade,
    /// How many points of the order were shuffled.
    shuffled: usize,
    bytes: Option<Arc<Stage>>,
    /// With the k or radius that its levels were chosen for.
    projected: Option<(Arc<Stage>, KOrRadius)>,
    /// A k or radius at which a projection was found not to pay.
    hopeless: Option<KOrRadius>,
    /// The cycles spent since the last scan was built.
    spent: f64,
}

impl ScanChoice {
    /// The cascade for a batch of this many queries.
    pub fn cascade(&mut self, request: Request, queries: usize, exec: &Exec) -> Result<Cascade> {
        let (space, isa, count) = (request.space, exec.isa(), request.count());
        let exhaustive = cost::exhaustive(request);
        let per_query = |points| cost::scan(request, points, cost::byte_point(space, isa));
        if space.form().is_none() || exhaustive < flat::LEAST_GAIN * per_query(count) {
            return Ok(Cascade::default());
        }
        // Under a narrow filter it is cheaper to pack the allowed points afresh than to pass over all the others.
        let queries = queries as f64;
        let afresh = cost::packing(space, count) + queries * per_query(count);
        if request.allowed.is_some() && afresh.min(queries * exhaustive) < queries * per_query(space.len()) {
            let pays = afresh < queries * exhaustive;
            return if pays { Self::among(space, request.points(), exec) } else { Ok(Cascade::default()) };
        }

        let cascade = self.existing(request.k_or_radius);
        self.spent += queries * cascade.cycles(request, isa);
        let is_served = cascade.stages.iter().any(|stage| !stage.is_resting());
        if self.bytes.is_none() && !is_served && self.spent >= cost::packing(space, space.len()) {
            self.pack_bytes(space, 0..space.len() as u32, exec)?;
            self.spent = queries * per_query(space.len());
        }
        let saving = self.spent * projection::saved_share(queries);
        if self.may_project(request) && saving >= cost::projection(space) {
            self.project(Request { allowed: None, ..request }, None, exec)?;
        }
        Ok(self.for_space(request))
    }

    /// A cascade of these points alone, for requests that allow no others.
    pub fn among(space: &Space, points: impl Iterator<Item = u32>, exec: &Exec) -> Result<Cascade> {
        let mut scans = Self::default();
        scans.pack_bytes(space, points, exec)?;
        Ok(Cascade { stages: scans.bytes.into_iter().collect(), ..scans.base })
    }

    /// Packs the points, or those that have joined them, before any search has asked for it.
    pub fn pack_ahead(&mut self, space: &Space, exec: &Exec) -> Result<()> {
        self.take_in(space, exec)?;
        if self.is_packed() { Ok(()) } else { self.pack_bytes(space, 0..space.len() as u32, exec) }
    }

    pub fn is_packed(&self) -> bool {
        !self.base.order.is_empty()
    }

    /// The cycles of one query once the points are packed, and of this whole batch as they are now.
    pub fn cycles(&self, request: Request, queries: usize, exec: &Exec) -> (f64, f64) {
        let (space, queries, exhaustive) = (request.space, queries as f64, cost::exhaustive(request));
        let (packing, each) = match self.base.order.len() {
            0 => (
                cost::packing(space, space.len()),
                cost::scan(request, space.len(), cost::byte_point(space, exec.isa())),
            ),
            _ => (0.0, self.existing(request.k_or_radius).cycles(request, exec.isa())),
        };
        (each.min(exhaustive), (packing + queries * each).min(queries * exhaustive))
    }

    /// A cascade of one stage, whatever it costs.
    pub fn forced(request: Request, engine: Engine, exec: &Exec) -> Result<Cascade> {
        let mut scans = Self::default();
        scans.pack_bytes(request.space, 0..request.space.len() as u32, exec)?;
        let dimensions = request.space.dimensions();
        let several_levels = |coordinates: usize| {
            let mut ends = [16, 8, 4].map(|share| coordinates.div_ceil(share)).to_vec();
            ends.dedup();
            Cuts { ends, cycles: cost::byte_point(request.space, exec.isa()) }
        };
        match engine {
            Engine::Projected if request.space.form() == Some(Form::Euclidean) && dimensions > 1 => {
                scans.project(request, Some(several_levels(dimensions * 3 / 4)), exec)?;
            }
            Engine::Leveled if request.space.form() == Some(Form::Euclidean) && dimensions <= MOST_COLUMNS => {
                let (space, order) = (request.space, &scans.base.order);
                if let Some(bytes) = ByteEncoder::new(space, order) {
                    let encoder = Box::new(LeveledEncoder::new(bytes, several_levels(dimensions)));
                    scans.bytes = Some(Stage::new(Codes::new(encoder, space, order, exec)?, None));
                }
            }
            Engine::Floats => scans.bytes = None,
            _ => {}
        }
        Ok(Cascade { is_forced: true, ..scans.existing(request.k_or_radius) })
    }

    /// Packs the whole blocks of points that have joined the space. They are not shuffled in, so once they are many, all
    /// starts afresh.
    pub fn take_in(&mut self, space: &Space, exec: &Exec) -> Result<()> {
        let (known, whole) = (self.base.order.len(), space.len() / BLOCK_ROWS * BLOCK_ROWS);
        if known == 0 || whole <= known {
            return Ok(());
        }
        let stages = self.bytes.iter_mut().chain(self.projected.iter_mut().map(|(stage, _)| stage));
        let mut stages: Vec<_> = stages.collect();
        if space.len() as f64 > flat::MOST_GROWTH * self.shuffled as f64
            || stages.iter().any(|stage| stage.codes.points() != known)
        {
            *self = Self { spent: self.spent, ..Self::default() };
            return Ok(());
        }
        self.base.order.extend(known as u32..whole as u32)?;
        self.base.floats = Arc::default();
        for stage in &mut stages {
            **stage = stage.extended(space, &self.base.order, exec)?;
        }
        Ok(())
    }

    /// The same scans, as far as they serve a space of only the first `points` points.
    pub fn limited_to(&self, points: usize) -> Self {
        if points < self.shuffled {
            return Self::default();
        }
        let mut limited = self.clone();
        if points < self.base.order.len() {
            limited.base.order.truncate(points);
            limited.base.floats = Arc::default();
        }
        limited
    }

    pub fn forget_spending(&mut self) {
        self.spent = 0.0;
    }

    /// The memory of the packed points.
    pub fn bytes(&self) -> usize {
        let stages = self.bytes.iter().chain(self.projected.iter().map(|(stage, _)| stage));
        stages.map(|stage| stage.bytes()).sum::<usize>() + size_of_val(&self.base.order[..])
    }

    /// The cascade of all the points of the space.
    fn for_space(&self, request: Request) -> Cascade {
        Cascade { unpacked: request.space.len() - self.base.order.len(), ..self.existing(request.k_or_radius) }
    }

    fn existing(&self, k_or_radius: KOrRadius) -> Cascade {
        let projected =
            self.projected.iter().filter(|(_, tuned)| is_no_wider(k_or_radius, *tuned)).map(|(stage, _)| stage);
        Cascade { stages: projected.chain(&self.bytes).cloned().collect(), ..self.base.clone() }
    }

    fn pack_bytes(&mut self, space: &Space, points: impl Iterator<Item = u32>, exec: &Exec) -> Result<()> {
        if self.base.order.is_empty() {
            self.base.order = shuffled(points).into();
            self.shuffled = self.base.order.len();
        }
        let order = &self.base.order;
        self.bytes = byte_encoder(space, order, exec.isa())
            .map(|encoder| Codes::new(encoder, space, order, exec))
            .transpose()?
            .map(|codes| Stage::new(codes, None));
        Ok(())
    }

    fn may_project(&self, request: Request) -> bool {
        request.space.form() == Some(Form::Euclidean)
            && projection::COLUMNS.contains(&request.space.dimensions())
            && self.bytes.as_ref().is_some_and(|stage| !stage.is_resting())
            && self.projected.as_ref().is_none_or(|(_, tuned)| !is_no_wider(request.k_or_radius, *tuned))
            && self.hopeless.is_none_or(|hopeless| !is_no_wider(hopeless, request.k_or_radius))
    }

    /// Packs the leading components: in these levels, or else in the best if those beat the plain bytes.
    fn project(&mut self, request: Request, cuts: Option<Cuts>, exec: &Exec) -> Result<()> {
        let (space, order) = (request.space, self.base.order.clone());
        self.spent = 0.0;
        let Some(components) = Components::find(space, &order, exec)? else { return Ok(()) };
        let Some(cuts) = cuts.map_or_else(|| self.best_cuts(request, &components, exec), |cuts| Ok(Some(cuts)))? else {
            self.hopeless = Some(request.k_or_radius);
            return Ok(());
        };
        self.projected = None;
        let encoder = ProjectedEncoder::new(components, cuts);
        // Versions with fewer points share this stage, so the points that were added stay last.
        let mut clusters = Clusters::new(&encoder, space, self.shuffled, exec)?;
        clusters.order.extend_from_slice(&order[self.shuffled..])?;
        let codes = Codes::new(Box::new(encoder), space, &clusters.order, exec)?;
        self.projected = Some((Stage::new(codes, Some(clusters)), request.k_or_radius));
        let held = self.bytes() + space.bytes();
        if held as f64
            > (1.0 + projection::MEMORY_SHARE)
                * (4 * space.len() * space.dimensions()).max(space.len() * space.point_bytes()) as f64
        {
            self.bytes = None;
        }
        Ok(())
    }

    fn best_cuts(&self, request: Request, components: &Components, exec: &Exec) -> Result<Option<Cuts>> {
        let (space, order) = (request.space, &self.base.order);
        // The components come from the start of the order, so the queries come from its end.
        let queries = space.gather(&order[order.len().saturating_sub(projection::CALIBRATION_QUERIES)..]);
        let mut bounds = vec![0.0; queries.len() / space.dimensions()];
        match request.k_or_radius {
            KOrRadius::Within(radius) => bounds.fill(space.reduced_bound(radius)),
            KOrRadius::Nearest(k) => {
                let beyond_itself = Request { k_or_radius: KOrRadius::Nearest(k + 1), ..request };
                self.for_space(beyond_itself).search(beyond_itself, &queries, exec, &mut |query, hits| {
                    bounds[query] = hits.last().map_or(0.0, |hit| space.reduced_bound(hit.distance));
                })?;
            }
        }
        let Some(best) = components.best_cuts(space, &queries, &bounds, exec)? else { return Ok(None) };
        // Plain bytes have their candidates too. Levels of theirs were estimated more roughly, so they do not count.
        let each = cost::byte_point(space, exec.isa());
        let plain = cost::scan(request, space.len(), each) / space.len() as f64;
        Ok((best.cycles < projection::MOST_COST * plain).then_some(best))
    }
}

/// Whether `k_or_radius` asks for about as many points as `other`, or fewer.
fn is_no_wider(k_or_radius: KOrRadius, other: KOrRadius) -> bool {
    match (k_or_radius, other) {
        (KOrRadius::Nearest(k), KOrRadius::Nearest(other)) => k <= projection::widest_k(other),
        (KOrRadius::Within(radius), KOrRadius::Within(other)) => radius <= projection::RADIUS_SLACK * other,
        _ => false,
    }
}
