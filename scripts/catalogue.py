#!/usr/bin/env python3
"""Derives the model catalogue from the packages of LiteLLM and pi-ai.

pip download --no-deps litellm && npm pack @earendil-works/pi-ai@latest
scripts/catalogue.py litellm-*.whl earendil-works-pi-ai-*.tgz

LiteLLM's table is read by the code that `windlass models --update` uses. pi-ai adds the models
that it lacks, and how reasoning is set. Where their prices differ, the dearer counts.
"""

import argparse
import json
import os
import subprocess
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TABLE = ROOT / "crates/models/src/catalogue/models.tsv"
EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
RATES = {
    "input": "input",
    "output": "output",
    "cacheRead": "cache_read",
    "cacheWrite": "cache_write",
}
# pi-ai's providers, and the lists of ours that each fills.
LISTS = {
    "anthropic": ["anthropic"],
    "azure": ["azure"],
    "deepseek": ["deepseek"],
    "google": ["google"],
    "kimi-coding": ["kimi-for-coding"],
    "moonshotai": ["moonshotai"],
    "moonshotai-cn": ["moonshotai-cn"],
    "openai": ["openai"],
    "openrouter": ["openrouter"],
    "zai": ["zai", "zhipuai", "zai-coding-plan"],
    "zai-coding-cn": ["zhipuai-coding-plan"],
}
# A subscription to the same models, which tells only how their reasoning is set.
REASONING_ONLY = {"qwen-token-plan": "alibaba", "qwen-token-plan-cn": "alibaba-cn"}
# Neither source has this provider, so its rows stay as they are.
KEPT = "ollama-cloud"
HEADER = """\
# Derived by scripts/catalogue.py from {sources},
# and in part from models.dev. All three are under the MIT licence.
# list, model, day of retirement, successor, the fields of a [models] table
"""

Json = dict[str, Any]


@dataclass
class Row:
    retires: str = ""
    successor: str = ""
    model: Json = field(default_factory=dict)


Rows = dict[tuple[str, str], Row]


def parse(table: str) -> Rows:
    cells = (
        line.split("\t") for line in table.splitlines() if not line.startswith("#")
    )
    return {(it[0], it[1]): Row(it[2], it[3], json.loads(it[4])) for it in cells}


def from_litellm(wheel: Path) -> str:
    with zipfile.ZipFile(wheel) as files, tempfile.TemporaryDirectory() as folder:
        table = files.extract(
            "litellm/model_prices_and_context_window_backup.json", folder
        )
        cargo = os.environ.get("CARGO", "cargo")
        example = [
            cargo,
            "run",
            "-q",
            "-p",
            "windlass-models",
            "--example",
            "catalogue",
            table,
        ]
        return subprocess.check_output(example, cwd=ROOT, text=True)


def from_pi(package: tarfile.TarFile, provider: str) -> list[Json]:
    data = package.extractfile(f"package/dist/providers/data/{provider}.json")
    if data is None:
        raise SystemExit(f"pi-ai has no provider {provider}")
    models = (model for api in json.load(data).values() for model in api.values())
    return [
        it for it in models if it["type"] == "chat" and not it["id"].endswith(":batch")
    ]


def controls(model: Json) -> list[str]:
    """How the model's reasoning is set, as the `reasoning` of a [models] table."""
    if not model["reasoning"]:
        return []
    levels, quirks = model.get("thinkingLevelMap") or {}, model.get("compat") or {}
    if model["api"] == "anthropic-messages" and not quirks.get("forceAdaptiveThinking"):
        return ["toggle", "budget"]
    can_stop = levels.get("off", "off") is not None
    # A level that is not named is there, except for the two highest. Only OpenAI has `minimal`.
    usual = ("low", "medium", "high")
    efforts = [it for it in EFFORTS if levels.get(it, it if it in usual else None)]
    if quirks.get("supportsReasoningEffort") is False:
        efforts = ["budget"] if quirks.get("thinkingFormat") == "qwen" else []
    return ["toggle"] * can_stop + efforts


def rates(cost: Json) -> Json:
    return {ours: cost[theirs] for theirs, ours in RATES.items() if cost[theirs] > 0}


def price(model: Json) -> Json | None:
    cost = model["cost"]
    if cost["input"] <= 0 or cost["output"] <= 0:
        # Routers are listed at no price too, and are not free.
        return {"input": 0, "output": 0} if model["id"].endswith("free") else None
    tiers = [[tier["inputTokensAbove"], rates(tier)] for tier in cost.get("tiers", [])]
    return rates(cost) | ({"tiers": tiers} if tiers else {})


def dearness(price: Json) -> float:
    return round(float(price["input"] * 25 + price["output"]), 6)


def add(row: Row, model: Json) -> None:
    row.model.setdefault("context_window", model["contextWindow"])
    row.model.setdefault("max_output", model["maxTokens"])
    row.model |= {"images": "image" in model["input"], "reasoning": controls(model)}
    prices = [it for it in (row.model.get("price"), price(model)) if it]
    if prices:
        row.model["price"] = max(prices, key=dearness)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("litellm", type=Path)
    parser.add_argument("pi", type=Path)
    arguments = parser.parse_args()
    before, table = parse(TABLE.read_text()), from_litellm(arguments.litellm)
    rows = parse(table) | {key: row for key, row in before.items() if key[0] == KEPT}
    with tarfile.open(arguments.pi) as package:
        for provider, lists in LISTS.items():
            for model in from_pi(package, provider):
                for name in lists:
                    add(rows.setdefault((name, model["id"]), Row()), model)
        for provider, name in REASONING_ONLY.items():
            for model in from_pi(package, provider):
                if row := rows.get((name, model["id"])):
                    row.model["reasoning"] = controls(model)
    for key, row in rows.items():
        if key in before and "reasoning" in before[key].model:
            row.model.setdefault("reasoning", before[key].model["reasoning"])
    sources = (
        "-".join(arguments.litellm.name.split("-")[:2]) + " and " + arguments.pi.stem
    )
    lines = [line for line in table.splitlines() if line.startswith("# date: ")]
    for key, row in sorted(rows.items()):
        model_json = json.dumps(row.model, separators=(",", ":"), sort_keys=True)
        lines.append("\t".join([*key, row.retires, row.successor, model_json]))
    TABLE.write_text(HEADER.format(sources=sources) + "\n".join(lines) + "\n")
    print(f"{len(rows)} rows")


if __name__ == "__main__":
    main()
