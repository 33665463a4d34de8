#!/usr/bin/env python3
"""Derives the model catalogue from a clone of models.dev.

git clone https://github.com/anomalyco/models.dev /tmp/models.dev
scripts/catalogue.py /tmp/models.dev
"""

import argparse
import io
import subprocess
import tarfile
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parent.parent / "crates/models/src"
PRICES = ("input", "output", "cache_read", "cache_write")
HEADER = """\
# Derived by scripts/catalogue.py from models.dev (MIT licence, Copyright (c) 2025 models.dev),
# at commit {stamp}. Prices are US dollars per million tokens.
# Reasoning: `-` can't be set, `?` unknown.
# provider, model, window, output, input price, output price, cache read, cache write, images, reasoning
"""

Table = dict[str, Any]


def git(clone: Path, *arguments: str) -> bytes:
    return subprocess.check_output(["git", "-C", str(clone), *arguments])


def merged(base: Table, top: Table) -> Table:
    both = dict(base)
    for key, value in top.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        both[key] = merged(base[key], value) if nested else value
    return both


def load(root: Path, path: Path) -> Table:
    """A model's file, with what it inherits."""
    model = tomllib.loads(path.read_text())
    if "base_model" in model:
        model = merged(load(root, root / f"models/{model['base_model']}.toml"), model)
    for dotted in model.get("base_model_omit", []):
        table, _, key = dotted.rpartition(".")
        (model.get(table, {}) if table else model).pop(key, None)
    return model


def reasoning(model: Table) -> str:
    if not model.get("reasoning"):
        return "-"
    if "reasoning_options" not in model:
        return "?"
    controls: list[str] = []
    for option in model["reasoning_options"]:
        if option["type"] == "effort":
            controls += option["values"]
        else:
            controls.append(option["type"].removesuffix("_tokens"))
    return ",".join(controls) or "-"


def rows(root: Path, provider: str) -> Iterator[str]:
    folder = root / "providers" / provider / "models"
    if not folder.is_dir():
        raise SystemExit(f"models.dev has no provider {provider}; mend presets.toml")
    # Some entries are links to files that are gone.
    for path in sorted(filter(Path.exists, folder.rglob("*.toml"))):
        model = load(root, path)
        limit, modalities = model["limit"], model["modalities"]
        if not model.get("tool_call") or "text" not in modalities["output"]:
            continue
        # Where input has a limit of its own, that is the one a long run meets.
        window = limit.get("input") or limit["context"]
        cells = [
            provider,
            path.relative_to(folder).as_posix().removesuffix(".toml"),
            window,
            limit["output"],
            *(model.get("cost", {}).get(price, "") for price in PRICES),
            "y" if "image" in modalities["input"] else "n",
            reasoning(model),
        ]
        yield "\t".join(map(str, cells)) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    clone: Path = parser.parse_args().clone
    presets = tomllib.loads((SOURCE / "presets.toml").read_text()).values()
    providers = sorted({preset.get("catalogue", "") for preset in presets} - {""})
    stamp = git(clone, "log", "-1", "--abbrev=12", "--format=%h of %cs").decode()
    # The commit is read, and not the work tree, so that the stamp is true.
    archive = io.BytesIO(git(clone, "archive", "HEAD", "providers", "models"))
    with tempfile.TemporaryDirectory() as root, tarfile.open(fileobj=archive) as tar:
        tar.extractall(root, filter="data")
        table = [row for provider in providers for row in rows(Path(root), provider)]
    header = HEADER.format(stamp=stamp.strip())
    (SOURCE / "catalogue.tsv").write_text(header + "".join(table))
    print(f"{len(table)} models of {len(providers)} providers")


if __name__ == "__main__":
    main()
