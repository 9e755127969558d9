//! Stored points as the search engines see them, and the scorer that measures them.
//!
//! Cosine, haversine and Mahalanobis are all *reduced* to Euclidean distance between other coordinates, so that one
//! set of engines serves them all. A reduction is computed in a fixed order, and is the same on every processor.

use std::sync::Arc;

use nearkin_kernels::exact::{self, Form};
use nearkin_kernels::memory::{prefetch, with_capacity, zeroed};
use nearkin_kernels::{Isa, Shared, vectorized};

use super::bits;
use super::distance::{EARTH_RADIUS_KM, Metric};
use super::points::Points;
use super::reduce::{COSINE_NOISE, arc_from_chord, cosine_from_squares, to_sphere, to_unit_length, unit_scales};
use crate::collect::Collector;
use crate::matrix::{PASS_VALUES, Width, widen};
use crate::with_values;
use crate::{Exec, Matrix, MatrixView, Result};

/// Distinct points under a metric. They never change, and a clone shares them.
#[derive(Clone)]
pub(crate) struct Space {
    pub(super) metric: Arc<Metric>,
    pub(super) points: Points,
    /// The reduced coordinates, where they are more than a factor a point.
    pub(super) mapped: Option<Points>,
    /// Under cosine, the factor that brings each point to unit length, or 0 for a zero vector.
    pub(super) scales: Shared<f64>,
    /// Under a linear map, what is subtracted first, so that a large offset costs no precision.
    pub(super) origin: Arc<[f64]>,
    /// Under a linear map, the furthest that rounding has moved any point.
    pub(super) rounding: f64,
}

impl Space {
    /// `points` are not empty and have passed [`Metric::check`].
    pub fn new(points: Matrix, metric: Metric, exec: &Exec) -> Result<Self> {
        Self::of(points.into(), Arc::new(metric), exec)
    }

    /// The space of an index without rows. It has one point of zeros, since a space is never empty.
    pub fn blank(width: Width, columns: usize, metric: Arc<Metric>, exec: &Exec) -> Result<Self> {
        Self::of(Matrix::from_bytes(width, 1, columns, |_| Ok(()))?.into(), metric, exec)
    }

    pub(super) fn of(points: Points, metric: Arc<Metric>, exec: &Exec) -> Result<Self> {
        let is_linear = matches!(*metric, Metric::Mahalanobis { .. });
        let origin = if is_linear { points.view().slice(0..1).to_f64() } else { Vec::new() };
        Self::around(origin.into(), points, metric, exec)
    }

    pub(super) fn around(origin: Arc<[f64]>, mut points: Points, metric: Arc<Metric>, exec: &Exec) -> Result<Self> {
        if *metric == Metric::PackedHamming && points.width() != Width::U8 {
            points = points.view().to_width(Width::U8, exec)?.into();
        }
        let mut scales = if *metric == Metric::Cosine { unit_scales(points.view(), exec)? } else { Vec::new() };
        let mut space = Self { metric, points, mapped: None, scales: Shared::default(), origin, rounding: 0.0 };
        if space.is_mapping() || scales.iter().any(|scale| scale.is_nan()) {
            space.map_all(exec)?;
            scales.iter_mut().for_each(|scale| *scale = if *scale == 0.0 { 0.0 } else { 1.0 });
        }
        Ok(if scales.is_empty() { space } else { Self { scales: scales.into(), ..space } })
    }

    pub fn metric(&self) -> &Metric {
        &self.metric
    }

    /// The points as they were given.
    #[inline]
    pub fn points(&self) -> MatrixView<'_> {
        self.points.view()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// The columns of a point as it was given.
    #[inline]
    pub fn columns(&self) -> usize {
        self.points.columns()
    }

    /// The bytes that the scorer reads of one point.
    pub fn point_bytes(&self) -> usize {
        self.mapped.as_ref().unwrap_or(&self.points).row_bytes()
    }

    /// The number of reduced coordinates.
    #[inline]
    pub fn dimensions(&self) -> usize {
        match &*self.metric {
            Metric::Mahalanobis { map } => map.outputs(),
            Metric::Haversine | Metric::HaversineRadians => 3,
            Metric::PackedHamming => 8 * self.columns(),
            _ => self.columns(),
        }
    }

    #[inline]
    pub fn form(&self) -> Option<Form> {
        self.metric.form()
    }

    /// The reduced coordinates, before each point is multiplied by its [`scale`](Self::scale).
    #[inline]
    pub fn unscaled(&self) -> MatrixView<'_> {
        self.mapped.as_ref().unwrap_or(&self.points).view()
    }

    #[inline(always)]
    pub fn scale(&self, point: usize) -> f64 {
        self.scales.get(point).copied().unwrap_or(1.0)
    }

    /// The [`scale`](Self::scale) of every point, or nothing if they are all 1.
    pub fn scales(&self) -> &[f64] {
        &self.scales
    }

    /// Writes the reduced coordinates of one point.
    #[inline(always)]
    pub fn read_point(&self, point: usize, reduced: &mut [f64]) {
        self.unscaled().read_row(point, reduced);
        if let Some(scale) = self.scales.get(point) {
            reduced.iter_mut().for_each(|value| *value *= scale);
        } else if matches!(*self.metric, Metric::PackedHamming) {
            bits::unpack_in_place(reduced);
        }
    }

    /// Starts to fetch a point that a loop over scattered `points` will soon read.
    #[inline(always)]
    pub fn prefetch_ahead(&self, points: &[u32]) {
        if let Some(&point) = points.get((512 / self.dimensions()).clamp(2, 12)) {
            let (point, size) = (point as usize, self.point_bytes());
            prefetch(self.unscaled().bytes().get(point * size..(point + 1) * size).unwrap_or_default());
            prefetch(self.scales.get(point..point + 1).unwrap_or_default());
        }
    }

    /// Starts to fetch the first of these points, as many as the cache holds with room to spare.
    pub fn prefetch_all(&self, points: &[u32]) {
        let (rows, size) = (self.unscaled().bytes(), self.point_bytes());
        for point in points.iter().take((24 << 10) / size.max(1)).map(|&point| point as usize) {
            prefetch(self.scales.get(point..point + 1).unwrap_or_default());
            prefetch(rows.get(point * size..(point + 1) * size).unwrap_or_default());
        }
    }

    /// Gives `each` the reduced coordinates of these points.
    pub fn for_each_point(&self, points: &[u32], mut each: impl FnMut(&[f64])) {
        let mut reduced = vec![0.0; self.dimensions()];
        for position in 0..points.len() {
            self.prefetch_ahead(&points[position..]);
            self.read_point(points[position] as usize, &mut reduced);
            each(&reduced);
        }
    }

    /// The reduced coordinates of these points.
    pub fn gather(&self, points: &[u32]) -> Vec<f64> {
        let mut gathered = with_capacity(points.len() * self.dimensions());
        self.for_each_point(points, |reduced| gathered.extend_from_slice(reduced));
        gathered
    }

    /// Whether every reduced coordinate is a whole number from 0 to 255.
    pub fn is_bytes(&self) -> bool {
        self.scales.is_empty() && self.unscaled().width() == Width::U8
    }

    /// The memory of the points.
    pub fn bytes(&self) -> usize {
        let map = if let Metric::Mahalanobis { map } = &*self.metric { size_of_val(map.weights()) } else { 0 };
        map + self.points.bytes() + self.mapped.as_ref().map_or(0, Points::bytes) + size_of_val(&self.scales[..])
    }

    /// Measures `points` from a reduced query, and offers them to the collector.
    pub fn offer(&self, isa: Isa, query: &[f64], mut points: impl Iterator<Item = u32>, collector: &mut Collector) {
        const STEP: usize = 64;
        let (mut picked, mut distances) = ([0; STEP], [0.0; STEP]);
        loop {
            let count = picked.iter_mut().zip(&mut points).map(|(slot, point)| *slot = point).count();
            self.measure(isa, query, &picked[..count], &mut distances[..count]);
            picked.iter().zip(&distances[..count]).for_each(|(&point, &distance)| collector.offer(distance, point));
            if count < STEP {
                return;
            }
        }
    }

    /// The reduced coordinates of `rows`.
    pub fn reduced(&self, isa: Isa, rows: MatrixView) -> Vec<f64> {
        let mut reduced = zeroed(rows.rows() * self.dimensions());
        self.reduce(isa, rows, &mut reduced);
        reduced
    }

    /// Writes the reduced coordinates of `rows`.
    pub fn reduce(&self, isa: Isa, rows: MatrixView, reduced: &mut [f64]) {
        if !self.is_mapping() && !matches!(*self.metric, Metric::Cosine | Metric::PackedHamming) {
            return vectorized!(isa, rows.read_rows(reduced));
        }
        let reduced = reduced.chunks_exact_mut(self.dimensions()).enumerate();
        let mut given = vec![0.0; if self.is_mapping() { rows.columns() } else { 0 }];
        vectorized!(isa, {
            for (row, reduced) in reduced {
                rows.read_row(row, if self.is_mapping() { &mut given } else { reduced });
                match &*self.metric {
                    Metric::Cosine => to_unit_length(reduced),
                    Metric::PackedHamming => bits::unpack_in_place(reduced),
                    Metric::Mahalanobis { map } => {
                        given.iter_mut().zip(self.origin.iter()).for_each(|(value, origin)| *value -= origin);
                        map.apply(&given, reduced);
                    }
                    Metric::Haversine => to_sphere(given[0].to_radians(), given[1].to_radians(), reduced),
                    Metric::HaversineRadians => to_sphere(given[0], given[1], reduced),
                    _ => {}
                }
            }
        });
    }

    /// Writes the true distance from a reduced query to each of the `picked` points.
    pub fn measure(&self, isa: Isa, query: &[f64], picked: &[u32], distances: &mut [f64]) {
        self.measure_among(isa, query, (self.unscaled(), &self.scales), picked, distances);
    }

    /// As [`measure`](Self::measure), for several queries with a few points each. Their distances follow one another.
    pub fn measure_lists(&self, isa: Isa, lists: &[(&[f64], &[u32])], distances: &mut Vec<f64>) {
        distances.resize(lists.iter().map(|list| list.1.len()).sum(), 0.0);
        if *self.metric == Metric::Euclidean && self.columns() < exact::LANES {
            return with_values!(self.points().values(), |values| exact::measure_lists(isa, lists, values, distances));
        }
        let (rows, size, mut left) = (self.unscaled(), self.point_bytes(), &mut distances[..]);
        for &point in lists.iter().flat_map(|list| list.1).take(512) {
            prefetch(&rows.bytes()[point as usize * size..][..size.min(64)]);
        }
        for &(query, picked) in lists {
            self.measure_among(
                isa,
                query,
                (rows, &self.scales),
                picked,
                left.split_off_mut(..picked.len()).unwrap_or_default(),
            );
        }
    }

    /// As [`measure`](Self::measure), for points that may lie in a file and not be verified yet.
    pub fn fetch_and_measure(&self, isa: Isa, query: &[f64], picked: &[u32], distances: &mut [f64]) -> Result<()> {
        match if self.mapped.is_none() { self.points.fetch(picked)? } else { None } {
            None => self.measure(isa, query, picked, distances),
            Some(rows) => {
                let scales: Vec<f64> = picked.iter().map(|&point| self.scale(point as usize)).collect();
                let all: Vec<u32> = (0..picked.len() as u32).collect();
                self.measure_among(isa, query, (rows.view(), &scales), &all, distances);
            }
        }
        Ok(())
    }

    fn measure_among(
        &self,
        isa: Isa,
        query: &[f64],
        (rows, scales): (MatrixView, &[f64]),
        picked: &[u32],
        distances: &mut [f64],
    ) {
        let in_form = |form, distances: &mut [f64]| {
            with_values!(rows.values(), |values| {
                exact::measure(isa, form, query, (values, scales), picked, distances)
            });
        };
        macro_rules! row_by_row {
            ($metric:expr) => {{
                let mut row = vec![0.0; query.len()];
                vectorized!(isa, {
                    for (&point, distance) in picked.iter().zip(distances) {
                        rows.read_row(point as usize, &mut row);
                        *distance = $metric.distance(query, &row);
                    }
                })
            }};
        }
        match (&*self.metric, self.form()) {
            (Metric::BruteForce { metric }, _) => row_by_row!(metric),
            (Metric::Gower(gower), _) => row_by_row!(gower),
            (Metric::PackedHamming, _) => bits::measure(isa, query, rows.bytes(), picked, distances),
            (Metric::Cosine, _) if query.iter().all(|&value| value == 0.0) => distances.fill(1.0),
            (Metric::Cosine, _) => {
                in_form(Form::ScaledSquares, distances);
                for (&point, distance) in picked.iter().zip(distances) {
                    *distance = if scales[point as usize] == 0.0 { 1.0 } else { cosine_from_squares(*distance) };
                }
            }
            (_, form) => {
                in_form(form.unwrap_or(Form::Euclidean), distances);
                if let Some(radius) = self.sphere_radius() {
                    distances.iter_mut().for_each(|distance| *distance = arc_from_chord(*distance, radius));
                }
            }
        }
    }

    /// A distance in [`form`](Self::form) that no point within the true distance `bound` exceeds. Its margin covers the
    /// rounding of the scorer. A zero vector under cosine lies at the origin, which is nearer than its true distance.
    pub fn reduced_bound(&self, bound: f64) -> f64 {
        let reduced = match (&*self.metric, self.sphere_radius()) {
            (Metric::Cosine, _) => (2.0 * bound.max(COSINE_NOISE)).sqrt(),
            (_, Some(radius)) if bound >= 3.0 * radius => f64::INFINITY,
            (_, Some(radius)) => 2.0 * (bound / radius / 2.0).sin(),
            _ => bound,
        };
        reduced + reduced.abs() * 1e-10
    }

    /// A distance in [`form`](Self::form) up to which every point is within the true distance `bound`, zero vectors
    /// under cosine aside.
    pub fn reduced_floor(&self, bound: f64) -> f64 {
        let reduced = match (&*self.metric, self.sphere_radius()) {
            (Metric::Cosine, _) => (2.0 * bound).sqrt(),
            (_, Some(radius)) => 2.0 * (bound / radius / 2.0).min(std::f64::consts::FRAC_PI_2).sin(),
            _ => bound,
        };
        reduced * (1.0 - 1e-10)
    }

    /// How far rounding can move a row's mapped coordinates.
    #[inline]
    pub(super) fn rounding_of(&self, row: MatrixView) -> f64 {
        let Metric::Mahalanobis { map } = &*self.metric else { return 0.0 };
        let reach = |value: f64, (origin, gain): (&f64, &f64)| (value - origin).abs() * gain;
        let terms = self.origin.iter().zip(map.gains());
        let total: f64 = with_values!(row.values(), |values| values
            .iter()
            .zip(terms)
            .map(|(&value, term)| reach(widen(value), term))
            .sum());
        (row.columns() + 2) as f64 * f64::EPSILON * total
    }

    /// Whether hits have to pass through [`mapped_query`](Self::mapped_query).
    pub fn rounds_points(&self) -> bool {
        matches!(*self.metric, Metric::Mahalanobis { .. })
    }

    pub fn is_mapping(&self) -> bool {
        matches!(*self.metric, Metric::Mahalanobis { .. } | Metric::Haversine | Metric::HaversineRadians)
    }

    fn sphere_radius(&self) -> Option<f64> {
        match *self.metric {
            Metric::Haversine => Some(EARTH_RADIUS_KM),
            Metric::HaversineRadians => Some(1.0),
            _ => None,
        }
    }

    fn map_all(&mut self, exec: &Exec) -> Result<()> {
        let (points, dimensions) = (self.points.view(), self.dimensions());
        let step = (PASS_VALUES / 16 / dimensions).max(1);
        let mut reduced = zeroed(self.len() * dimensions);
        let blocks = crate::exec::ranges(self.len(), step).zip(reduced.chunks_mut(step * dimensions));
        let roundings = exec.map(blocks, |(rows, into)| {
            self.reduce(exec.isa(), points.slice(rows.clone()), into);
            Ok(rows.map(|row| self.rounding_of(points.slice(row..row + 1))).fold(0.0, f64::max))
        })?;
        self.rounding = roundings.into_iter().fold(0.0, f64::max);
        self.mapped = Some(Matrix::new(reduced, dimensions)?.into());
        Ok(())
    }
}
