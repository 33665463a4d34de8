//! What is known of each model: a table that `scripts/catalogue.py` writes, or a newer one.

mod litellm;
mod relatives;

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU64;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::PriceConfig;
use crate::fields::Fields;

const BUILT_IN: &str = include_str!("models.tsv");
const DATE_LINE: &str = "# date: ";

/// A `[models."PROVIDER/NAME"]` table. A field that is set replaces the catalogue's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModelConfig {
    /// Input and output together, in tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<NonZeroU64>,
    /// The most output to ask for, in tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output: Option<NonZeroU64>,
    /// What it costs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<PriceConfig>,
    /// Whether it takes images.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<bool>,
    /// How its reasoning can be set: any of `toggle`, `budget` and the names of efforts. An empty
    /// list means that it can't be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Vec<String>>,
    /// How many weights it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<u64>,
    /// More fields for the request's body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Fields>,
}

/// One model of the catalogue.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CatalogueEntry {
    /// Its name.
    pub name: String,
    /// Its figures.
    #[serde(flatten)]
    pub model: ModelConfig,
    /// The day on which its provider stops serving it, as `YYYY-MM-DD`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retires: Option<String>,
    /// The model that its provider offers in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<String>,
}

impl CatalogueEntry {
    /// Whether that day has come.
    pub fn is_retired(&self) -> bool {
        self.retires.as_ref().is_some_and(|day| *day <= today())
    }
}

/// Why a catalogue can't be read or updated.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CatalogueError(String);

/// Windows, prices and retirements. The default is the one built in. Its text, by `Display`, is
/// what [`Catalogue::parse`] reads.
#[derive(Clone)]
pub struct Catalogue {
    /// Only the lines that are asked for are parsed, so there is nothing to load.
    text: Cow<'static, str>,
}

/// A line of the table.
#[derive(Clone, Copy)]
struct Row<'a> {
    /// Whose models it is among: the `catalogue` of a provider.
    list: &'a str,
    name: &'a str,
    retires: &'a str,
    successor: &'a str,
    /// A [`ModelConfig`] as JSON.
    model: &'a str,
}

impl<'a> Row<'a> {
    fn read(line: &'a str) -> Option<Self> {
        let mut cells = line.splitn(5, '\t');
        let [list, name, retires, successor, model] = [(); 5].map(|()| cells.next());
        Some(Self {
            list: list?,
            name: name?,
            retires: retires?,
            successor: successor?,
            model: model?,
        })
    }

    fn listing(self) -> Option<CatalogueEntry> {
        let filled = |cell: &str| (!cell.is_empty()).then(|| cell.to_owned());
        Some(CatalogueEntry {
            name: self.name.to_owned(),
            model: serde_json::from_str(self.model).ok()?,
            retires: filled(self.retires),
            successor: filled(self.successor),
        })
    }
}

impl Catalogue {
    /// Reads a saved catalogue. One that is older than the built-in one gives way to that.
    pub fn parse(text: String) -> Result<Self, CatalogueError> {
        let is_sound =
            |line: &str| line.starts_with('#') || Row::read(line).and_then(Row::listing).is_some();
        if let Some(at) = text.lines().position(|line| !is_sound(line)) {
            return Err(CatalogueError(format!("line {} is damaged", at + 1)));
        }
        let (saved, built_in) = (Self { text: text.into() }, Self::default());
        match saved.date().parse::<Date>() {
            Ok(_) => Ok(if saved.date() < built_in.date() { built_in } else { saved }),
            Err(_) => Err(CatalogueError("it has no date".into())),
        }
    }

    /// The day on which it was made, as `YYYY-MM-DD`.
    pub fn date(&self) -> &str {
        self.text.lines().find_map(|line| line.strip_prefix(DATE_LINE)).unwrap_or_default()
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.text.lines().filter(|line| !line.starts_with('#')).filter_map(Row::read)
    }

    pub(crate) fn listings(&self, list: &str) -> impl Iterator<Item = CatalogueEntry> {
        self.rows().filter(move |row| row.list == list).filter_map(Row::listing)
    }

    /// The entry for the model called `name`, or for the one of which it is a dated snapshot.
    pub(crate) fn find(&self, list: &str, name: &str) -> Option<CatalogueEntry> {
        let row = |name| self.rows().find(|row| (row.list, row.name) == (list, name));
        row(name).or_else(|| row(undated(name)?))?.listing()
    }

    /// The model that is served in place of `retired`, which may have had several successors.
    pub(crate) fn successor(&self, list: &str, retired: &CatalogueEntry) -> Option<String> {
        const LONGEST_CHAIN: usize = 8;
        let next = |listing: &CatalogueEntry| self.find(list, listing.successor.as_ref()?);
        let mut chain = std::iter::successors(next(retired), next).take(LONGEST_CHAIN);
        chain.find(|listing| !listing.is_retired()).map(|listing| listing.name)
    }
}

impl Default for Catalogue {
    fn default() -> Self {
        Self { text: BUILT_IN.into() }
    }
}

impl fmt::Display for Catalogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Catalogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the catalogue of {}", self.date())
    }
}

fn today() -> String {
    jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date().to_string()
}

fn undated(model: &str) -> Option<&str> {
    let (name, date) = model.rsplit_once("-20")?;
    let digits = date.replace('-', "");
    (digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(name)
}
