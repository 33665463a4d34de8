//! An open GGUF file: its settings and its tensors.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use candle_core::Device;
use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{Content, Value};

use crate::error::{Error, Result};

/// The architectures that [`super::transformer`] implements.
const FAMILIES: [&str; 3] = ["llama", "qwen2", "qwen3"];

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
    file: BufReader<File>,
}

impl Gguf {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path).map_err(Error::io(path))?);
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

    pub(super) fn vector(&mut self, name: &str, len: usize) -> Result<Vec<f32>> {
        let tensor = self.tensor(name)?.dequantize(&Device::Cpu)?;
        let vector = tensor.reshape(len).map_err(Error::bad(&format!("its tensor {name}")))?;
        Ok(vector.to_vec1()?)
    }

    pub(super) fn optional_vector(&mut self, name: &str, len: usize) -> Result<Option<Vec<f32>>> {
        self.has(name).then(|| self.vector(name, len)).transpose()
    }
}
