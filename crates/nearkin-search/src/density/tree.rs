//! A k-d tree that takes a whole node at once where the kernel hardly varies over it (Gray and Moore, 2003).

use nearkin_kernels::density::{self, BLOCK_ROWS, Kernel, KernelSum, Lanes};
use nearkin_kernels::exact::Form;

use crate::exec::{Isa, ranges};
use crate::metric::Space;
use crate::{Exec, MatrixView, Metric, Result, ensure};

/// How far a sum may be off: by `absolute` plus `relative` times itself. With zeros, only by rounding.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

/// Weighted rows, ready for sums of any kernel and bandwidth.
pub struct DensityTree {
    /// It reduces the queries as it did the rows.
    space: Space,
    form: Form,
    nodes: Vec<Node>,
    /// For each node and coordinate, the least and the greatest value.
    boxes: Vec<[f64; 2]>,
    /// For each block: its coordinates, and then its weights.
    blocks: Vec<Lanes>,
}

struct Node {
    blocks: std::ops::Range<usize>,
    weight: f64,
    /// The first child follows its parent. `None` for a leaf.
    fork: Option<Fork>,
}

#[derive(Clone, Copy)]
struct Fork {
    coordinate: usize,
    value: f64,
    second: usize,
}

/// What a tree is built from.
struct Rows<'a> {
    coordinates: &'a [f64],
    weights: Option<&'a [f64]>,
}

impl DensityTree {
    /// `None` if boxes do not bound the metric. Some row has a weight above zero, and none has less.
    pub fn new(rows: MatrixView, weights: Option<&[f64]>, metric: &Metric, exec: &Exec) -> Result<Option<Self>> {
        let form = match metric {
            Metric::Euclidean | Metric::Mahalanobis { .. } | Metric::HaversineRadians => Form::Euclidean,
            Metric::Manhattan => Form::Manhattan,
            Metric::Chebyshev => Form::Chebyshev,
            &Metric::Minkowski { p } => Form::Minkowski(p),
            _ => return Ok(None),
        };
        metric.check(rows, exec)?;
        ensure!(weights.is_none_or(|all| all.len() == rows.rows()), "there is not one weight for each row");
        let has_weight = |&row: &u32| weights.is_none_or(|weights| weights[row as usize] > 0.0);
        let mut order: Vec<(f64, u32)> = (0..rows.rows() as u32).filter(has_weight).map(|row| (0.0, row)).collect();
        ensure!(!order.is_empty(), "a density needs a row with some weight");
        let space = Space::new(rows.slice(0..1).to_matrix(exec)?, metric.clone(), exec)?;
        let coordinates = space.reduced(exec.isa(), rows);
        let mut tree = Self { space, form, nodes: Vec::new(), boxes: Vec::new(), blocks: Vec::new() };
        tree.grow(&Rows { coordinates: &coordinates, weights }, &mut order, exec)?;
        Ok(Some(tree))
    }

    /// Adds the node of the rows in `order`, beside each of which there is room for a sort key.
    fn grow(&mut self, rows: &Rows, order: &mut [(f64, u32)], exec: &Exec) -> Result<()> {
        exec.check()?;
        let (width, node, first) = (self.space.dimensions(), self.nodes.len(), self.block_count());
        let row = |row: u32| &rows.coordinates[row as usize * width..][..width];
        let mut sides = vec![[f64::INFINITY, f64::NEG_INFINITY]; width];
        for &(_, position) in &*order {
            for ([low, high], &value) in sides.iter_mut().zip(row(position)) {
                (*low, *high) = (if value < *low { value } else { *low }, if value > *high { value } else { *high });
            }
        }
        self.boxes.extend(&sides);
        let blocks = order.len().div_ceil(BLOCK_ROWS);
        self.nodes.push(Node { blocks: first..first + blocks, weight: 0.0, fork: None });

        // With more coordinates, small boxes rule out too little to repay their bounds.
        if blocks <= if width <= 3 { 1 } else { 4 } {
            for block in order.chunks(BLOCK_ROWS) {
                let at = |lane: usize| block.get(lane).unwrap_or(&block[0]).1;
                self.blocks.extend((0..width).map(|coordinate| std::array::from_fn(|lane| row(at(lane))[coordinate])));
                let weight = |&(_, row): &(f64, u32)| rows.weights.map_or(1.0, |weights| weights[row as usize]);
                self.blocks.push(std::array::from_fn(|lane| block.get(lane).map_or(0.0, weight)));
                self.nodes[node].weight += block.iter().map(weight).sum::<f64>();
            }
            return Ok(());
        }
        let length = |coordinate: &usize| sides[*coordinate][1] - sides[*coordinate][0];
        let coordinate = (0..width).max_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or(0);
        order.iter_mut().for_each(|(key, position)| *key = row(*position)[coordinate]);
        let middle = blocks / 2 * BLOCK_ROWS;
        let value = order.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0)).1.0;
        self.grow(rows, &mut order[..middle], exec)?;
        let second = self.nodes.len();
        self.grow(rows, &mut order[middle..], exec)?;
        self.nodes[node].weight = self.nodes[node + 1].weight + self.nodes[second].weight;
        self.nodes[node].fork = Some(Fork { coordinate, value, second });
        Ok(())
    }

    fn block_count(&self) -> usize {
        self.blocks.len() / (self.space.dimensions() + 1)
    }

    /// The logarithm of Σ weight · kernel(distance / `bandwidth`) for each query.
    pub fn log_sums(
        &self,
        queries: MatrixView,
        kernel: Kernel,
        bandwidth: f64,
        tolerance: Tolerance,
        exec: &Exec,
    ) -> Result<Vec<f64>> {
        let (columns, given) = (self.space.points().columns(), queries.columns());
        ensure!(given == columns, "the queries have {given} columns, but the rows have {columns}");
        ensure!(bandwidth > 0.0, "the bandwidth is {bandwidth}, but it must be positive");
        self.space.metric().check(queries, exec)?;
        let (mut sums, step) = (vec![0.0; queries.rows()], ((1 << 15) / self.block_count()).clamp(16, 256));
        exec.for_each(ranges(queries.rows(), step).zip(sums.chunks_mut(step)), |(block, sums)| {
            let reduced = self.space.reduced(exec.isa(), queries.slice(block));
            for (query, log_sum) in reduced.chunks_exact(self.space.dimensions()).zip(sums) {
                let (sum, is_exact) =
                    (KernelSum::new(kernel, bandwidth), tolerance.absolute == 0.0 && tolerance.relative < 1e-6);
                let mut walk =
                    Walk { tree: self, isa: exec.isa(), query, tolerance, is_exact, sum, least: 0.0, unit: sum.shift };
                walk.visit(0);
                *log_sum = libm::log(walk.sum.scaled) + walk.sum.shift;
            }
            Ok(())
        })?;
        Ok(sums)
    }

    /// The true distance for one between reduced coordinates.
    #[inline(always)]
    fn true_distance(&self, reduced: f64) -> f64 {
        if self.is_on_sphere() { 2.0 * libm::asin((reduced / 2.0).min(1.0)) } else { reduced }
    }

    fn is_on_sphere(&self) -> bool {
        matches!(self.space.metric(), Metric::HaversineRadians)
    }
}

/// One query's way through the tree, nearer child first, so that its sum is soon large enough to dismiss far nodes.
struct Walk<'a> {
    tree: &'a DensityTree,
    isa: Isa,
    query: &'a [f64],
    tolerance: Tolerance,
    /// Whether the tolerance is too small to take any but negligible nodes at once.
    is_exact: bool,
    sum: KernelSum,
    /// The absolute tolerance in the sum's units, and the shift that it was found for.
    least: f64,
    unit: f64,
}

impl Walk<'_> {
    fn visit(&mut self, number: usize) {
        let (tree, width) = (self.tree, self.query.len());
        let node = &tree.nodes[number];
        let [near, far] = self.distance_range(&tree.boxes[number * width..][..width]);
        let terms = self.sum.term(near).zip(self.sum.term(far));
        let allowed = self.allowed_error() / tree.nodes[0].weight;
        // Where even the farthest row counts, and every one must be summed, the bounds below would be taken in vain.
        let is_all_needed = self.is_exact && terms.is_some_and(|(_, least)| least > allowed);
        if let Some((most, least)) = terms.filter(|(most, least)| (most - least) / 2.0 <= allowed) {
            self.sum.scaled += node.weight * (most + least) / 2.0;
        } else if let Some(Fork { coordinate, value, second }) = node.fork.filter(|_| !is_all_needed) {
            let children = if self.query[coordinate] < value { [number + 1, second] } else { [second, number + 1] };
            children.into_iter().for_each(|child| self.visit(child));
        } else {
            let mut distances = [0.0; BLOCK_ROWS];
            for block in node.blocks.clone().map(|block| &tree.blocks[block * (width + 1)..][..=width]) {
                density::distances(self.isa, tree.form, block, self.query, &mut distances);
                if tree.is_on_sphere() {
                    distances = distances.map(|chord| tree.true_distance(chord));
                }
                self.sum.add(self.isa, &distances, &block[width]);
            }
        }
    }

    /// The error that all the rows together may add, in the sum's units. A node may add its share by weight.
    fn allowed_error(&mut self) -> f64 {
        let Tolerance { absolute, relative } = self.tolerance;
        if absolute > 0.0 && (self.unit != self.sum.shift || self.unit == 0.0) {
            (self.least, self.unit) = (absolute * libm::exp(-self.sum.shift), self.sum.shift);
        }
        // The sum so far may itself be too large, by that same share.
        (self.least + relative.max(f64::EPSILON / 2.0) * self.sum.scaled) / (1.0 + relative)
    }

    /// The distances to the nearest and the farthest place in a box, in the same order of operations as a row's.
    fn distance_range(&self, sides: &[[f64; 2]]) -> [f64; 2] {
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let gaps = sides.iter().zip(self.query).map(|(&[low, high], &value)| {
            [larger(larger(low - value, value - high), 0.0), larger(value - low, high - value)]
        });
        macro_rules! fold {
            ($join:expr) => {
                gaps.fold([0.0f64; 2], |totals, gaps| [$join(totals[0], gaps[0]), $join(totals[1], gaps[1])])
            };
        }
        let reduced = match self.tree.form {
            _ if sides.len() == 1 => fold!(|_, gap| gap),
            Form::Manhattan => fold!(|total, gap| total + gap),
            Form::Chebyshev => fold!(larger),
            Form::Minkowski(p) => fold!(|total, gap: f64| total + gap.powf(p)).map(|total| total.powf(1.0 / p)),
            _ => fold!(|total, gap| total + gap * gap).map(f64::sqrt),
        };
        reduced.map(|distance| self.tree.true_distance(distance))
    }
}
