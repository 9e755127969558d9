//! Arrow's own files (Feather) and streams. Each message's size is checked before it is unpacked.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_ipc::{Block, MetadataVersion, root_as_footer, root_as_message};
use arrow_schema::Schema;
use nearkin_search::{Exec, Message, Result};
use nearkin_table::{Origin, Positions, Table};
use parquet::file::reader::ChunkReader;

use super::convert::Converter;
use super::guard::{Failure, guarded};
use super::plan::Plan;
use super::shared_file::SharedFile;
use crate::input::Input;
use crate::limits;
use crate::options::ReadOptions;
use crate::source::{Amount, BATCH_VALUES, Source};

/// Comes before the length of a message, except in the oldest files.
const CONTINUATION: [u8; 4] = [0xff; 4];
/// The length of the footer, and `ARROW1`.
const TRAILER_BYTES: usize = 10;
const DAMAGED: &str = "the Arrow data is damaged or cut short";

pub(crate) struct Ipc {
    file: SharedFile,
    decoder: FileDecoder,
    /// The dictionaries and batches that are left.
    blocks: VecDeque<Block>,
    converters: Vec<Converter>,
    origin: Origin,
    done: usize,
    /// What the messages so far hold.
    cells: u64,
    unpacked: u64,
}

impl Ipc {
    pub fn open(mut input: Input, options: &ReadOptions, origin: Origin, notes: &mut Vec<Message>) -> Result<Self> {
        let file = SharedFile::of(&mut input)?;
        let contents = || if file.get_bytes(0, 4)? == b"ARRO"[..] { list_file(&file) } else { list_stream(&file) };
        let (schema, blocks) = guarded(contents).map_err(|cause| input.error(cause))?;
        let mut plan = Plan::default();
        plan.add_table(schema.fields(), schema.metadata().get("pandas"));
        let converters = plan.converters(options, Some(file.size()));
        limits::check_columns(converters.iter().flat_map(Converter::names).count())
            .map_err(|cause| input.error(cause))?;
        notes.extend(converters.iter().flat_map(|converter| converter.notes(&origin)));
        let read = (0..converters.len()).filter(|&position| converters[position].reads()).collect();
        // Under the first version, each message may have its own.
        let decoder = FileDecoder::new(Arc::new(schema), MetadataVersion::V1).with_projection(read);
        Ok(Self { file, decoder, blocks, converters, origin, done: 0, cells: 0, unpacked: 0 })
    }

    /// Decodes a block, which gives no batch if it is a dictionary.
    fn decode(&mut self, block: &Block) -> Result<Option<RecordBatch>, Failure> {
        let head = usize::try_from(block.metaDataLength())?;
        let bytes =
            self.file.get_bytes(block.offset().try_into()?, head.saturating_add(block.bodyLength().try_into()?))?;
        let (head, body) = bytes.split_at(head);
        let message =
            root_as_message(&head[if head.starts_with(&CONTINUATION) { 8 } else { 4 }..]).map_err(|_| DAMAGED)?;
        let dictionary = message.header_as_dictionary_batch();
        self.count(message.header_as_record_batch().or_else(|| dictionary?.data()).ok_or(DAMAGED)?, body)?;
        let (is_dictionary, buffer) = (dictionary.is_some(), Buffer::from(bytes.clone()));
        if is_dictionary {
            self.decoder.read_dictionary(block, &buffer)?;
            return Ok(None);
        }
        Ok(self.decoder.read_record_batch(block, &buffer)?)
    }

    fn count(&mut self, batch: arrow_ipc::RecordBatch, body: &[u8]) -> Result<(), Failure> {
        let values =
            batch.nodes().into_iter().flatten().fold(0u64, |sum, node| sum.saturating_add(node.length() as u64));
        let cells = values.max((batch.length() as u64).saturating_mul(self.converters.len().max(1) as u64));
        self.cells = self.cells.saturating_add(cells);
        limits::check_cells(self.cells, self.file.size())?;
        for buffer in batch.buffers().into_iter().flatten().filter(|buffer| buffer.length() > 0) {
            // A packed buffer starts with its unpacked length, or with -1 if it is stored as it is.
            let stated = body
                .get(buffer.offset() as usize..)
                .and_then(<[u8]>::first_chunk)
                .filter(|_| batch.compression().is_some());
            let length = stated.map_or(0, |&bytes| i64::from_le_bytes(bytes)).max(buffer.length());
            self.unpacked = self.unpacked.saturating_add(length as u64);
        }
        Ok(limits::check_unpacked(self.unpacked, self.file.size())?)
    }
}

/// The schema and the blocks that the footer of a file names.
fn list_file(file: &SharedFile) -> Result<(Schema, VecDeque<Block>), Failure> {
    let end = file.size().checked_sub(TRAILER_BYTES as u64).ok_or(DAMAGED)?;
    let length = read_footer_length(file.get_bytes(end, TRAILER_BYTES)?[..].try_into()?).map_err(|_| DAMAGED)?;
    let bytes = file.get_bytes(end.checked_sub(length as u64).ok_or(DAMAGED)?, length)?;
    let footer = root_as_footer(&bytes).map_err(|_| DAMAGED)?;
    let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten().copied().collect();
    Ok((schema(footer.schema())?, blocks))
}

/// The same for a stream, whose first message is its schema.
fn list_stream(file: &SharedFile) -> Result<(Schema, VecDeque<Block>), Failure> {
    let (mut found, mut blocks, mut offset) = (None, VecDeque::new(), 0);
    while offset < file.size() {
        let length = u32::from_le_bytes(file.get_bytes(offset + 4, 4)?[..].try_into()?) as usize;
        if length == 0 {
            break;
        }
        let bytes = file.get_bytes(offset + 8, length)?;
        let message = root_as_message(&bytes).map_err(|_| DAMAGED)?;
        match found {
            None => found = Some(schema(message.header_as_schema())?),
            Some(_) => blocks.push_back(Block::new(offset as i64, (8 + length).try_into()?, message.bodyLength())),
        }
        offset += 8 + length as u64 + u64::try_from(message.bodyLength())?;
    }
    Ok((found.ok_or(DAMAGED)?, blocks))
}

fn schema(stored: Option<arrow_ipc::Schema>) -> Result<Schema, Failure> {
    let stored = stored.ok_or(DAMAGED)?;
    if !stored.endianness().equals_to_target_endianness() {
        return Err("the file has another byte order than this machine; save it as Parquet".into());
    }
    Ok(try_fb_to_schema(stored)?)
}

impl Source for Ipc {
    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        let origin = Origin { positions: Positions::From(self.done), ..self.origin.clone() };
        let (mut rows, first_cell) = (0, self.cells);
        while (amount == Amount::All || rows == 0 || self.cells - first_cell < BATCH_VALUES as u64)
            && let Some(block) = self.blocks.pop_front()
        {
            exec.check()?;
            let batch = guarded(|| self.decode(&block)).map_err(|cause| origin.error(None, None, cause))?;
            let Some(batch) = batch else { continue };
            let readers: Vec<_> = self.converters.iter_mut().filter(|converter| converter.reads()).collect();
            exec.for_each(readers.into_iter().zip(batch.columns()), |(converter, array)| {
                converter.push(array, exec);
                Ok(())
            })?;
            rows += batch.num_rows();
        }
        if rows == 0 {
            return Ok(None);
        }
        self.done += rows;
        let columns = self.converters.iter_mut().flat_map(|converter| converter.take(rows, &origin)).collect();
        Table::new(columns, origin).map(Some)
    }
}
