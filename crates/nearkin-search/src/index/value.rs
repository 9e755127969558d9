//! What a row's attributes can be.

use crate::named_choices;
use crate::text::quoted;

/// The value of one attribute of one row.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// No value. It meets no condition but that of being equal to `Missing`.
    Missing,
    /// True or false.
    Boolean(bool),
    /// A whole number.
    Integer(i64),
    /// Any number. NaN is missing.
    Number(f64),
    /// Microseconds since the start of 1970.
    Date(i64),
    /// A category.
    Text(String),
}

/// Each attribute's name, and its value for each row.
pub type Attributes = Vec<(String, Vec<Value>)>;

/// What an attribute holds. Its first values decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeKind {
    /// True or false.
    Boolean,
    /// Whole numbers. The first fraction makes it `Number`.
    Integer,
    /// Any numbers.
    Number,
    /// Dates, with or without a time.
    Date,
    /// Text.
    Category,
}

named_choices!(
    AttributeKind,
    "kind of attribute",
    Boolean "boolean",
    Integer "integer",
    Number "number",
    Date "date",
    Category "category",
);

impl AttributeKind {
    /// What values of this kind are called.
    pub(super) fn plural(self) -> &'static str {
        match self {
            Self::Boolean => "true or false",
            Self::Integer | Self::Number => "numbers",
            Self::Date => "dates",
            Self::Category => "text",
        }
    }
}

impl Value {
    /// `None` if it is missing.
    pub(super) fn kind(&self) -> Option<AttributeKind> {
        match self {
            Self::Missing => None,
            Self::Boolean(_) => Some(AttributeKind::Boolean),
            Self::Integer(_) => Some(AttributeKind::Integer),
            Self::Number(number) => (!number.is_nan()).then_some(AttributeKind::Number),
            Self::Date(_) => Some(AttributeKind::Date),
            Self::Text(_) => Some(AttributeKind::Category),
        }
    }

    /// As a message shows it.
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Missing => "a missing value".into(),
            Self::Boolean(value) => value.to_string(),
            Self::Integer(value) => format!("the number {value}"),
            Self::Number(value) => format!("the number {value}"),
            Self::Date(_) => "a date".into(),
            Self::Text(text) => format!("the text {}", quoted(text)),
        }
    }
}

macro_rules! conversions {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
conversions!(bool => Boolean, i32 => Integer, i64 => Integer, f64 => Number, &str => Text, String => Text);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}
