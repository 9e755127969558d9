//! The attributes of the stored rows.
//!
//! Every value is kept as one integer, its *key*, which orders as the value does. So any condition is a few ranges of
//! keys, and one loop tests them all.

use std::sync::Arc;

use hashbrown::HashMap;
use nearkin_kernels::memory::{collected, zeroed};
use nearkin_kernels::{Isa, Shared, vectorized};
use serde::{Deserialize, Serialize};

use super::condition::{Comparison, Condition};
use super::directory::Directory;
use super::ids::{Id, Ids};
use super::value::{AttributeKind as Kind, Attributes, Value};
use crate::collect::Mask;
use crate::store::{Reader, Writer};
use crate::text::{count, listed};
use crate::{Error, Result, ensure};

const MISSING: i64 = i64::MIN;
/// With more ranges than this, a search among them is quicker than a pass for each.
const FEW_RANGES: usize = 12;

/// A clone shares the values.
#[derive(Clone, Default)]
pub(super) struct AttributeTable {
    columns: Vec<Column>,
}

#[derive(Clone)]
struct Column {
    name: Arc<str>,
    /// Unknown while every value has been missing.
    kind: Option<Kind>,
    keys: Shared<i64>,
    /// The text of each key, in a column of categories.
    categories: Directory,
}

#[derive(Serialize, Deserialize)]
struct Heading {
    name: String,
    kind: Option<Kind>,
}

/// A condition, as the keys that meet it.
#[derive(Clone, PartialEq)]
pub(super) struct KeyTest {
    column: usize,
    /// First and last keys, ascending and apart.
    ranges: Vec<[i64; 2]>,
}

/// Swaps between the bits of a number and an integer that orders as the number does.
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

fn number_key(number: f64) -> i64 {
    flip((number + 0.0).to_bits() as i64)
}

impl Column {
    fn new(name: &str) -> Self {
        Self { name: name.into(), kind: None, keys: Shared::default(), categories: Directory::of_names() }
    }

    fn error(&self, problem: impl Into<String>) -> Error {
        Error::Attribute { name: self.name.to_string(), problem: problem.into() }
    }

    fn category(&self, text: &str) -> Result<Option<i64>> {
        let mut key = None;
        self.categories.find(Id::Name(text), |slot| key = Some(slot.into()))?;
        Ok(key)
    }

    /// The keys next at or below a value and next at or above it. They are equal if the column can hold the value.
    fn keys_around(&self, value: &Value) -> Result<[i128; 2]> {
        let key = match (self.kind, value) {
            _ if value.kind().is_none() => MISSING,
            (Some(Kind::Boolean), &Value::Boolean(value)) => value.into(),
            (Some(Kind::Integer), &Value::Integer(key)) | (Some(Kind::Date), &Value::Date(key)) if key != MISSING => {
                key
            }
            (Some(Kind::Integer), &Value::Number(number)) => {
                let number = number.clamp(-1e30, 1e30);
                return Ok([number.floor() as i128, number.ceil() as i128]);
            }
            (Some(Kind::Number), &Value::Number(number)) => number_key(number),
            (Some(Kind::Number), &Value::Integer(whole)) => {
                let (key, rounded, whole) =
                    (i128::from(number_key(whole as f64)), whole as f64 as i128, i128::from(whole));
                return Ok([key - i128::from(rounded > whole), key + i128::from(rounded < whole)]);
            }
            (Some(Kind::Category), Value::Text(text)) => match self.category(text)? {
                Some(key) => key,
                None => return Ok([-2, -1]),
            },
            (None, _) => return Ok([0, 1]),
            (Some(kind), _) if value.kind() == Some(kind) => return Err(self.error("a value is out of range")),
            (Some(kind), _) => return Err(self.error(format!("it holds {}, not {}", kind.plural(), value.describe()))),
        };
        Ok([key.into(); 2])
    }

    fn value(&self, key: i64) -> Value {
        match self.kind.filter(|_| key != MISSING) {
            None => Value::Missing,
            Some(Kind::Boolean) => Value::Boolean(key != 0),
            Some(Kind::Integer) => Value::Integer(key),
            Some(Kind::Number) => Value::Number(f64::from_bits(flip(key) as u64)),
            Some(Kind::Date) => Value::Date(key),
            Some(Kind::Category) => Value::Text(self.categories.name(key as u32).into()),
        }
    }

    fn key(&self, value: &Value) -> Result<i64> {
        let [below, above] = self.keys_around(value)?;
        let inexact = || self.error(format!("{} cannot be kept exactly beside its other values", value.describe()));
        i64::try_from(below).ok().filter(|_| below == above).ok_or_else(inexact)
    }

    fn extend(&mut self, values: &[Value]) -> Result<()> {
        self.kind = self.kind.or_else(|| values.iter().find_map(Value::kind));
        let is_fraction = |value: &Value| matches!(value, Value::Number(number) if !number.is_nan() && (number.fract() != 0.0 || number.abs() > 9e18));
        if self.kind == Some(Kind::Integer) && values.iter().any(is_fraction) {
            let mut numbers = Self { kind: Some(Kind::Number), ..Self::new(&self.name) };
            numbers.extend(&collected(self.keys.iter().map(|&key| self.value(key))))?;
            *self = numbers;
        }
        let (mut new, mut new_keys, mut keys) = (Vec::new(), HashMap::new(), self.keys.clone());
        keys.extend_with(values.len(), |keys| {
            for (value, key) in values.iter().zip(keys) {
                *key = match (self.kind, value) {
                    (Some(Kind::Category), Value::Text(text)) => self.category(text)?.unwrap_or_else(|| {
                        *new_keys.entry(text).or_insert_with(|| {
                            new.push(text.clone());
                            (self.categories.len() + new.len() - 1) as i64
                        })
                    }),
                    _ => self.key(value)?,
                };
            }
            Ok::<_, Error>(())
        })?;
        self.keys = keys;
        self.categories.extend(&Ids::Names(new), |_| true)
    }

    /// Only these slots, and only their categories.
    fn only(&self, slots: &[u32]) -> Result<Self> {
        let mut keys = collected(slots.iter().map(|&slot| self.keys[slot as usize]));
        let (mut numbers, mut used) = (zeroed::<u32>(self.categories.len()), Vec::new());
        for key in keys.iter_mut().filter(|key| self.kind == Some(Kind::Category) && **key != MISSING) {
            if numbers[*key as usize] == 0 {
                used.push(*key as u32);
                numbers[*key as usize] = used.len() as u32;
            }
            *key = i64::from(numbers[*key as usize] - 1);
        }
        Ok(Self { keys: keys.into(), categories: self.categories.only(&used)?, ..self.clone() })
    }

    fn ranges(&self, Condition { comparison, values, .. }: &Condition) -> Result<Vec<[i64; 2]>> {
        let (least, most) = (i128::from(MISSING) + 1, i128::from(i64::MAX));
        let mut around = values.iter().map(|value| self.keys_around(value)).collect::<Result<Vec<_>>>()?;
        if let Comparison::Equal | Comparison::Unequal = comparison {
            around.retain(|[below, above]| below == above && (least - 1..=most).contains(below));
            around.sort_unstable();
            around.dedup();
        }
        let ranges = match (comparison, &around[..]) {
            (Comparison::Equal, _) => return Ok(around.iter().map(|range| range.map(|key| key as i64)).collect()),
            (Comparison::Unequal, _) => {
                let starts = [least].into_iter().chain(around.iter().map(|[key, _]| key + 1));
                starts.zip(around.iter().map(|[key, _]| key - 1).chain([most])).map(<[i128; 2]>::from).collect()
            }
            _ if values.len() != 1 || values[0].kind().is_none() => {
                return Err(self.error(format!("{comparison} takes one value, which is not missing")));
            }
            _ if matches!(self.kind, Some(Kind::Category | Kind::Boolean)) => {
                return Err(self.error(format!("its values have no order, so {comparison} does not apply")));
            }
            (Comparison::Below, _) => vec![[least, around[0][1] - 1]],
            (Comparison::AtMost, _) => vec![[least, around[0][0]]],
            (Comparison::Above, _) => vec![[around[0][0] + 1, most]],
            (Comparison::AtLeast, _) => vec![[around[0][1], most]],
        };
        let clamped = ranges.into_iter().map(|[first, last]| [first.max(least), last.min(most)]);
        Ok(clamped.filter(|[first, last]| first <= last).map(|range| range.map(|key| key as i64)).collect())
    }
}

impl AttributeTable {
    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub fn kinds(&self) -> impl Iterator<Item = (&str, Option<Kind>)> {
        self.columns.iter().map(|column| (&*column.name, column.kind))
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.columns.iter().position(|column| *column.name == *name).ok_or_else(|| {
            let problem = match self.is_empty() {
                true => "the index has no attributes; they are given with its first rows".to_owned(),
                false => format!("the index has only {}", listed(self.columns.iter().map(|column| &column.name))),
            };
            Error::Attribute { name: name.into(), problem }
        })
    }

    /// Takes these attributes as the table's, for `slots` slots that have no values.
    pub fn define(attributes: &Attributes, slots: usize) -> Result<Self> {
        let keys = Shared::collect(std::iter::repeat_n(MISSING, slots))?;
        Ok(Self {
            columns: attributes.iter().map(|(name, _)| Column { keys: keys.clone(), ..Column::new(name) }).collect(),
        })
    }

    /// Appends the values of `rows` rows, which need every attribute.
    pub fn extend(&mut self, attributes: &Attributes, rows: usize) -> Result<()> {
        attributes.iter().try_for_each(|(name, _)| self.find(name).map(drop))?;
        for column in &mut self.columns {
            let mut given = attributes.iter().filter(|(name, _)| *name == *column.name);
            match (given.next(), given.next()) {
                (Some((_, values)), None) if values.len() == rows => column.extend(values)?,
                (Some((_, values)), None) => {
                    return Err(column.error(format!(
                        "it has {} for {}",
                        count(values.len(), "value"),
                        count(rows, "row")
                    )));
                }
                (None, _) => return Err(column.error("every row of this index has it, so new rows need it too")),
                _ => return Err(column.error("it is given twice")),
            }
        }
        Ok(())
    }

    pub fn values(&self, slots: &[u32]) -> Attributes {
        let values = |column: &Column| collected(slots.iter().map(|&slot| column.value(column.keys[slot as usize])));
        self.columns.iter().map(|column| (column.name.to_string(), values(column))).collect()
    }

    /// A table of only these slots, which holds nothing of the others.
    pub fn only(&self, slots: &[u32]) -> Result<Self> {
        Ok(Self { columns: self.columns.iter().map(|column| column.only(slots)).collect::<Result<_>>()? })
    }

    pub fn compile(&self, condition: &Condition) -> Result<KeyTest> {
        let column = self.find(&condition.attribute)?;
        Ok(KeyTest { column, ranges: self.columns[column].ranges(condition)? })
    }

    /// The slots that pass a test.
    pub fn passing(&self, KeyTest { column, ranges }: &KeyTest, isa: Isa) -> Mask {
        #[inline(always)]
        fn word(keys: &[i64], passes: impl Fn(i64) -> bool) -> u64 {
            let mut word = 0;
            for (bit, &key) in keys.iter().enumerate() {
                word |= u64::from(passes(key)) << bit;
            }
            word
        }
        let keys = &self.columns[*column].keys;
        let mut bits: Vec<u64> = zeroed(keys.len().div_ceil(64));
        let is_in_any =
            |key| ranges.get(ranges.partition_point(|range| range[1] < key)).is_some_and(|range| range[0] <= key);
        vectorized!(isa, {
            for (keys, bits) in keys.chunks(64).zip(&mut bits) {
                if ranges.len() > FEW_RANGES {
                    *bits = word(keys, is_in_any);
                    continue;
                }
                for &[first, last] in ranges {
                    *bits |= word(keys, |key| (first <= key) & (key <= last));
                }
            }
        });
        Mask::of_bits(bits)
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| size_of_val(&column.keys[..]) + column.categories.bytes()).sum()
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        if !self.is_empty() {
            let headings = self.kinds().map(|(name, kind)| Heading { name: name.into(), kind });
            writer.entry("index.attributes", &headings.collect::<Vec<_>>());
        }
        for (number, column) in self.columns.iter().enumerate() {
            writer.array(&format!("index.attributes.{number}"), &column.keys[..]);
            column.categories.write(writer, &format!("index.attributes.{number}.categories"));
        }
    }

    pub fn read(reader: &Reader, slots: usize) -> Result<Self> {
        let headings: Vec<Heading> =
            if reader.has("index.attributes") { reader.entry("index.attributes")? } else { vec![] };
        let read = |(number, Heading { name, kind })| {
            let keys: Shared<i64> = reader.shared(&format!("index.attributes.{number}"))?;
            let categories = Directory::read_names(reader, &format!("index.attributes.{number}.categories"))?;
            let known = if kind == Some(Kind::Category) { categories.len() as i64 } else { 0 };
            let is_sound = |key: &i64| *key == MISSING || (0..known).contains(key);
            let are_free = kind.is_some_and(|kind| kind != Kind::Category);
            ensure!(
                keys.len() == slots && (are_free || keys.iter().all(is_sound)),
                "an attribute does not match the rows"
            );
            Ok(Column { name: name.into(), kind, keys, categories })
        };
        Ok(Self { columns: headings.into_iter().enumerate().map(read).collect::<Result<_>>()? })
    }
}
