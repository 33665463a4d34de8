//! Reads safetensors files a few rows at a time, so that a model need not fit in memory twice.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use serde::Deserialize;

use crate::error::{Error, Result};

/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;

/// A tensor on disk.
#[derive(Deserialize)]
pub(super) struct Stored {
    dtype: String,
    pub(super) shape: Vec<usize>,
    data_offsets: (u64, u64),
    #[serde(skip)]
    path: PathBuf,
}

/// The tensors of one file, by name.
pub(super) fn list(path: &Path) -> Result<BTreeMap<String, Stored>> {
    let what = path.display().to_string();
    let mut file = File::open(path).map_err(Error::io(path))?;
    let file_size = file.metadata().map_err(Error::io(path))?.len();
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(Error::io(path))?;
    let length = u64::from_le_bytes(length).min(MAX_HEADER);
    let header = std::io::BufReader::new(file.take(length));
    let mut header: BTreeMap<String, serde_json::Value> =
        serde_json::from_reader(header).map_err(Error::bad(&what))?;
    header.remove("__metadata__");

    let mut tensors = BTreeMap::new();
    for (name, entry) in header {
        let mut stored: Stored = serde_json::from_value(entry).map_err(Error::bad(&what))?;
        let (start, end) = stored.data_offsets;
        let element = stored.dtype()?.size_in_bytes() as u64;
        let bytes = stored.shape.iter().fold(element, |bytes, &n| bytes.saturating_mul(n as u64));
        if bytes == 0
            || end.checked_sub(start) != Some(bytes)
            || end.saturating_add(8 + length) > file_size
        {
            return Err(Error::bad(&what)(format!("{name} is cut short or damaged")));
        }
        stored.data_offsets = (8 + length + start, 8 + length + end);
        stored.path = path.to_owned();
        tensors.insert(name, stored);
    }
    Ok(tensors)
}

impl Stored {
    pub(super) fn bytes(&self) -> u64 {
        self.data_offsets.1 - self.data_offsets.0
    }

    fn dtype(&self) -> Result<DType> {
        match self.dtype.as_str() {
            "BF16" => Ok(DType::BF16),
            "F16" => Ok(DType::F16),
            "F32" => Ok(DType::F32),
            other => Err(Error::Unusable(format!(
                "its weights are stored as {other}. Choose the unquantized repository, or a GGUF file"
            ))),
        }
    }

    /// `count` rows from row `first` on, as a matrix of `f32`. A vector is one column.
    pub(super) fn rows(&self, first: usize, count: usize) -> Result<Tensor> {
        let (dtype, columns) = (self.dtype()?, self.shape.iter().skip(1).product::<usize>());
        let row_bytes = columns * dtype.size_in_bytes();
        let mut bytes = vec![0; count * row_bytes];
        let read = File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.data_offsets.0 + (first * row_bytes) as u64))?;
            file.read_exact(&mut bytes)
        });
        read.map_err(Error::io(&self.path))?;
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &[count, columns], &Device::Cpu)?
            .to_dtype(DType::F32)?)
    }
}
