//! Figures for a model that the catalogue lacks, taken from the models with the nearest names.

use super::{Catalogue, CatalogueEntry, ModelConfig, Row};

/// The lists of the models' own makers, for a provider that may serve anyone's.
const MAKERS: [&str; 7] =
    ["anthropic", "openai", "google", "deepseek", "alibaba", "moonshotai", "zai"];

impl Catalogue {
    /// The newest of the models in `list` whose names are nearest to `name`, at the price of the
    /// dearest of them. `claude-opus-9` is nearest to each `claude-opus`, and `claude-new` to each
    /// `claude`.
    pub(crate) fn relative(&self, list: Option<&str>, name: &str) -> Option<CatalogueEntry> {
        let own = words(name);
        let shared = |row: &Row<'_>| {
            let theirs = words(row.name);
            let is_family = theirs.first().is_some_and(|family| own.contains(family));
            if is_family { own.iter().filter(|word| theirs.contains(word)).count() } else { 0 }
        };
        let rows = || self.rows_of(list);
        let same = rows().find(|row| stem(row.name).eq_ignore_ascii_case(stem(name)));
        let same = same.and_then(Row::listing).filter(is_priced);
        let family =
            rows().filter_map(|row| Some((Some(shared(&row)).filter(|n| *n > 0)?, row.listing()?)));
        let family: Vec<_> = family.filter(|(_, listing)| is_priced(listing)).collect();
        let nearness =
            |(shared, listing): &(usize, CatalogueEntry)| (!listing.is_retired(), *shared);
        let best = family.iter().map(nearness).max();
        let nearest = || family.iter().filter(|it| Some(nearness(it)) == best).map(|(_, it)| it);
        same.or_else(|| {
            let mut newest = nearest().max_by_key(|listing| version(&listing.name))?.clone();
            newest.model.price = nearest().max_by_key(|it| cost(it))?.model.price.clone();
            newest.model.price.iter_mut().for_each(|price| price.off_peak = None);
            Some(newest)
        })
    }

    /// Nothing but a price, which nine in ten of the models in `list` do not exceed. The very dearest
    /// would spend a default budget in two or three steps.
    pub(crate) fn dear_price(&self, list: Option<&str>) -> Option<ModelConfig> {
        let listed = self.rows_of(list).filter_map(Row::listing);
        let mut all: Vec<_> = listed.filter(|it| is_priced(it) && !it.is_retired()).collect();
        all.sort_by_cached_key(cost);
        let price = all.get(all.len() * 9 / 10)?.model.price.clone();
        Some(ModelConfig { price, ..ModelConfig::default() })
    }

    fn rows_of(&self, list: Option<&str>) -> impl Iterator<Item = Row<'_>> {
        self.rows().filter(move |row| list.map_or(MAKERS.contains(&row.list), |it| it == row.list))
    }
}

fn cost(listing: &CatalogueEntry) -> Option<windlass_core::Money> {
    listing.model.price.as_ref().map(crate::PriceConfig::of_a_step)
}

fn is_priced(listing: &CatalogueEntry) -> bool {
    cost(listing).is_some_and(|cost| cost.dollars() > 0.0)
}

/// A name without the maker that gateways put before it.
fn stem(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn words(name: &str) -> Vec<String> {
    let runs = stem(name).split(|char: char| !char.is_ascii_alphabetic());
    runs.filter(|run| !run.is_empty()).map(str::to_ascii_lowercase).collect()
}

/// The first two small numbers of a name. Dates and sizes come later, or are large.
fn version(name: &str) -> Vec<u8> {
    let numbers = stem(name).split(|char: char| !char.is_ascii_digit());
    let numbers = numbers.filter(|run| !run.is_empty());
    numbers.map_while(|run| run.parse().ok().filter(|number| *number < 20)).take(2).collect()
}
