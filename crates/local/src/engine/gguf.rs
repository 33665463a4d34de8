//! An open GGUF file: its settings and its tensors.

use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use candle_core::Device;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::{GgmlDType, QTensor};

use crate::error::{Error, Result};

/// The architectures that [`super::transformer`] implements.
const FAMILIES: [&str; 4] = ["llama", "qwen2", "qwen3", "smollm3"];
/// In SmolLM3, each layer whose number is a multiple of this has no rotary embedding.
pub(super) const ROPELESS_EVERY: usize = 4;

/// Whether the family's GGUF files keep the values that rotate together side by side.
pub(super) fn is_interleaved(family: &str) -> bool {
    matches!(family, "llama" | "smollm3")
}

pub(crate) fn check_family(family: &str) -> Result<()> {
    if FAMILIES.contains(&family) {
        return Ok(());
    }
    Err(Error::Unusable(format!(
        "its architecture is `{family}`, and the embedded engine runs only {}. \
         Serve it with another program and use `compatible/NAME`",
        FAMILIES.join(", ")
    )))
}

pub(super) struct Gguf {
    pub(super) content: Content,
    pub(super) family: String,
    file: BufReader<Arc<File>>,
}

impl Gguf {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(Arc::new(File::open(path).map_err(Error::io(path))?));
        let what = format!("the GGUF file {}", path.display());
        let content = Content::read(&mut file).map_err(Error::bad(&what))?;
        let mut gguf = Self { content, family: String::new(), file };
        gguf.family = gguf.text("general.architecture").unwrap_or("unknown").to_owned();
        check_family(&gguf.family)?;
        Ok(gguf)
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        Some(self.content.metadata.get(key)?.to_string().ok()?)
    }

    /// One of the settings that are filed under the architecture's name.
    pub(super) fn setting(&self, key: &str) -> Option<&Value> {
        self.content.metadata.get(&format!("{}.{key}", self.family))
    }

    pub(super) fn count(&self, key: &str) -> Result<usize> {
        self.setting(key)
            .and_then(|value| value.to_u64().ok())
            .filter(|&count| count > 0)
            .map(|count| count as usize)
            .ok_or_else(|| Error::Unusable(format!("its setting `{key}` is missing or zero")))
    }

    pub(super) fn number(&self, key: &str) -> Option<f32> {
        self.setting(key)?.to_f32().ok()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.content.tensor_infos.contains_key(name)
    }

    pub(super) fn tensor(&mut self, name: &str) -> Result<QTensor> {
        self.content
            .tensor(&mut self.file, name, &Device::Cpu)
            .map_err(Error::bad(&format!("its tensor {name}")))
    }

    pub(super) fn rows(&self, name: &str) -> Result<Rows> {
        let what = format!("its tensor {name}");
        let info = self.content.tensor_infos.get(name);
        let info = info.ok_or_else(|| Error::bad(&what)("it is missing"))?;
        let (count, columns) = info.shape.dims2().map_err(Error::bad(&what))?;
        let (file, dtype) = (self.file.get_ref().clone(), info.ggml_dtype);
        let start = self.content.tensor_data_offset.saturating_add(info.offset);
        let row_bytes = (columns / dtype.block_size()).saturating_mul(dtype.type_size());
        let bytes = row_bytes.saturating_mul(count) as u64;
        let room = file.metadata().map_err(Error::bad(&what))?.len().saturating_sub(start);
        if !columns.is_multiple_of(dtype.block_size()) || !(1..=room).contains(&bytes) {
            return Err(Error::bad(&what)("it is cut short or damaged"));
        }
        Ok(Rows { dtype, count, columns, file, start, row_bytes })
    }

    pub(super) fn vector(&mut self, name: &str, len: usize) -> Result<Vec<f32>> {
        let tensor = self.tensor(name)?.dequantize(&Device::Cpu)?;
        let vector = tensor.reshape(len).map_err(Error::bad(&format!("its tensor {name}")))?;
        Ok(vector.to_vec1()?)
    }

    pub(super) fn optional_vector(&mut self, name: &str, len: usize) -> Result<Option<Vec<f32>>> {
        self.has(name).then(|| self.vector(name, len)).transpose()
    }
}

/// A matrix that is still in its file.
pub(super) struct Rows {
    pub(super) dtype: GgmlDType,
    pub(super) count: usize,
    pub(super) columns: usize,
    file: Arc<File>,
    start: u64,
    row_bytes: usize,
}

impl Rows {
    /// The blocks of `count` rows, from row `first` on.
    pub(super) fn read(&self, first: usize, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; count * self.row_bytes];
        let read =
            self.file.read_exact_at(&mut bytes, self.start + (first * self.row_bytes) as u64);
        read.map_err(Error::bad("its file"))?;
        Ok(bytes)
    }

    pub(super) fn values(&self, row: usize) -> Result<Vec<f32>> {
        let row =
            qtensor_from_ggml(self.dtype, &self.read(row, 1)?, vec![self.columns], &Device::Cpu)?;
        Ok(row.dequantize(&Device::Cpu)?.to_vec1()?)
    }
}
