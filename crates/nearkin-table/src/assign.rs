//! Giving each column of a training table its role.

use nearkin_search::Result;

use super::geography::latitude_and_longitude;
use super::infer::is_named_id;
use super::roles::Given;
use super::target::with_target;
use super::units::{Units, holds_durations, in_seconds};
use super::{ColumnKind, Field, Role, Roles, Schema, Table, Target};

impl Schema {
    /// Gives each column a role, judging by the rows that have a target.
    pub fn infer(table: &Table, roles: &Roles) -> Result<Self> {
        if table.rows() == 0 {
            return Err(table.origin.error(None, None, "there are no rows"));
        }
        let target = table.positions(roles.target.as_slice())?.pop();
        let units = units_of(table, roles, target)?;
        let converted = |&position: &usize| Some((position, in_seconds(&table.columns[position], &table.origin)?));
        let converted = table.replacing(units.durations.iter().filter_map(converted).collect());
        let table = converted.as_ref().unwrap_or(table);
        let target_type = target.map(|position| Target::infer(table.cells(position), roles.task)).transpose()?;
        let table = match target.zip(target_type.as_ref()) {
            Some((position, (target, _))) => with_target(table, position, target)?.table,
            None => std::borrow::Cow::Borrowed(table),
        };
        let given = Given::new(&table, roles, target)?;
        let mut fields = Vec::new();
        for (position, column) in table.columns.iter().enumerate() {
            let (role, reason) = match &target_type {
                Some((_, reason)) if target == Some(position) => (Role::Target, reason.clone()),
                _ => given.role(&table, position, roles.every_number)?,
            };
            fields.push(Field { name: column.name.clone(), role, reason });
        }
        given.ensure_a_feature(&table, &mut fields)?;
        let order = if given.columns.is_empty() { (0..fields.len()).collect() } else { given.columns.clone() };
        let mut features = order.into_iter().filter(|&position| fields[position].role.is_feature()).collect();
        if roles.geographic {
            choose_coordinates(&mut fields, &mut features, &given);
        }
        let id = given.id.or_else(|| inferred_id(&fields, &table));
        let target = target_type.map(|(target, _)| target);
        let is_aside =
            |&position: &usize| table.columns[position].kind.is_aside() && !fields[position].role.is_feature();
        let asides = (0..fields.len()).filter(is_aside).collect();
        let first_index = table.columns.iter().find_map(|column| column.kind.first_index());
        Ok(Self {
            fields,
            features,
            id,
            target,
            unnamed: table.origin.unnamed,
            asides,
            first_index,
            geographic: roles.geographic,
            mixed: false,
            units: Some(units),
            derived: Vec::new(),
        })
    }
}

/// Text that spells durations is taken for them, unless it is the target or the id.
fn units_of(table: &Table, roles: &Roles, target: Option<usize>) -> Result<Units> {
    let id = table.positions(roles.id.as_slice())?.pop();
    let is_duration = |&at: &usize| holds_durations(&table.columns[at], ![target, id].contains(&Some(at)));
    Ok(Units { durations: (0..table.columns.len()).filter(is_duration).collect(), in_days: table.origin.workbook })
}

/// Puts latitude before longitude, and leaves out any other column that the user did not ask for.
fn choose_coordinates(fields: &mut [Field], features: &mut Vec<usize>, given: &Given) {
    let is_number = |position: &usize| matches!(fields[*position].role, Role::Number { .. });
    let numbers: Vec<_> = features.iter().copied().filter(is_number).collect();
    let names: Vec<_> = numbers.iter().map(|&position| fields[position].name.as_str()).collect();
    let Some(pair) = latitude_and_longitude(&names).map(|pair| pair.map(|at| numbers[at])) else { return };
    let others = std::mem::replace(features, pair.into());
    for other in others.into_iter().filter(|position| !pair.contains(position)) {
        if given.is_used(other) {
            features.push(other);
        } else {
            (fields[other].role, fields[other].reason) = (Role::Dropped, "neither latitude nor longitude".into());
        }
    }
}

/// The first column that is named like an id, or else that its source gives as one, or else that looks like one.
fn inferred_id(fields: &[Field], table: &Table) -> Option<usize> {
    let ids = || (0..fields.len()).filter(|&position| fields[position].role == Role::Id);
    let declared = || ids().find(|&position| table.columns[position].kind == ColumnKind::RowNames);
    ids().find(|&position| is_named_id(&fields[position].name)).or_else(declared).or_else(|| ids().next())
}
