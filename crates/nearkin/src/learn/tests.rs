use std::sync::Arc;

use nearkin_kernels::learning::Falloff;
use rand::{RngExt, SeedableRng};

use super::curves::CurveLayer;
use super::layers::{Dense, Standardized, Weighted};
use super::lmnn::LargeMargin;
use super::nca::SoftNeighbors;
use super::train::{Layer, Loss, Pairs, Parameters, Prior};
use super::*;
use crate::encode::{CellKind, Cells};
use crate::random::Random;
use crate::{Exec, Matrix};

const ROWS: usize = 60;
const ANCHORS: usize = 40;

struct Sample {
    /// Two numbers and a category.
    rows: Matrix,
    classes: Vec<u32>,
    values: Vec<f64>,
    groups: Vec<u32>,
}

fn sample() -> Sample {
    let mut random = Random::seed_from_u64(3);
    let rows: Vec<f64> =
        (0..ROWS).flat_map(|row| [random.random(), random.random::<f64>().powi(3), (row % 3) as f64]).collect();
    let values: Vec<f64> = rows.chunks(3).map(|row| row[0] + row[1] + random.random::<f64>()).collect();
    let classes = values.iter().map(|value| *value as u32).collect();
    Sample {
        rows: Matrix::new(rows, 3).unwrap(),
        classes,
        values,
        groups: (0..ROWS as u32).map(|row| row / 2).collect(),
    }
}

fn standardized(rows: &Matrix) -> Standardized<'_> {
    Standardized::new(rows.view(), 0, &Exec::default()).unwrap()
}

fn parameters(count: usize) -> Parameters {
    let mut random = Random::seed_from_u64(count as u64);
    Parameters::new((0..count).map(|_| random.random_range(-0.7..0.7)).collect(), 0.0, Prior::Start(0.0))
}

/// Compares every parameter's gradient with finite differences.
fn assert_gradient(layer: &mut dyn Layer, loss: &mut dyn Loss) {
    const STEP: f32 = 1e-3;
    let (mut batch, exec): (Vec<u32>, _) = ((0..ROWS as u32).collect(), Exec::default());
    loss.prepare(&mut batch, ANCHORS, &mut Random::seed_from_u64(0));
    let mut evaluate =
        |layer: &mut dyn Layer| Pairs::default().differentiate(layer, loss, &batch, ANCHORS, &exec).unwrap() as f32;
    evaluate(layer);
    let gradients: Vec<Vec<f32>> = layer.parameters().iter().map(|parameters| parameters.gradient.clone()).collect();
    for (group, gradient) in gradients.iter().enumerate().filter(|(_, gradient)| !gradient.is_empty()) {
        let largest = gradient.iter().fold(0.0f32, |largest, slope| largest.max(slope.abs()));
        assert!(largest > 5e-3, "group {group} has no gradient to speak of");
        for (at, slope) in gradient.iter().enumerate() {
            let [above, below, here] = [STEP, -2.0 * STEP, STEP].map(|step| {
                layer.parameters()[group].values[at] += step;
                evaluate(layer)
            });
            // Where a step crosses a kink, only the difference to the other side is of use.
            let differences = [(above - below) / 2.0, above - here, here - below].map(|rise| rise / STEP);
            assert!(
                differences.iter().any(|difference| (difference - slope).abs() < 0.03 * largest),
                "group {group}, parameter {at}: {slope} against {differences:?}"
            );
        }
    }
}

#[test]
fn soft_neighbour_gradients_match_finite_differences() {
    let Sample { rows, classes, values, groups } = sample();
    for labels in [Labels::Classes(&classes), Labels::Values(&values)] {
        for falloff in [Falloff::Square, Falloff::Distance] {
            let loss = &mut SoftNeighbors::new(labels, &groups, falloff);
            assert_gradient(&mut Weighted::new(standardized(&rows), parameters(3)), loss);
            assert_gradient(&mut Dense::linear(standardized(&rows), parameters(9)), loss);
            assert_gradient(&mut Dense::linear(standardized(&rows), parameters(6)), loss);
        }
    }
}

#[test]
fn large_margin_gradients_match_finite_differences() {
    let Sample { rows, classes, .. } = sample();
    let mut loss = LargeMargin::new(rows.view(), &classes, LmnnOptions::default(), &Exec::default()).unwrap();
    assert_gradient(&mut Dense::linear(standardized(&rows), parameters(9)), &mut loss);
}

#[test]
fn curve_and_network_gradients_match_finite_differences() {
    let (Sample { rows, values, groups, .. }, exec) = (sample(), Exec::default());
    let mut cells = rows.view().to_f64();
    cells.iter_mut().step_by(15).for_each(|cell| *cell = f64::NAN);
    let cells = Cells::new(Arc::new(Matrix::new(cells, 3).unwrap()), &exec).unwrap();
    let (kinds, all) =
        ([CellKind::Number, CellKind::Number, CellKind::Category { levels: 3 }], (0..ROWS as u32).collect::<Vec<_>>());
    let mut curves = CurveLayer::new(&cells, &kinds, &all, Labels::Values(&values), &groups, 0, &exec).unwrap();
    let inputs = curves.outputs();
    curves.logarithms = parameters(inputs);
    let mut network = Dense::new(curves, parameters(inputs * 2), parameters((inputs + 1) * 4), parameters(4 * 2));
    assert_gradient(&mut network, &mut SoftNeighbors::new(Labels::Values(&values), &groups, Falloff::Distance));
}

#[test]
fn lmnn_is_finite_on_classes_that_are_apart_or_smaller_than_k() {
    let rows =
        Matrix::new(vec![0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0, 90.0, 90.0, 90.0, 91.0, 200.0, 0.0], 2).unwrap();
    for classes in [[0, 0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 1, 1, 2]] {
        let learned =
            lmnn(rows.view(), &classes, LmnnOptions::default(), Start::Identity, Training::default(), &Exec::default())
                .unwrap();
        assert!(learned.map.weights().iter().all(|weight| weight.is_finite()));
        assert!(learned.map.weights().iter().any(|weight| weight.abs() > 1e-3));
    }
}
