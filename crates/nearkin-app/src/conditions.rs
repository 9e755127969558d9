//! Conditions on attributes, as users write them.

use nearkin::index::{AttributeKind, Comparison, Condition, Value};
use nearkin::table::parse_attribute;
use nearkin::text::quoted;
use nearkin::{Error, Index, Result};

/// Each comes before any that it starts with.
const SIGNS: [(&str, Comparison); 7] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("=", Comparison::Equal),
    ("<", Comparison::Below),
    (">", Comparison::Above),
];

fn kind_of(index: &Index, attribute: &str) -> Option<AttributeKind> {
    index.attribute_kinds().find(|(name, _)| *name == attribute)?.1
}

/// Reads `year>=2020` or `tenant=a,b`. A value in double quotes may hold commas, and an empty one is missing.
pub fn parse_condition(text: &str, index: &Index) -> Result<Condition> {
    let sign_at = |at: usize| SIGNS.iter().find(|(sign, _)| text[at..].starts_with(sign)).map(|&sign| (at, sign));
    let (at, (sign, comparison)) = text.char_indices().find_map(|(at, _)| sign_at(at)).ok_or_else(|| {
        Error::Invalid(format!(
            "{} is no condition; write one as 'year>=2020' or 'tenant=a,b', in quotes",
            quoted(text)
        ))
    })?;
    let (attribute, mut is_quoted) = (text[..at].trim(), false);
    let ends_value = |c: char| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    };
    let value = |text: &str| {
        let unquoted =
            text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).map(|text| text.replace("\"\"", "\""));
        match text {
            "" => Ok(Value::Missing),
            _ => parse_attribute(attribute, kind_of(index, attribute), unquoted.as_deref().unwrap_or(text)),
        }
    };
    let values = text[at + sign.len()..].split(ends_value).map(str::trim).map(value).collect::<Result<_>>()?;
    Ok(Condition { attribute: attribute.into(), comparison, values })
}

/// Lets text stand for a date, where the attribute holds dates.
pub fn read_dates(condition: &mut Condition, index: &Index) -> Result<()> {
    let kind = kind_of(index, &condition.attribute);
    for value in condition.values.iter_mut().filter(|_| kind == Some(AttributeKind::Date)) {
        if let Value::Text(text) = value {
            *value = parse_attribute(&condition.attribute, kind, text)?;
        }
    }
    Ok(())
}
