//! Keeping big payloads out of Temporal: they go to the shared directory, and a claim stands in.

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use futures::FutureExt;
use futures::future::BoxFuture;
use temporalio_common::data_converters::{
    DataConverter, DefaultFailureConverter, PayloadCodec, PayloadConversionError, PayloadConverter,
    SerializationContextData,
};
use temporalio_common::protos::temporal::api::common::v1::Payload;

/// Temporal refuses a payload of over 2 MB and a message of over 4 MB, and warns from 512 KB on.
pub(super) const MOST_INLINE_BYTES: usize = 256 << 10;
const ENCODING: &str = "encoding";
const JSON: &[u8] = b"json/plain";
/// The data of such a payload is the hash of the JSON that it stands for.
const CLAIM: &[u8] = b"windlass/claim";

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

pub(super) fn converter(dir: PathBuf) -> DataConverter {
    DataConverter::new(PayloadConverter::default(), DefaultFailureConverter::default(), Claims(dir))
}

struct Claims(PathBuf);

impl Claims {
    fn check_in(&self, payload: &mut Payload) -> io::Result<()> {
        if payload.data.len() > MOST_INLINE_BYTES && is(payload, JSON) {
            let name = blake3::hash(&payload.data).to_string();
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
            draft.write_all(&payload.data)?;
            draft.as_file().sync_data()?;
            draft.persist(self.0.join(&name))?;
            // Some file systems can't sync a directory, and there is nothing else to try.
            let _ = std::fs::File::open(&self.0).and_then(|dir| dir.sync_all());
            payload.metadata.insert(ENCODING.into(), CLAIM.into());
            payload.data = name.into();
        }
        Ok(())
    }

    fn redeem(&self, payload: &mut Payload) -> io::Result<()> {
        if is(payload, CLAIM) {
            let hash = blake3::Hash::from_hex(&payload.data).map_err(io::Error::other)?;
            let path = self.0.join(hash.to_string());
            payload.data = std::fs::read(&path).map_err(|error| {
                io::Error::new(error.kind(), format!("could not read {}: {error}", path.display()))
            })?;
            payload.metadata.insert(ENCODING.into(), JSON.into());
        }
        Ok(())
    }
}

impl PayloadCodec for Claims {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        each(payloads, |payload| self.check_in(payload))
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        each(payloads, |payload| self.redeem(payload))
    }
}

fn is(payload: &Payload, encoding: &[u8]) -> bool {
    payload.metadata.get(ENCODING).is_some_and(|value| value == encoding)
}

fn each(mut payloads: Vec<Payload>, change: impl Fn(&mut Payload) -> io::Result<()>) -> Converted {
    let changed = payloads.iter_mut().try_for_each(change).map(|()| payloads);
    std::future::ready(changed.map_err(|error| PayloadConversionError::EncodingError(error.into())))
        .boxed()
}
