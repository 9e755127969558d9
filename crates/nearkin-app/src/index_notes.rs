//! What the user of a new index should know about the columns of its table.

use nearkin::table::{IndexOptions, Role, Schema};
use nearkin::text::quoted;
use nearkin::{Exec, Index, Message, MetricKind, Position, Result, Setting, message};
use nearkin_search::moments::Moments;
use nearkin_search::random;

/// A column with this share of the variance decides the neighbours nearly alone.
const SWAMPING_SHARE: f64 = 0.95;
const SAMPLE: usize = 2048;

/// Names the columns that were left out without being asked to.
pub(crate) fn left_out(schema: &Schema, options: &IndexOptions) -> Option<Message> {
    let unused = schema.fields().iter().filter(|field| !field.role.is_feature() && field.role != Role::Id);
    let names: Vec<&str> =
        unused.filter(|field| !options.attributes.contains(&field.name)).map(|field| field.name.as_str()).collect();
    if !options.roles.columns.is_empty() || names.len() <= options.roles.drop.len() {
        return None;
    }
    let listed = format!("these columns are not indexed: {}", names.join(", "));
    Some(match options.metric {
        MetricKind::Gower => listed.into(),
        _ => message![listed, "; ", Setting::to("metric", "gower"), " measures categories and dates too"],
    })
}

/// Names a column of numbers whose spread hides the others'.
pub(crate) fn swamping(index: &Index, schema: &Schema, exec: &Exec) -> Result<Option<Message>> {
    let is_unscaled = index.metric().kind().is_some_and(|kind| kind.is_minkowski() || kind == MetricKind::Cosine);
    let are_numbers = schema.features().all(|field| matches!(field.role, Role::Number { .. }));
    if !is_unscaled || !are_numbers || index.rows() < 3 {
        return Ok(None);
    }
    let positions: Vec<Position> = random::positions(index.rows(), SAMPLE, 0);
    let (sample, all) = (index.select(positions.iter().copied())?, Vec::from_iter(0..positions.len() as u32));
    let variances = sample.view().map_columns(&all, exec, |_, values| Moments::of(values).deviation.powi(2))?;
    let total: f64 = variances.iter().sum();
    let swamps = |&(_, &variance): &(_, &f64)| variance > SWAMPING_SHARE * total && variance < total;
    Ok(schema.features().zip(&variances).find(swamps).map(|(field, _)| {
        let cause =
            format!("column {} varies so much more than the others that it decides the distance", quoted(&field.name));
        message![cause, "; ", Setting::to("metric", "gower"), " gives each column the same range"]
    }))
}
