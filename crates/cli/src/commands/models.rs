//! `models`: list and update the catalogue.

use anyhow::Result;
use windlass::models::{Catalogue, CatalogueEntry};
use windlass::{Host, Price, Settings};

use crate::args::Models;
use crate::display::{print_table, warn};
use crate::exit::print;

pub(crate) async fn models(args: &Models) -> Result<()> {
    let (host, settings) = (Host::new(), Settings::load(".")?);
    if args.update {
        let new = host.update_catalogue(args.from.as_deref().unwrap_or(Catalogue::SOURCE)).await?;
        warn(format_args!("the catalogue is now that of {}", new.date()));
        if args.word.is_none() && !args.json {
            return Ok(());
        }
    }
    let warnings = windlass::host::Warnings::to(|warning| warn(warning));
    let word = args.word.as_deref().unwrap_or_default().to_lowercase();
    let mut models = settings.providers(&warnings).models();
    models.retain(|listing| listing.name.to_lowercase().contains(&word));
    if models.is_empty() {
        warn(format_args!(
            "no listed model has `{word}` in its name; try `windlass models --update`"
        ));
    } else if args.json {
        for listing in &models {
            print(serde_json::to_string(listing)?)?;
        }
    } else {
        let header = ["model", "window", "in/M", "out/M", "cached/M", "notes"];
        print_table(header, models.iter().map(row))?;
    }
    Ok(())
}

fn row(listing: &CatalogueEntry) -> [String; 6] {
    let model = &listing.model;
    let price = model.price.clone().map(Price::from);
    let rates = price.map(|it| [it.input, it.output, it.cache_read].map(|rate| rate.to_string()));
    let [input, output, cached] = rates.unwrap_or_else(|| ["?"; 3].map(Into::into));
    let retirement = listing.retires.as_ref().map(|day| {
        let instead = listing.successor.as_ref().map(|name| format!("; use {name}"));
        let verb = if listing.is_retired() { "retired" } else { "retires" };
        format!("{verb} {day}{}", instead.unwrap_or_default())
    });
    let tier = model.price.as_ref().and_then(|price| price.first_tier());
    let notes = [
        (model.images == Some(true)).then(|| "images".into()),
        tier.map(|tokens| format!("dearer over {tokens} tokens")),
        model
            .price
            .as_ref()
            .filter(|price| price.has_off_peak())
            .map(|_| "cheaper off-peak".into()),
        retirement,
    ];
    let window = model.context_window.map_or("?".into(), |tokens| tokens.to_string());
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
    [listing.name.clone(), window, input, output, cached, notes]
}
