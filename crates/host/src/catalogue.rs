//! The copy of the model catalogue that an update saves.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use windlass_models::{Catalogue, Providers};

use crate::{Error, Home, Host, Settings, Warnings};

impl Home {
    fn catalogue_file(&self) -> PathBuf {
        self.data.join("catalogue.tsv")
    }

    /// The saved catalogue, or else the built-in one.
    pub(crate) fn catalogue(&self, warnings: &Warnings) -> Catalogue {
        let path = self.catalogue_file();
        let saved = match fs::read_to_string(&path) {
            Ok(text) => Catalogue::parse(text).map_err(|error| error.to_string()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Catalogue::default()),
            Err(error) => Err(error.to_string()),
        };
        saved.unwrap_or_else(|why| {
            warnings.add(format_args!(
                "{} is ignored ({why}); `windlass models --update` writes it anew",
                path.display()
            ));
            Catalogue::default()
        })
    }
}

impl Settings {
    /// The presets and the latest catalogue, with the user's own providers and models.
    pub fn providers(&self, warnings: &Warnings) -> Providers {
        self.options.providers().with_catalogue(self.home.catalogue(warnings))
    }
}

impl Host {
    /// Updates the catalogue for all later runs from LiteLLM's table at `source`, a URL such as
    /// [`Catalogue::SOURCE`] or a file. If that fails, the catalogue stays as it was.
    pub async fn update_catalogue(&self, source: &str) -> Result<Catalogue, Error> {
        let home = Home::find(&self.environment)?;
        let new = home.catalogue(&Warnings::default()).updated_from(source).await;
        let new = new.map_err(|error| Error::Refused(error.to_string()))?;
        let save = || {
            fs::create_dir_all(&home.data)?;
            let mut file = tempfile::NamedTempFile::new_in(&home.data)?;
            write!(file, "{new}")?;
            std::io::Result::Ok(file.persist(home.catalogue_file())?)
        };
        save().map_err(|why| Error::file(home.catalogue_file(), why))?;
        Ok(new)
    }
}
