//! From a model's name to a [`Hosted`], with every mistake named before anything is sent.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use windlass_core::Price;

use crate::figures::Figures;
use crate::transport::Endpoint;
use crate::{Api, BuildError, Hosted, ProviderConfig, Providers, Reasoning};

/// The options of a [`Hosted`].
#[must_use]
#[derive(Default)]
pub struct HostedBuilder {
    name: String,
    base_url: Option<String>,
    api_key: Option<String>,
    reasoning: Option<Reasoning>,
    context_window: Option<u64>,
    price: Option<Price>,
    providers: Providers,
    environment: Option<BTreeMap<String, String>>,
}

/// A key, and where it came from.
struct Key {
    value: String,
    source: String,
}

impl Hosted {
    /// Starts on the model called `PROVIDER/NAME`.
    pub fn builder(name: impl Into<String>) -> HostedBuilder {
        HostedBuilder { name: name.into(), ..HostedBuilder::default() }
    }
}

impl HostedBuilder {
    /// Overrides the provider's address.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Gives the key, in place of the provider's variable.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// Sets how hard the model thinks. Left unset, the provider decides.
    pub fn reasoning(self, reasoning: Reasoning) -> Self {
        Self { reasoning: Some(reasoning), ..self }
    }

    /// Overrides the catalogue's window.
    pub fn context_window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Overrides the catalogue's price.
    pub fn price(self, price: Price) -> Self {
        Self { price: Some(price), ..self }
    }

    /// Adds the user's providers and models.
    pub fn providers(self, providers: Providers) -> Self {
        Self { providers, ..self }
    }

    /// Reads keys and addresses from these variables, and none from the process's own.
    pub fn environment<'a>(self, variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let owned = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { environment: Some(owned.collect()), ..self }
    }

    /// Checks the options. It opens no connection and no file.
    pub fn build(self) -> Result<Hosted, BuildError> {
        let parts = self.name.split_once('/').filter(|(_, id)| !id.trim().is_empty());
        let (provider_name, id) = parts.ok_or_else(|| BuildError::Name(self.name.clone()))?;
        let provider = self.providers.get(provider_name)?;
        let endpoint = self.endpoint(&provider)?;
        let (catalogue, seems_free) =
            (&self.providers.catalogue, endpoint.is_private_and_keyless());
        let mut figures = Figures::look_up(catalogue, (provider_name, &provider), id, seems_free);
        figures.given = self.providers.models.get(&self.name).cloned().unwrap_or_default();
        figures.given_price = self.price;
        if let Some(tokens) = self.context_window {
            let zero = || BuildError::Invalid("the context window must be more than 0".into());
            figures.given.context_window = Some(NonZeroU64::new(tokens).ok_or_else(zero)?);
        }
        static BUILT: AtomicU64 = AtomicU64::new(0);
        Ok(Hosted {
            serial: BUILT.fetch_add(1, Ordering::Relaxed),
            endpoint,
            id: id.to_owned(),
            reasoning: self.reasoning,
            info: figures.info(&self.name),
            model: figures.model(),
            figures,
            provider,
            repairs: Default::default(),
            warned: Default::default(),
        })
    }

    fn variable(&self, name: &str) -> Option<String> {
        let value = match &self.environment {
            Some(variables) => variables.get(name).cloned(),
            None => std::env::var(name).ok(),
        };
        value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn missing(&self, variables: Vec<String>) -> BuildError {
        BuildError::MissingKey { model: self.name.clone(), variables }
    }

    fn key(&self, provider: &ProviderConfig) -> Result<Option<Key>, BuildError> {
        let variables = provider.key_variables();
        let given = self.api_key.clone().map(|value| Key { value, source: "`api_key`".into() });
        let read = |name: &String| Some(Key { value: self.variable(name)?, source: name.clone() });
        match given.or_else(|| variables.iter().find_map(read)) {
            None if !variables.is_empty() && provider.key_optional != Some(true) => {
                Err(self.missing(variables))
            }
            key => Ok(key),
        }
    }

    /// A base URL with the value of the variable that it names as `{NAME}`.
    fn filled(&self, template: &str) -> Result<String, BuildError> {
        let named = template.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
        let Some((name, rest)) = named else { return Ok(template.to_owned()) };
        let mut value = self.variable(name).ok_or_else(|| {
            BuildError::Invalid(format!(
                "{} needs its address; set {name}, or give --base-url",
                self.name
            ))
        })?;
        // Azure's portal shows an endpoint with a route on it, where the template has its own.
        if let (Ok(mut url), Some(own)) = (Url::parse(&value), rest.split('/').nth(1)) {
            let kept: Vec<_> = url.path().split('/').take_while(|part| *part != own).collect();
            url.set_path(&kept.join("/"));
            url.set_query(None);
            value = url.into();
        }
        Ok(template.replace(&format!("{{{name}}}"), value.trim_end_matches('/')))
    }

    fn url(&self, provider: &ProviderConfig) -> Result<Url, BuildError> {
        let given =
            self.base_url.clone().or_else(|| self.variable(provider.base_url_env.as_ref()?));
        let base = match (given, &provider.base_url) {
            (Some(base), _) => base,
            (None, Some(template)) => self.filled(template)?,
            (None, None) => return Err(BuildError::MissingBaseUrl(self.name.clone())),
        };
        let url = Url::parse(&base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            BuildError::Invalid(format!(
                "`{base}` is not a base URL; write one such as http://localhost:8000/v1"
            ))
        })?;
        let route = match provider.api.unwrap_or_default() {
            Api::Chat => "/chat/completions",
            Api::Responses => "/responses",
            Api::Messages => "/v1/messages",
        };
        // People paste the whole route, and the `/v1` that Messages adds by itself.
        let path = url.path().trim_end_matches('/').trim_end_matches(route);
        let path = if route.starts_with("/v1") { path.trim_end_matches("/v1") } else { path };
        url.set_path(&format!("{path}{route}"));
        Ok(url)
    }

    fn endpoint(&self, provider: &ProviderConfig) -> Result<Endpoint, BuildError> {
        let (url, key) = (self.url(provider)?, self.key(provider)?);
        let is_messages = provider.api == Some(Api::Messages);
        let (mut headers, mut secrets) = (HeaderMap::new(), Vec::new());
        let mut add = |name: &str, value: &str, source: &str| {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) = header.filter(|_| value.is_ascii()).ok_or_else(|| {
                BuildError::Invalid(format!(
                    "{source} can't be sent as the header `{name}`; remove any odd characters"
                ))
            })?;
            headers.insert(name, value);
            Ok(())
        };
        add("content-type", "application/json", "")?;
        if is_messages {
            add("anthropic-version", "2023-06-01", "")?;
        }
        if let Some(Key { value, source }) = &key {
            let bare = provider.key_header.as_deref().or(is_messages.then_some("x-api-key"));
            match bare.filter(|_| provider.bearer_env.as_ref() != Some(source)) {
                Some(header) => add(header, value, source)?,
                None => add("authorization", &format!("Bearer {value}"), source)?,
            }
            secrets.push(value.clone());
        }
        for (name, value) in provider.headers.iter().flatten() {
            add(name, value, "an entry of `headers`")?;
        }
        for (name, variable) in provider.env_headers.iter().flatten() {
            let value = self.variable(variable).ok_or_else(|| self.missing(vec![variable.clone()]));
            let value = value?;
            add(name, &value, variable)?;
            secrets.push(value);
        }
        let key_advice = match (key, provider.key_variables().first()) {
            (Some(key), _) => {
                format!("Check the key in {}, and that it is for this host.", key.source)
            }
            (None, Some(variable)) => format!("No key was sent; set {variable}."),
            (None, None) => "No key was sent; give the provider a `key_env` in the config.".into(),
        };
        Ok(Endpoint::new(url, headers, secrets, key_advice, provider))
    }
}
