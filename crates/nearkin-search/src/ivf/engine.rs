//! The partitions together with what has been measured about them, and the search of one batch on them.

use super::calibration::{Calibration, Setting};
use super::families::Strangers;
use super::partitions::Partitions;
use super::pilots::{Pilots, pilot_count};
use super::router::Shape;
use super::sweep::{Sweep, rank_under_filter};
use super::{Approximation, Subject};
use crate::collect::KOrRadius;
use crate::cost;
use crate::metric::Space;
use crate::planner::Planner;
use crate::request::{Request, Workload};
use crate::store::{Reader, Writer};
use crate::{Exec, Matrix, Result, ensure};

/// The values of k whose recall is measured.
const MEASURED_KS: [usize; 4] = [1, 10, 100, 1000];
/// The partitions are used only where they are counted to be this many times as fast as exact search.
const GAIN: f64 = 1.5;

pub(super) struct Calibrated {
    pub partitions: Partitions,
    pub calibration: Calibration,
}

impl Calibrated {
    /// Measures the partitions of `points`, on `samples` or else on the first points. `None` if they gain nothing, or if
    /// they have grown since their training and so cannot be measured.
    pub fn measure(
        (partitions, has_grown): (Partitions, bool),
        Subject { request, forced }: Subject,
        (points, samples): (&[u32], Option<&Matrix>),
        options: Approximation,
        exec: &Exec,
    ) -> Result<Option<Self>> {
        let ks = &MEASURED_KS[..MEASURED_KS.partition_point(|&k| k * if forced { 2 } else { 40 } < points.len())];
        if ks.is_empty() {
            return Ok(None);
        }
        let held_out = &points[..pilot_count(points.len())];
        let (queries, own) = match samples {
            Some(samples) => (request.space.reduced(exec.isa(), samples.view()), Vec::new()),
            None => (request.space.gather(held_out), held_out.to_vec()),
        };
        // A planner of its own, so that what exact search builds is dropped again.
        let exact = Planner::default();
        let pilots = Pilots::new(request, queries, own, ks, &exact, exec)?;
        let (quiet, recall) = (exec.silent(), options.recall);
        let strangers =
            if samples.is_none() { Strangers::find(request, held_out, &pilots, &exact, exec)? } else { None };
        let mut calibration = match &strangers {
            None => Calibration::measure(&partitions, request, &pilots, ks, recall, &quiet)?,
            // Families that the centroids have not seen are harder to find than the strangers can show.
            Some(_) if has_grown => return Ok(None),
            Some(strangers) => {
                let theirs = strangers.calibrate(request.space, points, ks, options, &exact, exec)?;
                let mut calibration = Calibration::new(&partitions, theirs.router.shape, theirs.settings);
                calibration.also_serve(&partitions, request, &pilots, recall, &quiet)?;
                calibration
            }
        };
        let mut gainful = 0;
        for setting in &calibration.settings {
            let request = Request { k_or_radius: KOrRadius::Nearest(setting.k), ..request };
            let exact_cycles = match strangers {
                None => exact.plan(request, Workload::NONE, exec)?.cycles(request, exec.isa()),
                // The planner's figure is for stored points, which find their relatives at once.
                Some(_) => cost::scan(request, request.count(), cost::byte_point(request.space, exec.isa())),
            };
            if !forced && GAIN * setting.cycles > exact_cycles {
                break;
            }
            gainful += 1;
        }
        calibration.settings.truncate(gainful);
        Ok((gainful > 0).then_some(Self { partitions, calibration }))
    }

    /// How a batch is searched, unless exact search is needed or as fast.
    pub fn sweep<'a>(
        &'a self,
        Subject { request, forced }: Subject<'a>,
        queries: usize,
        exec: &'a Exec,
    ) -> Option<Sweep<'a>> {
        let (Self { partitions, calibration }, KOrRadius::Nearest(k)) = (self, request.k_or_radius) else {
            return None;
        };
        if request.allowed.is_some() && !forced {
            let (space, count) = (request.space, request.count());
            let wider = calibration.setting(rank_under_filter(k, count as f64 / space.len() as f64))?;
            let scan = cost::scan(request, count, cost::byte_point(space, exec.isa()));
            if cost::exhaustive(request).min(scan + cost::packing(space, count) / queries as f64) < wider.cycles {
                return None;
            }
        }
        Some(Sweep { partitions, calibration, request, setting: calibration.setting(k)?, exec })
    }

    pub fn renumbered(&self, number: impl Fn(u32) -> u32, exec: &Exec) -> Result<Self> {
        let Calibration { router, settings } = &self.calibration;
        Ok(Self::of(self.partitions.renumbered(number, exec)?, router.shape, settings.clone()))
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>, exec: &Exec) -> Result<()> {
        writer.entry("index.router", &self.calibration.router.shape);
        writer.entry("index.settings", &self.calibration.settings);
        self.partitions.write(writer, exec)
    }

    pub fn read(reader: &Reader, space: &Space) -> Result<Option<Self>> {
        if !reader.has("index.router") {
            return Ok(None);
        }
        let settings: Vec<Setting> = reader.entry("index.settings")?;
        ensure!(settings.iter().all(|setting| setting.k > 0 && setting.cycles > 0.0), "a setting makes no sense");
        Ok(Some(Self::of(Partitions::read(reader, space)?, reader.entry("index.router")?, settings)))
    }

    fn of(partitions: Partitions, shape: Shape, settings: Vec<Setting>) -> Self {
        Self { calibration: Calibration::new(&partitions, shape, settings), partitions }
    }
}
