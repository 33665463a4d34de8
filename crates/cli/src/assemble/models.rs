//! The models that the options name.

use std::sync::Arc;

use anyhow::{Result, bail};
use windlass::models::{Hosted, HostedBuilder, Providers};
use windlass::{Agent, AgentBuilder, JsonProtocol, Model, Price};

use crate::options::{Options, Protocol, provider};

pub(crate) fn providers(options: &Options) -> Providers {
    Providers::new(options.providers.clone(), options.models.clone())
}

/// An agent's models. Several agents may share them, and then a local model is loaded once.
#[derive(Clone)]
pub(crate) struct Models {
    pub(crate) main: Arc<dyn Model>,
    fallback: Option<Arc<dyn Model>>,
    summary: Option<Arc<dyn Model>>,
}

impl Models {
    pub(crate) fn named(options: &Options) -> Result<Self> {
        let other = |name: &Option<String>| name.as_ref().map(|name| model(name, options));
        Ok(Self {
            main: model(options.model_name(), options)?,
            fallback: other(&options.fallback_model).transpose()?,
            summary: other(&options.summary_model).transpose()?,
        })
    }

    pub(crate) fn only(main: Arc<dyn Model>) -> Self {
        Self { main, fallback: None, summary: None }
    }

    pub(super) fn agent(self) -> AgentBuilder {
        let agent = Agent::builder(self.main);
        let agent = self.fallback.into_iter().fold(agent, AgentBuilder::fallback_model);
        self.summary.into_iter().fold(agent, AgentBuilder::summary_model)
    }
}

/// The flags about an address, a price or a window describe the main model. Another model of the
/// same provider shares the address, and the price if it has none of its own.
pub(crate) fn model(name: &str, options: &Options) -> Result<Arc<dyn Model>> {
    let is_main = name == options.model_name();
    let window = options.context_window.filter(|_| is_main);
    if provider(name) == "local" {
        return embedded(name.split_once('/').map_or("", |(_, name)| name), window);
    }
    let same_provider = provider(name) == provider(options.model_name());
    let only_summarises = !is_main && options.summary_model.as_deref() == Some(name);
    let build = |price: Option<Price>| {
        let builder = Hosted::builder(name).providers(providers(options));
        let builder = options
            .base_url
            .iter()
            .filter(|_| same_provider)
            .fold(builder, HostedBuilder::base_url);
        let builder = window.into_iter().fold(builder, HostedBuilder::context_window);
        let builder = options
            .reasoning
            .into_iter()
            .filter(|_| !only_summarises)
            .fold(builder, HostedBuilder::reasoning);
        price.into_iter().fold(builder, HostedBuilder::price).build()
    };
    let hosted = match (&options.price, build(None)?) {
        (Some(price), listed) if is_main || listed.info().price.is_none() => {
            build(Some(price.value))?
        }
        (_, listed) => listed,
    };
    if options.max_cost.is_some() && hosted.info().price.is_none() {
        bail!(
            "--max-cost needs the price of {name}, which is unknown; give it with --price IN,OUT"
        );
    }
    Ok(match options.protocol.filter(|_| same_provider) {
        Some(Protocol::Json) => Arc::new(JsonProtocol(hosted)),
        _ => Arc::new(hosted),
    })
}

#[cfg(feature = "local")]
fn embedded(name: &str, window: Option<u64>) -> Result<Arc<dyn Model>> {
    let local = windlass::models::Local::new(name);
    crate::display::warn(format_args!(
        "{} is a small model that runs on this machine; for real work name a stronger one, such as -m deepseek/deepseek-chat",
        local.info().name
    ));
    Ok(Arc::new(window.into_iter().fold(local, windlass::models::Local::context_window)))
}

#[cfg(not(feature = "local"))]
fn embedded(_: &str, _: Option<u64>) -> Result<Arc<dyn Model>> {
    bail!("this build has no embedded model; name another with -m PROVIDER/NAME")
}
