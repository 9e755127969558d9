//! The rows that a search may find.

use std::sync::Arc;

use arc_swap::ArcSwapOption;

use super::attributes::KeyTest;
use crate::collect::{Groups, Mask};

/// How many filters one version of an index remembers. Each takes a bit or two for each row.
const REMEMBERED: usize = 32;

pub(super) struct Filter {
    /// All of them hold a row.
    pub slots: Mask,
    /// Their points, and the allowed rows of each, unless every row is its own point.
    grouped: Option<(Mask, Groups)>,
}

impl Filter {
    pub fn new(slots: Mask, groups: &Groups) -> Self {
        let grouped = (!groups.are_distinct()).then(|| {
            let points = Mask::of(groups.points(), slots.members().map(|slot| groups.point_of(slot as usize)));
            let groups = groups.thinned(points.members(), |slot| slots.contains(slot));
            (points, groups)
        });
        Self { slots, grouped }
    }

    pub fn points(&self) -> &Mask {
        self.grouped.as_ref().map_or(&self.slots, |(points, _)| points)
    }

    pub fn groups(&self) -> Option<&Groups> {
        self.grouped.as_ref().map(|(_, groups)| groups)
    }
}

type Remembered = Arc<(Vec<KeyTest>, Arc<Filter>)>;

/// The filters of the latest conditions, so that a lone query under one of them makes no pass over the rows.
#[derive(Default)]
pub(super) struct RecentFilters(ArcSwapOption<Vec<Remembered>>);

impl RecentFilters {
    pub fn get_or_make(&self, tests: Vec<KeyTest>, make: impl FnOnce(&[KeyTest]) -> Filter) -> Arc<Filter> {
        let all = self.0.load();
        let recent = all.as_deref().map_or(&[][..], Vec::as_slice);
        if let Some(known) = recent.iter().find(|known| known.0 == tests) {
            return known.1.clone();
        }
        let filter = Arc::new(make(&tests));
        let latest = [Arc::new((tests, filter.clone()))].into_iter().chain(recent.iter().cloned());
        self.0.store(Some(Arc::new(latest.take(REMEMBERED).collect())));
        filter
    }

    pub fn bytes(&self) -> usize {
        let bytes =
            |filter: &Filter| filter.slots.bytes() + filter.grouped.as_ref().map_or(0, |(points, _)| points.bytes());
        self.0.load().as_deref().map_or(0, |recent| recent.iter().map(|known| bytes(&known.1)).sum())
    }
}
