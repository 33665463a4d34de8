//! A model's window and price, from the best source that has each, and what had to be assumed.

use std::num::NonZeroU64;

use windlass_core::{ModelInfo, Price};

use crate::provider::overlay;
use crate::{Catalogue, Discovery, ModelConfig, ProviderConfig};

/// Providers count the whole output cap against windows and rate limits, so a model's own
/// maximum is asked for only when the user sets it.
const USUAL_MAX_OUTPUT: u64 = 32_000;
/// With less, the tools and one file leave a model no room to work.
const SMALL_WINDOW: u64 = 16_000;

/// All that is said of a model, from the most trusted source to the least.
#[derive(Default)]
pub(crate) struct Figures {
    /// The price of the builder's option.
    pub(crate) given_price: Option<Price>,
    /// The user's options and config.
    pub(crate) given: ModelConfig,
    /// The server's answer, once it has been asked.
    pub(crate) served: ModelConfig,
    listed: ModelConfig,
    assumed: ModelConfig,
    /// The model from which `assumed` was taken.
    relative: Option<String>,
    is_self_hosted: bool,
    /// Why the provider may not know the model's name, and which to use instead.
    pub(crate) doubt: Option<String>,
    is_retired: bool,
}

impl Figures {
    /// What the catalogue gives for `id` at the provider called `name`. At an address that
    /// `seems_free`, a model with no relative gets no price.
    pub(crate) fn look_up(
        catalogue: &Catalogue,
        (name, provider): (&str, &ProviderConfig),
        id: &str,
        seems_free: bool,
    ) -> Self {
        // Ollama hands `NAME:cloud` and `NAME:SIZE-cloud` on to its hosted service.
        let tag = id.rsplit_once(':').map_or("", |(_, tag)| tag).to_lowercase();
        let is_handed_on = provider.discovery == Some(Discovery::Ollama)
            && (tag == "cloud" || tag.ends_with("-cloud"));
        let is_self_hosted = provider.self_hosted == Some(true) && !is_handed_on;
        let seems_free = seems_free && !is_handed_on;
        let mut figures = Self { is_self_hosted, ..Self::default() };
        let list = provider.catalogue.as_deref();
        if let Some(list) = list {
            let listing = catalogue.find(list, id);
            let instead = |successor: Option<String>| {
                let other = successor.or(provider.default_model.clone());
                other.map(|other| format!("; use {name}/{other}")).unwrap_or_default()
            };
            figures.is_retired = listing.as_ref().is_some_and(crate::CatalogueEntry::is_retired);
            figures.doubt = match &listing {
                None => Some(format!(
                    "is not in the catalogue and may be retired{}, or see `windlass models {name}`",
                    instead(None)
                )),
                Some(listing) => {
                    listing.retires.as_ref().filter(|_| figures.is_retired).map(|day| {
                        format!(
                            "was retired on {day}{}",
                            instead(catalogue.successor(list, listing))
                        )
                    })
                }
            };
            figures.listed = listing.map(|listing| listing.model).unwrap_or_default();
        }
        figures.listed.price = provider.price.clone().or(figures.listed.price);
        let ModelConfig { price, context_window, .. } = &figures.listed;
        if is_self_hosted || (price.is_some() && context_window.is_some()) {
            return figures;
        }
        let relative = catalogue.relative(list, id).or_else(|| catalogue.relative(None, id));
        if let Some(relative) = relative {
            // A relative may differ in what it can do, and a refusal will say so.
            figures.assumed = ModelConfig { images: None, ..relative.model };
            figures.assumed.reasoning.take_if(|controls| controls.is_empty() || list.is_none());
            if list.is_none() && seems_free {
                // A server of the user's own rarely gives a model its full window.
                figures.assumed =
                    ModelConfig { price: figures.assumed.price, ..Default::default() };
            }
            figures.relative = Some(relative.name);
        } else if list.is_some() || !seems_free {
            let dear = catalogue.dear_price(list).or_else(|| catalogue.dear_price(None));
            figures.assumed = dear.unwrap_or_default();
        }
        figures
    }

    /// The figures in force.
    pub(crate) fn model(&self) -> ModelConfig {
        let mut model = overlay(&overlay(&self.assumed, &self.listed), &self.served);
        // The catalogue has the tiers that a server's list lacks.
        model.price = self.listed.price.clone().or(model.price);
        model.max_output = model.max_output.min(NonZeroU64::new(USUAL_MAX_OUTPUT));
        let mut model = overlay(&model, &self.given);
        model.price.take_if(|_| self.given_price.is_some());
        model.context_window =
            self.served.context_window.into_iter().chain(model.context_window).min();
        model
    }

    pub(crate) fn info(&self, name: &str) -> ModelInfo {
        let (model, mut info) = (self.model(), ModelInfo::new(name));
        info.context_window = model.context_window.map_or(info.context_window, u64::from);
        info.max_output = model.max_output.map_or(info.max_output, u64::from);
        info.price = self.given_price.or(model.price.map(Price::from));
        info
    }

    pub(crate) fn is_priced(&self) -> bool {
        let known = [&self.given, &self.served, &self.listed];
        self.given_price.is_some() || known.iter().any(|model| model.price.is_some())
    }

    /// What the user should know before any money is spent, each to follow the model's name.
    pub(crate) fn warnings(&self, info: &ModelInfo) -> Vec<String> {
        let known = [&self.given, &self.served, &self.listed];
        let mut warnings = Vec::from_iter(self.doubt.clone().filter(|_| self.is_retired));
        let (mut lacks, mut assumes, mut options) = (vec![], vec![], vec![]);
        if known.iter().all(|model| model.context_window.is_none()) {
            lacks.push("window");
            assumes.push(format!("a window of {} tokens", info.context_window));
            options.push("--context-window");
        }
        if !self.is_priced() && !self.is_self_hosted {
            lacks.push("price");
            assumes.push(info.price.map_or("that this server is free".into(), |price| {
                format!("{} in and {} out per million tokens", price.input, price.output)
            }));
            options.push("--price IN,OUT");
        }
        if !lacks.is_empty() {
            let like = self.relative.as_ref().map(|name| format!(", going by models like {name}"));
            warnings.push(format!(
                "has no known {}. Windlass assumes {}{}; to correct that, give {}",
                lacks.join(" or "),
                assumes.join(" and "),
                like.unwrap_or_default(),
                options.join(" and ")
            ));
        }
        if let Some(served) = self.served.context_window.filter(|_| self.is_self_hosted)
            && (served.get() < SMALL_WINDOW || self.given.context_window > Some(served))
        {
            warnings.push(format!(
                "has a window of only {served} tokens on this server. Start the server with more: \
                 OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama.cpp, --max-model-len for vLLM"
            ));
        }
        warnings
    }
}
