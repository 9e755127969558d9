//! Several files as one table: a list, or a folder such as Spark, Dask and pyarrow write.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use nearkin_search::text::{count, printable, quoted};
use nearkin_search::{Error, Exec, Message, Result, ensure};
use nearkin_table::{Column, ColumnKind, Matcher, Origin, Positions, Table, Values};
use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

use crate::cells::{Typed, to_values};
use crate::file::TableFile;
use crate::growing::Growing;
use crate::input::Input;
use crate::options::ReadOptions;
use crate::source::Amount;

const EXTENSIONS: &[&str] = &["parquet", "parq", "pq", "feather", "arrow", "arrows", "ipc"];
/// The name that Hive gives the folder of the rows that have no value.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

pub(crate) struct Parts {
    name: String,
    paths: Vec<PathBuf>,
    /// The columns that folders such as `year=2024` stand for, with a cell for each file.
    partitions: Vec<(String, Vec<Typed>)>,
}

/// Whether `path` is a folder with Parquet or Arrow files in it, at any depth.
pub fn holds_parts(path: &Path) -> bool {
    path.is_dir() && parts_under(path).any(|part| part.is_ok())
}

/// Names that start with `_` or `.` are the writer's own notes and unfinished work.
pub(crate) fn parts_under(folder: &Path) -> impl Iterator<Item = Result<PathBuf>> {
    let is_shown = |entry: &walkdir::DirEntry| match entry.file_name().as_encoded_bytes() {
        [b'.', ..] => false,
        name @ [b'_', ..] => name.contains(&b'='),
        _ => true,
    };
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true);
    let walk = walk.sort_by(|one, other| natural_key(one.path()).cmp(&natural_key(other.path())));
    walk.into_iter().filter_entry(is_shown).filter_map(move |entry| match entry {
        Ok(entry) => (entry.file_type().is_file() && is_part(entry.path())).then(|| Ok(entry.into_path())),
        Err(error) => {
            let path = error.path().unwrap_or(folder).to_owned();
            Some(Err(Error::io(path)(error.into())))
        }
    })
}

/// Puts `part.2` before `part.10`, as Dask numbers them.
fn natural_key(path: &Path) -> Vec<(usize, &[u8])> {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let runs = name.chunk_by(|one, other| one.is_ascii_digit() == other.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run)).collect()
}

/// Hive gives its files no extension, and older writers end theirs in the codec's.
fn is_part(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let starts_as_parquet = || {
        let mut start = [0; 4];
        std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"PAR1"
    };
    match name.trim_end_matches(".gz").trim_end_matches(".gzip").trim_end_matches(".snappy").rsplit_once('.') {
        Some((_, extension)) => EXTENSIONS.contains(&extension),
        None => starts_as_parquet(),
    }
}

impl Parts {
    pub fn list(given: &[impl AsRef<Path>]) -> Result<Self> {
        let given: Vec<&Path> = given.iter().map(AsRef::as_ref).collect();
        let shown = |path: &Path| printable(&path.to_string_lossy()).into_owned();
        let (&first, others) =
            given.split_first().ok_or_else(|| Error::Invalid("the list of files is empty".into()))?;
        let mut paths = Vec::new();
        for &path in &given {
            if !path.is_dir() {
                paths.push(path.to_owned());
                continue;
            }
            let cause = "a Delta table keeps its deleted rows in old files; export it as Parquet first";
            ensure!(!path.join("_delta_log").exists(), "{}: {cause}", shown(path));
            let found = parts_under(path).collect::<Result<Vec<_>>>()?;
            ensure!(!found.is_empty(), "{}: the folder holds no Parquet or Arrow file", shown(path));
            paths.extend(found);
        }
        let root = first.ancestors().find(|&root| others.iter().all(|path| path.starts_with(root)));
        let name = match others.len() {
            0 if first == Path::new("-") => "standard input".to_owned(),
            0 => shown(first),
            more => format!("{} and {}", shown(first), count(more, "other file")),
        };
        Ok(Self { name, partitions: partitions(&paths, root.unwrap_or(Path::new(""))), paths })
    }

    pub fn len(&self) -> usize {
        self.paths.len()
    }

    pub fn path(&self, position: usize) -> &Path {
        &self.paths[position]
    }

    pub fn is_one_file(&self) -> bool {
        self.paths.len() == 1 && self.partitions.is_empty()
    }

    pub fn origin(&self) -> Origin {
        Origin { name: Some(self.name.clone()), ..Origin::default() }
    }

    /// Rows of the file at `position`, with the columns that its folders stand for.
    pub fn with_partition(&self, position: usize, mut table: Table) -> Result<Table> {
        for (name, cells) in &self.partitions {
            if table.column(name).is_err() {
                let values = to_values(&cells[position..=position]).take(&vec![0; table.rows()]);
                table = table.with_column(Column::new(name, values))?;
            }
        }
        Ok(table)
    }

    /// The rows of all the files, if there are any.
    pub fn read(&self, options: &ReadOptions, exec: &Exec) -> Result<Option<(Table, Vec<Message>)>> {
        let mut options = options.clone();
        loop {
            let Some(joined) = self.join(&options, exec)? else { return Ok(None) };
            // A column that has text in one file keeps its spelling in all.
            let is_new = |name: &&String| !options.text.contains(name);
            let mixed: Vec<_> = joined.mixed.iter().filter(is_new).cloned().collect();
            if mixed.is_empty() {
                return Ok(Some((joined.table, joined.notes)));
            }
            options.text.extend(mixed);
        }
    }

    fn join(&self, options: &ReadOptions, exec: &Exec) -> Result<Option<Joined>> {
        let (mut header, mut columns, mut mixed) = (None, Vec::new(), HashSet::new());
        let (mut origins, mut rows, mut notes) = (Vec::new(), 0, Vec::new());
        exec.begin("reading", self.len());
        for (position, path) in self.paths.iter().enumerate() {
            let mut own_notes = Vec::new();
            let file = TableFile::open(Input::open(path, Amount::All)?, options, &mut own_notes)?;
            let table = file.whole(&mut own_notes, &exec.silent())?;
            // Those of a typed file are about its columns, which are the same in every part.
            notes.extend(
                own_notes
                    .into_iter()
                    .filter(|_| position == 0 || table.as_ref().is_some_and(|table| table.origin().untyped)),
            );
            exec.advance(1);
            let Some(table) = table.map(|table| self.with_partition(position, table)).transpose()? else { continue };
            let table = header.get_or_insert_with(|| Header::of(&table)).arrange(table)?;
            let (part_rows, (pieces, origin)) = (table.rows(), table.into_parts());
            columns.resize_with(pieces.len(), || None);
            for (column, piece) in columns.iter_mut().zip(pieces) {
                let whole = column.get_or_insert_with(|| Joining::like(&piece));
                if origin.untyped && whole.is_text != matches!(piece.values, Values::Text(_)) {
                    mixed.insert(piece.name.clone());
                }
                whole.append(piece, &origin, exec);
            }
            origins.push((rows, origin));
            rows += part_rows;
        }
        let Some((_, first)) = origins.first() else { return Ok(None) };
        let all = |test: &dyn Fn(&Origin) -> bool| origins.iter().all(|(_, origin)| test(origin));
        let origin = Origin {
            unnamed: all(&|origin| origin.unnamed),
            untyped: all(&|origin| origin.untyped),
            workbook: all(&|origin| origin.workbook),
            decimal: first.decimal.filter(|_| all(&|origin| origin.decimal == first.decimal)),
            name: Some(self.name.clone()),
            ..options.origin()
        };
        let positions = Positions::Parts { parts: origins.into(), rows: (0..rows).collect() };
        let columns = columns.into_iter().flatten().map(|column| column.finish(rows)).collect();
        Ok(Some(Joined { table: Table::new(columns, Origin { positions, ..origin })?, notes, mixed }))
    }
}

struct Joined {
    table: Table,
    notes: Vec<Message>,
    /// The columns that are text in only some of the files that have no types.
    mixed: HashSet<String>,
}

/// A column of the files so far.
struct Joining {
    name: String,
    kind: ColumnKind,
    categorical: bool,
    is_text: bool,
    values: Growing,
}

impl Joining {
    fn like(first: &Column) -> Self {
        let (name, is_text) = (first.name.clone(), matches!(first.values, Values::Text(_)));
        Self { name, kind: first.kind.clone(), categorical: false, is_text, values: Growing::new(None) }
    }

    fn append(&mut self, piece: Column, origin: &Origin, exec: &Exec) {
        if self.kind == ColumnKind::Plain || self.kind.is_read() && !piece.kind.is_read() {
            self.kind = piece.kind.clone();
        }
        self.categorical |= piece.categorical;
        let appended = match (&self.kind, &piece.kind) {
            (kind, _) if !kind.is_read() => Ok(()),
            (ColumnKind::Sparse { .. }, _) if self.kind != piece.kind => {
                Err("counts its features from another number".into())
            }
            _ => self.values.append(piece.values, exec),
        };
        if let Err(fault) = appended {
            self.kind = ColumnKind::Faulty(origin.note(None, Some(&self.name), fault.cause));
        }
    }

    fn finish(mut self, rows: usize) -> Column {
        if !self.kind.is_read() {
            return Column::unread(self.name, rows, self.kind);
        }
        Column { name: self.name, values: self.values.take(), categorical: self.categorical, kind: self.kind }
    }
}

/// The columns of the first file, which all the others must have.
#[derive(Default)]
pub(crate) struct Header {
    file: String,
    names: Vec<String>,
}

impl Header {
    pub fn of(table: &Table) -> Self {
        let names = table.columns().iter().map(|column| column.name.clone()).collect();
        Self { file: table.origin().name.clone().unwrap_or_default(), names }
    }

    /// `table` with these columns, in this order.
    pub fn arrange(&self, table: Table) -> Result<Table> {
        let (rows, (columns, origin)) = (table.rows(), table.into_parts());
        let matcher = Matcher::new(self.names.iter().map(String::as_str));
        let mut arranged = vec![None; self.names.len()];
        // pandas stores the row numbers of a part only if they have gaps.
        let is_optional = |name: &str| name.starts_with("__index_level_");
        let differs =
            |cause: String| origin.error(None, None, format!("{cause}; the files of one table need the same columns"));
        for column in columns {
            match matcher.find(&column.name).filter(|&at| arranged[at].is_none()) {
                Some(at) => arranged[at] = Some(Column { name: self.names[at].clone(), ..column }),
                None if is_optional(&column.name) => {}
                None => return Err(differs(format!("has a column {} that {} lacks", quoted(&column.name), self.file))),
            }
        }
        let complete = |(column, name): (Option<Column>, &String)| match column {
            Some(column) => Ok(column),
            None if is_optional(name) => Ok(Column::new(name, Values::Integers(vec![None; rows]))),
            None => Err(differs(format!("lacks the column {} of {}", quoted(name), self.file))),
        };
        let columns = arranged.into_iter().zip(&self.names).map(complete).collect::<Result<_>>()?;
        Table::new(columns, origin)
    }
}

/// The columns that the folders between `root` and each file stand for.
fn partitions(paths: &[PathBuf], root: &Path) -> Vec<(String, Vec<Typed>)> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut columns: Vec<(String, Vec<Option<String>>)> = Vec::new();
    for (position, path) in paths.iter().enumerate() {
        let folders = path.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
        for (name, value) in folders.filter_map(|folder| folder.to_str()?.split_once('=')) {
            let name = decoded(name);
            let at = columns.iter().position(|(known, _)| *known == name).unwrap_or(columns.len());
            if at == columns.len() {
                columns.push((name, vec![None; paths.len()]));
            }
            columns[at].1[position] = (value != NO_VALUE).then(|| decoded(value));
        }
    }
    columns.into_iter().map(|(name, cells)| (name, typed(&cells))).collect()
}

/// Whole numbers or truth values if they all are spelled so, and otherwise text.
fn typed(cells: &[Option<String>]) -> Vec<Typed> {
    let all = |parse: &dyn Fn(&str) -> Option<Typed>| {
        cells.iter().map(|cell| cell.as_deref().map_or(Some(Typed::Empty), parse)).collect::<Option<Vec<_>>>()
    };
    all(&|cell| cell.parse().ok().filter(|number: &i64| number.to_string() == cell).map(Typed::Integer))
        .or_else(|| all(&|cell| cell.to_lowercase().parse().ok().map(Typed::Bool)))
        .or_else(|| all(&|cell| Some(Typed::Text(cell.to_owned()))))
        .unwrap_or_default()
}
