//! What a model's name refers to.

use std::path::PathBuf;

use crate::error::{Error, Result};

/// The default comes first.
const ALIASES: [(&str, &str); 4] = [
    ("3B", "HuggingFaceTB/SmolLM3-3B"),
    ("1.7B", "HuggingFaceTB/SmolLM2-1.7B-Instruct"),
    ("360M", "HuggingFaceTB/SmolLM2-360M-Instruct"),
    ("135M", "HuggingFaceTB/SmolLM2-135M-Instruct"),
];

#[derive(Debug, PartialEq)]
pub(crate) enum Source {
    /// A GGUF file, or a folder of safetensors.
    Path(PathBuf),
    /// A hub repository. `variant` is part of the name of one of its GGUF files.
    Hub { repo: String, variant: Option<String> },
}

impl Source {
    /// Goes by the name's form alone, so that a folder in the workspace can't pose as a repository.
    pub(crate) fn parse(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let size = match lower.trim_end_matches("-instruct") {
            "" | "default" | "smollm3" | "smollm3-3b" => "3B",
            "smollm2" => "1.7B",
            name => name
                .strip_prefix("smollm2")
                .filter(|size| *size != "-3b")
                .unwrap_or(name)
                .trim_start_matches('-'),
        };
        if let Some((_, repo)) = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(size))
        {
            return Ok(Self::Hub { repo: (*repo).to_owned(), variant: None });
        }
        if let Some((rest, home)) = name.strip_prefix("~/").zip(std::env::home_dir()) {
            return Ok(Self::Path(home.join(rest)));
        }
        let (repo, variant) =
            name.split_once(':').map_or((name, None), |(r, v)| (r, Some(v.to_owned())));
        if name.starts_with(['/', '.']) || (variant.is_none() && lower.ends_with(".gguf")) {
            return Ok(Self::Path(name.into()));
        }
        match repo.split_once('/') {
            Some((owner, model)) if is_plain(owner) && is_plain(model) => {
                Ok(Self::Hub { repo: repo.to_owned(), variant })
            }
            _ => Err(Error::Unusable(
                "no embedded model has that name. Use smollm3-3b, smollm2-1.7b, smollm2-360m, \
                 smollm2-135m, a hub repository (OWNER/NAME), a .gguf file or a folder (./NAME)"
                    .into(),
            )),
        }
    }
}

/// Whether `name` is safe as one part of a path and of an address.
pub(super) fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('.')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_an_alias_a_repository_or_a_path() {
        let hub = |repo: &str, variant: Option<&str>| Source::Hub {
            repo: repo.into(),
            variant: variant.map(Into::into),
        };
        for (name, source) in [
            ("", hub(ALIASES[0].1, None)),
            ("SmolLM3-3B", hub("HuggingFaceTB/SmolLM3-3B", None)),
            ("SmolLM2-1.7B-Instruct", hub(ALIASES[1].1, None)),
            ("smollm2", hub(ALIASES[1].1, None)),
            ("smollm2-360m", hub(ALIASES[2].1, None)),
            ("135m", hub(ALIASES[3].1, None)),
            ("Qwen/Qwen3-4B-GGUF:Q8_0", hub("Qwen/Qwen3-4B-GGUF", Some("Q8_0"))),
            ("a/b:c.gguf", hub("a/b", Some("c.gguf"))),
            ("models/a.gguf", Source::Path("models/a.gguf".into())),
            ("./模型", Source::Path("./模型".into())),
        ] {
            assert_eq!(Source::parse(name).unwrap(), source, "{name}");
        }
        for name in ["gpt", "a/..", "a/b/c", "a/b?c"] {
            assert!(
                Source::parse(name).unwrap_err().to_string().contains("smollm2-135m"),
                "{name}"
            );
        }
    }
}
