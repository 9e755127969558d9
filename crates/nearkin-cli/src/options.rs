//! The options that several commands share.

use std::num::NonZeroUsize;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
pub use nearkin::model::arguments::share;
use nearkin::table::{DateOrder, DecimalMark, Roles};
use nearkin_io::ReadOptions;

#[derive(Args)]
#[command(next_help_heading = "General options", next_display_order = 900)]
pub struct General {
    /// Print JSON, or JSON Lines where there are rows
    #[arg(long, global = true)]
    pub json: bool,
    /// Use at most this many threads [default: every core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// The seed of anything random
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The encoder of pictures: a folder or a Hugging Face name [default: the file's own, or facebook/dinov2-small]
    #[arg(long = "model", global = true, value_name = "FOLDER")]
    pub image_model: Option<String>,
    /// Show no progress and no notes. Warnings are still shown
    #[arg(short, long, global = true)]
    pub quiet: bool,
}

/// Parses one of `names` into the value at the same position.
pub fn choice<T: Clone + Send + Sync + 'static, const N: usize>(
    names: [&'static str; N],
    values: [T; N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names)
        .map(move |name| values[names.iter().position(|known| *known == name).expect("the name was checked")].clone())
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    if matches!(text, "tab" | "\\t") {
        Ok('\t')
    } else {
        text.parse().map_err(|_| "give one character, or the word tab")
    }
}

#[derive(Args)]
#[command(next_help_heading = "Reading files")]
pub struct Reading {
    /// The encoding of text that is not UTF-8 and has no byte-order mark, such as windows-1252 or gbk
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The character between cells, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,
    /// The decimal mark, where the numbers do not show it
    #[arg(long, value_name = "MARK", value_parser = choice(["point", "comma"], [DecimalMark::Point, DecimalMark::Comma]))]
    decimal: Option<DecimalMark>,
    /// The order in dates such as 03/04/2024
    #[arg(long, value_name = "ORDER")]
    #[arg(value_parser = choice(["day-first", "month-first"], [DateOrder::DayFirst, DateOrder::MonthFirst]))]
    dates: Option<DateOrder>,
    /// The first row names the columns, whatever it looks like
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is data; the columns are column1, column2, ...
    #[arg(long)]
    no_header: bool,
    /// The number of lines above the table
    #[arg(long, value_name = "N")]
    skip: Option<u32>,
    /// More spellings of a missing value, such as -999
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The sheet of a workbook [default: the first that looks like the table]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

impl Reading {
    pub fn is_given(&self) -> bool {
        self.options() != ReadOptions::default()
    }

    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            encoding: self.encoding.clone(),
            delimiter: self.delimiter,
            decimal: self.decimal,
            dates: self.dates,
            header: (self.header || self.no_header).then_some(self.header),
            skip: self.skip.map(|lines| lines as usize),
            missing: self.missing.clone(),
            sheet: self.sheet.clone(),
            ..ReadOptions::default()
        }
    }
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Column roles")]
pub struct Columns {
    /// Use only these columns, in this order
    #[arg(long, value_name = "A,B")]
    columns: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "A,B")]
    drop: Vec<String>,
    /// Use these columns even if they look like ids, free text or constants
    #[arg(long, value_name = "A,B")]
    keep: Vec<String>,
    /// Use these columns as categories even if they hold numbers
    #[arg(long, value_name = "A,B")]
    categorical: Vec<String>,
    /// The column that names the rows
    #[arg(long, value_name = "COL")]
    id: Option<String>,
}

impl Columns {
    pub fn are_given(&self) -> bool {
        *self != Self::default()
    }

    /// The roles, with each list cut at its commas unless `is_name` says that the whole of it names a column.
    pub fn roles(&self, is_name: impl Fn(&str) -> bool) -> Roles {
        let cut = |list: &String| match list.contains(',') && !is_name(list) {
            true => list.split(',').filter(|name| !name.trim().is_empty()).map(str::to_owned).collect(),
            false => vec![list.clone()],
        };
        let names = |lists: &[String]| lists.iter().flat_map(cut).collect();
        Roles {
            id: self.id.clone(),
            columns: names(&self.columns),
            drop: names(&self.drop),
            keep: names(&self.keep),
            categorical: names(&self.categorical),
            ..Roles::default()
        }
    }
}
