//! The models that settings name.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use windlass_core::Price;
use windlass_models::{Hosted, HostedBuilder, ModelConfig, ProviderConfig, Providers, Reasoning};
use windlass_runtime::{Agent, AgentBuilder, JsonProtocol, Model, lock};

use crate::{Environment, Error, Protocol, Settings, provider};

/// How many models are kept for later runs.
const MOST_KEPT: usize = 32;

/// An agent's models.
#[derive(Clone)]
pub(crate) struct Models {
    pub(crate) main: Arc<dyn Model>,
    pub(crate) fallback: Option<Arc<dyn Model>>,
    pub(crate) summary: Option<Arc<dyn Model>>,
}

impl Models {
    pub(crate) fn agent(self) -> AgentBuilder {
        let agent = Agent::builder(self.main);
        let agent = self.fallback.into_iter().fold(agent, AgentBuilder::fallback_model);
        self.summary.into_iter().fold(agent, AgentBuilder::summary_model)
    }
}

/// The models that runs share, so that connections are reused and an embedded one is loaded once.
#[derive(Default)]
pub(crate) struct ModelCache(Mutex<Vec<(Choice, Arc<dyn Model>)>>);

impl ModelCache {
    pub(crate) fn get(&self, name: &str, settings: &Settings) -> Result<Arc<dyn Model>, Error> {
        let (choice, mut kept) = (Choice::of(name, settings), lock(&self.0));
        if let Some((_, model)) = kept.iter().find(|(known, _)| *known == choice) {
            return Ok(model.clone());
        }
        let model = choice.build()?;
        kept.insert(0, (choice, model.clone()));
        kept.truncate(MOST_KEPT);
        Ok(model)
    }
}

/// All that a model is built from.
#[derive(PartialEq)]
struct Choice {
    name: String,
    is_main: bool,
    window: Option<u64>,
    base_url: Option<String>,
    protocol: Option<Protocol>,
    reasoning: Option<Reasoning>,
    price: Option<Price>,
    needs_price: bool,
    providers: BTreeMap<String, ProviderConfig>,
    models: BTreeMap<String, ModelConfig>,
    environment: Environment,
}

impl Choice {
    /// The options about an address, a price or a window describe the main model. Another model of
    /// the same provider shares the address, and the price if it has none of its own.
    fn of(name: &str, Settings { options, environment, .. }: &Settings) -> Self {
        let is_main = name == options.model_name();
        let same_provider = provider(name) == provider(options.model_name());
        let only_summarises = !is_main && options.summary_model.as_deref() == Some(name);
        Self {
            name: name.into(),
            is_main,
            window: options.context_window.filter(|_| is_main),
            base_url: options.base_url.clone().filter(|_| same_provider),
            protocol: options.protocol.filter(|_| same_provider),
            reasoning: options.reasoning.filter(|_| !only_summarises),
            price: options.price.as_ref().map(|price| price.value),
            needs_price: options.max_cost.is_some(),
            providers: options.providers.clone(),
            models: options.models.clone(),
            environment: environment.clone(),
        }
    }

    fn build(&self) -> Result<Arc<dyn Model>, Error> {
        let name = &self.name;
        if provider(name) == "local" {
            return embedded(name.split_once('/').map_or("", |(_, name)| name), self.window);
        }
        let build = |price: Option<Price>| {
            let providers = Providers::new(self.providers.clone(), self.models.clone());
            let builder = Hosted::builder(name).providers(providers);
            let builder = builder.environment(self.environment.variables());
            let builder = self.base_url.iter().fold(builder, HostedBuilder::base_url);
            let builder = self.window.into_iter().fold(builder, HostedBuilder::context_window);
            let builder = self.reasoning.into_iter().fold(builder, HostedBuilder::reasoning);
            price.into_iter().fold(builder, HostedBuilder::price).build()
        };
        let hosted = match (self.price, build(None)?) {
            (Some(price), listed) if self.is_main || listed.info().price.is_none() => {
                build(Some(price))?
            }
            (_, listed) => listed,
        };
        if self.needs_price && hosted.info().price.is_none() {
            return Err(Error::Refused(format!(
                "--max-cost needs the price of {name}, which is unknown; give it with --price IN,OUT"
            )));
        }
        Ok(match self.protocol {
            Some(Protocol::Json) => Arc::new(JsonProtocol(hosted)),
            _ => Arc::new(hosted),
        })
    }
}

#[cfg(feature = "local")]
fn embedded(name: &str, window: Option<u64>) -> Result<Arc<dyn Model>, Error> {
    use windlass_local::Local;
    Ok(Arc::new(window.into_iter().fold(Local::new(name), Local::context_window)))
}

#[cfg(not(feature = "local"))]
fn embedded(_: &str, _: Option<u64>) -> Result<Arc<dyn Model>, Error> {
    let why = "this build has no embedded model; name another with -m PROVIDER/NAME, or `model` in config";
    Err(Error::Refused(why.into()))
}
