//! What the real service refuses of a particular model, when a request names one.

use crate::request::string;
use crate::rules::{Verdict, require};
use crate::{Protocol, Request};

const RETIRED: &[&str] = &["deepseek-chat", "deepseek-reasoner", "qwen3-coder-plus", "k2p7"];
const ALWAYS_THINK: &[&str] = &[
    "glm-5.3",
    "glm-5.4",
    "kimi-k2.7",
    "kimi-k3",
    "k3",
    "claude-fable",
    "claude-opus-5-",
    "claude-sonnet-5-",
    "gemini-3",
    "gemini-4",
    "gpt-6.2",
];
/// These think by default, and then take tools only through Responses.
const NO_TOOLS_IN_CHAT: &[&str] = &["gpt-5.6", "gpt-6"];

pub(crate) fn check(request: &Request) -> Verdict {
    let (body, model) = (&request.body, string(&request.body["model"]));
    let is_one_of = |names: &[&str]| names.iter().any(|name| model.starts_with(name));
    require(!RETIRED.contains(&model), "Model Not Exist")?;
    let is_off = body["thinking"]["type"] == "disabled"
        || body["reasoning_effort"] == "none"
        || body["reasoning"]["effort"] == "none";
    require(!is_off || !is_one_of(ALWAYS_THINK), "this model's thinking can't be disabled")?;
    let thinks_with_tools =
        request.protocol == Protocol::Chat && !request.tools.is_empty() && !is_off;
    require(
        !thinks_with_tools || !is_one_of(NO_TOOLS_IN_CHAT),
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. To use \
         function tools, use /v1/responses or set reasoning_effort to 'none'.",
    )
}
