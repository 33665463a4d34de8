//! Reads a provider's error, and decides what kind of fault it is.

use std::time::SystemTime;

use reqwest::header::HeaderMap;
use serde_json::Value;
use windlass_core::{Fault, Retry};

/// No two providers share a code for these, so they are told by their words, in lower case.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context_window_exceeded",
    "exceed_context_size",
    "request_too_large",
    "maximum context length",
    "maximum prompt length",
    "maximum model length",
    "maximum allowed input length",
    "the context window",
    "the context length",
    "context length is only",
    "context window exceeds",
    "exceed context limit",
    "available context size",
    "prompt is too long",
    "prompt too long",
    "context window exceeded",
    "model's context length",
    "input is too long",
    "prompt exceeds max length",
    "range of input length",
    "exceeded model token limit",
    "input token count",
    "exceeds the maximum length",
    "reduce the length of the messages",
    "no user query found in messages",
    r#""code":"1261""#,
    r#""code":1261"#,
    "prompt 超长",
];
const BILLING: &[&str] = &[
    "insufficient_quota",
    "exceeded_current_quota",
    "insufficient balance",
    "insufficient credits",
    "credit balance is too low",
    "billing_error",
    "arrearage",
    "perday",
    r#""code":"1113""#,
    "余额不足",
];
/// The allowance of a subscription, which comes back after hours or days.
const QUOTA: &[&str] = &["usage limit", "usage_limit", "usagelimit", "使用上限"];
const GLM_QUOTA_CODES: &[u64] = &[1304, 1308, 1309, 1310, 1316, 1317];
/// The provider has judged what the model is doing.
const POLICY: &[&str] =
    &["policy_violation", "cyber_policy", "bio_policy", "output data may contain"];
/// The provider has judged the text that it was sent.
const FILTER: &[&str] = &[
    "data_inspection_failed",
    "datainspectionfailed",
    "content_filter",
    "content exists risk",
    "prompt was flagged",
    "input was flagged",
    r#""code":"1301""#,
];
const AUTH: &[&str] =
    &["invalid_api_key", "authentication_error", "api key not valid", "valid api key"];
const THROTTLE: &[&str] = &["rate limit", "rate_limit", "throttling", "#token-limit"];
const INVALID: &[&str] = &["invalid_request", "invalid_prompt", "not_found", "permission_error"];

/// A failed attempt.
#[derive(Debug, PartialEq)]
pub(crate) struct Failure {
    pub(crate) fault: Fault,
    pub(crate) status: Option<u16>,
    /// The provider's words, or ours.
    pub(crate) message: String,
    pub(crate) retry: Retry,
    pub(crate) retry_after_ms: Option<u64>,
}

impl Failure {
    pub(crate) fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self {
            fault,
            status: None,
            message: message.into(),
            retry: Retry::Soon,
            retry_after_ms: None,
        }
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::new(Fault::Transient, message)
    }

    /// The server sent `what`, which is past a limit. Another try may give a saner reply.
    pub(crate) fn oversized(what: String) -> Self {
        Self::transient(format!(
            "the server sent {what}, so the reply was discarded. Check that the server streams \
             and keeps to the output cap, or name another --model"
        ))
    }

    /// Reads an error's `body`. One that came inside a stream has no `status`.
    pub(crate) fn read(status: Option<u16>, body: &str) -> Self {
        let parsed = serde_json::from_str::<Value>(body).ok();
        // Written anew, the body has no spaces or escapes to hide its words.
        let words = parsed.as_ref().map_or(body.into(), Value::to_string).to_lowercase();
        let parsed = parsed.unwrap_or_default();
        let outer = parsed.get(0).unwrap_or(&parsed);
        let error = outer.get("error").unwrap_or(outer);

        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let is_quota =
            code.is_some_and(|code| GLM_QUOTA_CODES.contains(&code)) || says(&words, QUOTA);
        let code = code.filter(|code| (400..600).contains(code)).map(|code| code as u16);
        let said = [&error["message"], &error["msg"], &error["detail"], error];
        let mut message = said.into_iter().find_map(Value::as_str).unwrap_or(body).to_owned();
        // OpenRouter's own message says only that the provider behind it failed.
        if let Some(raw) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {raw}");
        }
        let details = error["details"].as_array().into_iter().flatten();
        let delay = details.filter_map(|detail| detail["retryDelay"].as_str()).next();
        if let Some(why) = error["misalignment"]["detailed_explanation"].as_str() {
            message = format!("{message}: {why}");
        }
        let (fault, retry) = match classify(status.or(code), &words) {
            // Kimi's plan answers 403 when it is spent.
            Fault::Transient | Fault::Auth if is_quota => (Fault::Transient, Retry::Never),
            Fault::Transient if status.or(code) == Some(429) || says(&words, THROTTLE) => {
                (Fault::Transient, Retry::OverAMinute)
            }
            fault => (fault, Retry::Soon),
        };
        Self {
            fault,
            retry,
            status,
            message,
            retry_after_ms: delay.and_then(|delay| millis(delay.trim_end_matches('s'), 1e3)),
        }
    }
}

/// Whether `words` hold any of the `fragments`.
pub(crate) fn says(words: &str, fragments: &[&str]) -> bool {
    fragments.iter().any(|fragment| words.contains(fragment))
}

fn classify(status: Option<u16>, words: &str) -> Fault {
    let says = |fragments| says(words, fragments);
    match status {
        _ if says(POLICY) => Fault::Policy,
        _ if says(FILTER) => Fault::Filtered,
        Some(402) => Fault::Billing,
        // DashScope words its per-minute throttle as OpenAI words an empty balance.
        _ if says(BILLING) && !says(&["#token-limit"]) => Fault::Billing,
        Some(429) => Fault::Transient,
        Some(401) => Fault::Auth,
        _ if says(THROTTLE) => Fault::Transient,
        _ if says(OVERFLOW) => Fault::Overflow,
        Some(413) => Fault::Overflow,
        Some(403) => Fault::Auth,
        _ if says(AUTH) => Fault::Auth,
        Some(408 | 409 | 500..) => Fault::Transient,
        None if !says(INVALID) => Fault::Transient,
        _ => Fault::Fatal,
    }
}

/// The wait that a response's headers ask for, in milliseconds.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<u64> {
    let header = |name| headers.get(name)?.to_str().ok();
    header("retry-after-ms").and_then(|ms| millis(ms, 1.0)).or_else(|| {
        let after = header("retry-after")?;
        millis(after, 1e3).or_else(|| {
            let left = httpdate::parse_http_date(after).ok()?.duration_since(SystemTime::now());
            left.ok()?.as_millis().try_into().ok()
        })
    })
}

fn millis(number: &str, unit_ms: f64) -> Option<u64> {
    let ms = number.trim().parse::<f64>().ok()? * unit_ms;
    (ms.is_finite() && ms >= 0.0).then_some(ms.ceil() as u64)
}
