//! How hard a model thinks, and the fields that tell each provider so.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fields::Fields;
use crate::{Api, ProviderConfig};

/// The names that providers give to efforts, from least to most.
const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
/// The smallest thinking budget that Anthropic takes.
const LEAST_BUDGET: u64 = 1024;

/// How hard a model thinks, where that can be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reasoning {
    /// Not at all, or as little as the model can.
    Off,
    /// A little.
    Low,
    /// A fair amount.
    Medium,
    /// A lot.
    High,
}

impl FromStr for Reasoning {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_value(text.into())
            .map_err(|_| format!("`{text}` is not one of off, low, medium and high"))
    }
}

impl fmt::Display for Reasoning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Reasoning {
    /// The fields that set this level on a model with these `controls`, under an output `cap`.
    pub(crate) fn fields(
        self,
        provider: &ProviderConfig,
        controls: Option<&[String]>,
        cap: u64,
    ) -> Fields {
        if controls.is_some_and(<[_]>::is_empty) {
            return Fields::new();
        }
        let has = |control: &str| controls.is_some_and(|all| all.iter().any(|one| one == control));
        let (wanted, budget) = match self {
            Self::Off => (0, LEAST_BUDGET),
            Self::Low => (2, 2_048),
            Self::Medium => (3, 8_192),
            Self::High => (4, 24_576),
        };
        let budget = budget.min(cap / 4 * 3);
        let api = provider.api.unwrap_or_default();
        let off = self == Self::Off && can_stop(api, controls);
        let offered = EFFORTS.iter().enumerate().skip(1).filter(|(_, name)| has(name));
        let nearest = offered.rev().min_by_key(|(at, _)| at.abs_diff(wanted));
        let effort =
            if off { "none" } else { nearest.map_or(EFFORTS[wanted.max(2)], |(_, name)| name) };

        let own = if off { &provider.reasoning_off } else { &provider.reasoning_on };
        let mut fields = match (own, api) {
            (Some(own), _) => Value::Object(own.clone()),
            (_, Api::Chat) => json!({"reasoning_effort": effort}),
            (_, Api::Responses) if off => json!({"reasoning": {"effort": effort}}),
            (_, Api::Responses) => json!({"reasoning": {"effort": effort, "summary": "auto"}}),
            (_, Api::Messages) if off || (has("budget") && budget < LEAST_BUDGET) => {
                json!({"thinking": {"type": "disabled"}})
            }
            (_, Api::Messages) if has("budget") => {
                json!({"thinking": {"type": "enabled", "budget_tokens": budget}})
            }
            (_, Api::Messages) => {
                let thinking = json!({"type": "adaptive", "display": "summarized"});
                json!({"thinking": thinking, "output_config": {"effort": effort}})
            }
        };
        // Where a provider has both an effort and a budget, a model takes only one of them.
        let names = |placeholder| fields.to_string().contains(placeholder);
        let by_budget = names("$budget") && (nearest.is_none() || !names("$effort"));
        let by_effort = !by_budget && (off || nearest.is_some() || controls.is_none());
        fill(&mut fields, "$effort", by_effort.then(|| effort.into()).as_ref());
        fill(&mut fields, "$budget", by_budget.then(|| budget.max(1).into()).as_ref());
        fields.as_object().cloned().unwrap_or_default()
    }

    /// How this level falls short on a model with these `controls`, if it does.
    pub(crate) fn shortfall(self, api: Api, controls: Option<&[String]>) -> Option<&'static str> {
        if controls.is_some_and(<[_]>::is_empty) {
            return Some(
                "is listed as having no setting for reasoning, so --reasoning is not sent",
            );
        }
        (self == Self::Off && !can_stop(api, controls))
            .then_some("can't stop thinking, so --reasoning off asks for its lowest effort")
    }
}

fn can_stop(api: Api, controls: Option<&[String]>) -> bool {
    let stops = |control: &String| {
        matches!(&**control, "toggle" | "none") || (api == Api::Messages && control == "budget")
    };
    controls.is_none_or(|controls| controls.iter().any(stops))
}

/// Puts `with` in place of each `placeholder`, or else removes the fields that hold one.
fn fill(value: &mut Value, placeholder: &str, with: Option<&Value>) {
    match (value, with) {
        (Value::Object(fields), _) => fields.retain(|_, value| {
            fill(value, placeholder, with);
            value != placeholder
        }),
        (value, Some(with)) if value == placeholder => *value = with.clone(),
        _ => {}
    }
}
