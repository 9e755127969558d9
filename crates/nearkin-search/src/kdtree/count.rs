//! Counting the rows within some radii of each query, without listing them.

use nearkin_kernels::tree::{Counter, Shell, Weights};

use super::search::Work;
use super::tree::Tree;
use crate::collect::Groups;
use crate::request::Request;
use crate::tuning::kdtree::WORK_BETWEEN_CHECKS;
use crate::{Exec, Metric, Result};

/// A tree, and how many rows each of its points and boxes stands for.
pub(crate) struct CountingTree {
    pub tree: std::sync::Arc<Tree>,
    weights: Weights,
}

impl CountingTree {
    /// Only the points that `request` allows count.
    pub fn new(tree: std::sync::Arc<Tree>, request: Request, groups: &Groups) -> Self {
        let rows = |point| if request.allows(point) { groups.members(&point).len() as u32 } else { 0 };
        Self { weights: Weights::new(tree.shape, &tree.points, rows), tree }
    }

    pub fn bytes(&self) -> usize {
        self.weights.bytes()
    }

    /// Gives `visit` the rows within each of the ascending `radii` of each of the reduced `queries`.
    pub fn count(
        &self,
        (request, groups): (Request, &Groups),
        (queries, radii): (&[f64], &[f64]),
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &mut [usize]),
    ) -> Result<Work> {
        let (tree, space, isa) = (&*self.tree, request.space, exec.isa());
        let (view, scale, floor) = (tree.view(), tree.packed.transform.scale, tree.floor(space));
        let shell = |radius: &f64| Shell {
            inner: (space.reduced_floor(radius.max(0.0)) * scale) as f32,
            outer: (space.reduced_bound(radius.max(0.0)) * scale) as f32,
        };
        let (shells, others) = (Vec::from_iter(radii.iter().map(shell)), tree.left_out(request));
        let (mut counter, mut counts) = (Counter::default(), vec![0; radii.len()]);
        let (mut place, mut distances) = (vec![0.0; tree.columns.len()], Vec::new());
        let (mut measured, mut next_check) = (0, WORK_BETWEEN_CHECKS);
        let mut add_measured = |query: &[f64], points: &[u32], only: Option<&[usize]>, counts: &mut [usize]| {
            distances.resize(points.len(), 0.0);
            space.measure(isa, query, points, &mut distances);
            for (at, (point, &distance)) in points.iter().zip(&distances).enumerate() {
                let among = only.map_or(0..radii.len(), |only| only[at]..only[at] + 1);
                let rows = groups.members(point).len();
                among.filter(|&radius| distance <= radii[radius]).for_each(|radius| counts[radius] += rows);
            }
            points.len()
        };
        for (position, _) in tree.by_leaf(tree.splits.homes(queries, space.dimensions())) {
            let query = &queries[position as usize * space.dimensions()..][..space.dimensions()];
            if *space.metric() == Metric::Cosine && query.iter().all(|&value| value == 0.0) {
                // A zero vector has no direction.
                counts.fill(0);
                measured += add_measured(query, &Vec::from_iter(request.points()), None, &mut counts);
            } else {
                let slack = tree.packed.transform.place_query(query, &tree.columns, floor, &mut place);
                counter.count(isa, (&view, &self.weights), (&place, slack), &shells, &mut counts);
                if !(counter.doubtful.is_empty() && others.is_empty()) {
                    measured += add_measured(query, &counter.doubtful, Some(&counter.doubtful_radii), &mut counts);
                    measured += add_measured(query, &others, None, &mut counts);
                }
            }
            visit(position as usize, &mut counts);
            if counter.opened + measured >= next_check {
                exec.check()?;
                next_check = counter.opened + measured + WORK_BETWEEN_CHECKS;
            }
        }
        Ok(Work { opened: counter.opened, measured })
    }
}
