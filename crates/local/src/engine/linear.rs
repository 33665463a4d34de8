//! A matrix of weights with its bias.

use candle_core::quantized::QMatMul;
use candle_core::{Device, Module, Tensor};

use super::gguf::Gguf;
use super::kernels::add;
#[cfg(target_arch = "x86_64")]
use super::tiles::Tiles;
use crate::error::{Error, Result};

pub(super) struct Linear {
    weight: Weight,
    bias: Option<Vec<f32>>,
    inputs: usize,
}

enum Weight {
    #[cfg(target_arch = "x86_64")]
    Tiled(Tiles),
    /// With the columns of zeros that conversion added; see [`super::convert`].
    Candle(QMatMul, usize),
}

impl Linear {
    pub(super) fn load(gguf: &mut Gguf, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let bias = gguf.optional_vector(&format!("{name}.bias"), outputs)?;
        let name = format!("{name}.weight");
        let rows = gguf.rows(&name)?;
        if rows.columns < inputs || rows.count != outputs {
            return Err(Error::Unusable(format!("the size of {name} does not match its settings")));
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(tiles) = Tiles::load(&rows)? {
            return Ok(Self { weight: Weight::Tiled(tiles), bias, inputs });
        }
        let weight = QMatMul::from_qtensor(gguf.tensor(&name)?)?;
        Ok(Self { weight: Weight::Candle(weight, rows.columns - inputs), bias, inputs })
    }

    pub(super) fn forward(&self, rows: &[f32]) -> Result<Vec<f32>> {
        let mut output = match &self.weight {
            #[cfg(target_arch = "x86_64")]
            Weight::Tiled(tiles) => tiles.multiply(rows, self.inputs),
            Weight::Candle(weight, padding) => {
                let shape = (rows.len() / self.inputs, self.inputs);
                let input = Tensor::from_slice(rows, shape, &Device::Cpu)?;
                let input = input.pad_with_zeros(1, 0, *padding)?.contiguous()?;
                weight.forward(&input)?.flatten_all()?.to_vec1()?
            }
        };
        if let Some(bias) = &self.bias {
            add(&mut output, bias);
        }
        Ok(output)
    }
}
