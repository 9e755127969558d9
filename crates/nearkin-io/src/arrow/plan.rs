//! Which columns a source has, and which of them are converted.

use arrow_schema::{Field, Fields};

use super::convert::Converter;
use super::pandas::{PandasIndex, index_levels};
use crate::options::ReadOptions;

/// A converter for each field of a source, in order.
#[derive(Default)]
pub(crate) struct Plan {
    converters: Vec<Converter>,
}

impl Plan {
    pub fn add(&mut self, field: &Field) {
        self.converters.push(Converter::new(field));
    }

    /// Adds a column that is converted elsewhere.
    pub fn add_name(&mut self, name: &str) {
        self.add(&Field::new(name, arrow_schema::DataType::Null, true));
    }

    /// Adds each field, and then any named index that pandas left in its note alone.
    pub fn add_table(&mut self, fields: &Fields, pandas_note: Option<&String>) {
        let levels = index_levels(pandas_note);
        for field in fields {
            let is_index =
                levels.iter().any(|level| matches!(level, PandasIndex::Column(name) if name == field.name()));
            let counts_rows = field.name().starts_with("__index_level_") && field.data_type().is_integer();
            self.converters.push(Converter::new(field).declared(false, is_index && !counts_rows));
        }
        self.converters.extend(ranges(fields, levels));
    }

    /// How many converters [`add_table`](Self::add_table) adds.
    pub fn columns_of_table(fields: &Fields, pandas_note: Option<&String>) -> usize {
        fields.len() + ranges(fields, index_levels(pandas_note)).count()
    }

    /// `file_bytes` limits what the columns may take, unless they are in memory already.
    pub fn converters(mut self, options: &ReadOptions, file_bytes: Option<u64>) -> Vec<Converter> {
        let names: Vec<_> = self.converters.iter().flat_map(Converter::names).collect();
        let mut used = options.uses(&names).into_iter();
        self.converters.iter_mut().for_each(|converter| converter.prepare(&mut used, file_bytes));
        self.converters
    }
}

fn ranges(fields: &Fields, levels: Vec<PandasIndex>) -> impl Iterator<Item = Converter> {
    levels.into_iter().filter_map(|level| match level {
        PandasIndex::Range { name: Some(name), start, step } if fields.find(&name).is_none() => {
            Some(Converter::counting(&name, start, step))
        }
        _ => None,
    })
}
