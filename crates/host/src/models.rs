//! The models that settings name.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use windlass_core::Price;
use windlass_models::{Hosted, HostedBuilder, ModelConfig, ProviderConfig, Providers, Reasoning};
use windlass_runtime::{
    Agent, AgentBuilder, Assist, Assisted, JsonProtocol, Model, SubAgent, lock,
};

use crate::{Environment, Error, Protocol, Settings, Warnings, provider};

/// How many models are kept for later runs.
const MOST_KEPT: usize = 32;

/// An agent's models.
#[derive(Clone)]
pub(crate) struct Models {
    pub(crate) main: Arc<dyn Model>,
    pub(crate) fallback: Option<Arc<dyn Model>>,
    pub(crate) summary: Option<Arc<dyn Model>>,
    /// The named agents, each with its own.
    pub(crate) sub_agents: Vec<SubAgent>,
    pub(crate) escalation: Vec<Arc<dyn Model>>,
}

impl Models {
    pub(crate) fn agent(self) -> AgentBuilder {
        let agent = Agent::builder(self.main);
        let agent = self.fallback.into_iter().fold(agent, AgentBuilder::fallback_model);
        let agent = self.escalation.into_iter().fold(agent, AgentBuilder::escalate);
        self.summary.into_iter().fold(agent, AgentBuilder::summary_model)
    }
}

/// A model, and what each session that uses it is told.
#[derive(Clone)]
struct Built {
    model: Arc<dyn Model>,
    warnings: Vec<String>,
    /// Its server was still describing it when one session's time ran out. Others may have more.
    is_hurried: bool,
}

/// The models that runs share, so that connections are reused and an embedded one is loaded once.
#[derive(Default)]
pub(crate) struct ModelCache(Mutex<Vec<(Choice, Built)>>);

impl ModelCache {
    pub(crate) async fn get(
        &self,
        name: &str,
        settings: &Settings,
        warnings: &Warnings,
        began: Instant,
    ) -> Result<Arc<dyn Model>, Error> {
        let choice = Choice::of(name, settings);
        let find = |kept: &[(Choice, Built)]| {
            kept.iter().find(|(known, _)| *known == choice).map(|(_, built)| built.clone())
        };
        let known = find(&lock(&self.0));
        let built = match known {
            Some(built) => built,
            None => {
                let new = choice.build(settings, warnings, began).await?;
                // Another session may have built it meanwhile.
                let mut kept = lock(&self.0);
                find(&kept).unwrap_or_else(|| {
                    if !new.is_hurried {
                        kept.insert(0, (choice, new.clone()));
                        kept.truncate(MOST_KEPT);
                    }
                    new
                })
            }
        };
        built.warnings.iter().for_each(|warning| warnings.add(warning));
        Ok(built.model)
    }
}

/// Whether the model `name` can be built, with no request to its server.
pub(crate) fn check(name: &str, settings: &Settings) -> Result<(), Error> {
    match provider(name) {
        "local" => embedded(name, None, None).map(drop),
        _ => Choice::of(name, settings).hosted(&settings.providers(&Warnings::default())).map(drop),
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
    assist: Option<Assist>,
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
            assist: options.assist.filter(|_| is_main),
            reasoning: options.reasoning.filter(|_| !only_summarises),
            price: options.price.as_ref().map(|price| price.value),
            needs_price: options.max_cost.is_some(),
            providers: options.providers.clone(),
            models: options.models.clone(),
            environment: environment.clone(),
        }
    }

    async fn build(
        &self,
        settings: &Settings,
        warnings: &Warnings,
        began: Instant,
    ) -> Result<Built, Error> {
        if provider(&self.name) == "local" {
            return Ok(Built {
                model: embedded(&self.name, self.window, self.assist)?,
                warnings: vec![],
                is_hurried: false,
            });
        }
        let providers = settings.providers(warnings);
        // A server is not made to load a model that may never be used.
        let asking = self.hosted(&providers)?.discover(self.is_main);
        let time = Duration::from_millis(settings.options.limits().time_ms);
        let asked = tokio::time::timeout(time.saturating_sub(began.elapsed()), asking).await;
        let is_hurried = asked.is_err();
        let hosted = asked.or_else(|_| self.hosted(&providers))?;
        let warnings = hosted.warnings();
        let assist =
            self.assist.unwrap_or(if hosted.is_small() { Assist::All } else { Assist::Off });
        let model: Arc<dyn Model> = match self.protocol {
            Some(Protocol::Json) => Arc::new(Assisted::new(JsonProtocol(hosted)).assist(assist)),
            _ => Arc::new(Assisted::new(hosted).assist(assist)),
        };
        Ok(Built { model, warnings, is_hurried })
    }

    fn hosted(&self, providers: &Providers) -> Result<Hosted, Error> {
        let name = &self.name;
        let build = |price: Option<Price>| {
            let builder = Hosted::builder(name).providers(providers.clone());
            let builder = builder.environment(self.environment.variables());
            let builder = self.base_url.iter().fold(builder, HostedBuilder::base_url);
            let builder = self.window.into_iter().fold(builder, HostedBuilder::context_window);
            let builder = self.reasoning.into_iter().fold(builder, HostedBuilder::reasoning);
            price.into_iter().fold(builder, HostedBuilder::price).build()
        };
        let hosted = match (self.price, build(None)?) {
            (Some(price), listed) if self.is_main || listed.lacks_price() => build(Some(price))?,
            (_, listed) => listed,
        };
        if self.needs_price && hosted.info().price.is_none() {
            return Err(Error::Refused(format!(
                "--max-cost needs the price of {name}, which is unknown; give it with --price IN,OUT"
            )));
        }
        Ok(hosted)
    }
}

#[cfg(feature = "local")]
fn embedded(
    name: &str,
    window: Option<u64>,
    assist: Option<Assist>,
) -> Result<Arc<dyn Model>, Error> {
    use windlass_local::Local;
    let name = name.split_once('/').map_or("", |(_, name)| name);
    let model = window.into_iter().fold(Local::new(name), Local::context_window);
    Ok(Arc::new(assist.into_iter().fold(model, Local::assist)))
}

#[cfg(not(feature = "local"))]
fn embedded(_: &str, _: Option<u64>, _: Option<Assist>) -> Result<Arc<dyn Model>, Error> {
    let why = "this build has no embedded model; name another with -m PROVIDER/NAME, or `model` in config";
    Err(Error::Refused(why.into()))
}
