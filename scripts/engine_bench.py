#!/usr/bin/env python3
"""Compares the embedded engine with llama.cpp: the same file, tokens and threads.

    pip install --no-binary llama-cpp-python llama-cpp-python    # a native build
    cargo build --release -p windlass-local --example rates
    scripts/engine_bench.py target/release/examples/rates
"""

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

STEPS = 32
TEXT_BYTES = 2000


def ours(program: str, model: str, text: str, threads: int) -> dict[str, Any]:
    environment = os.environ | {"CANDLE_NUM_THREADS": str(threads)}
    result: dict[str, Any] = json.loads(subprocess.check_output([program, model, text], env=environment))
    return result


def theirs(file: str, tokens: list[int], size: int, threads: int) -> dict[str, Any]:
    llama = importlib.import_module("llama_cpp")
    importlib.import_module("llama_cpp._logger").set_verbose(False)
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(file.encode(), llama.llama_model_default_params())
    settings = llama.llama_context_default_params()
    settings.n_ctx, settings.n_threads, settings.n_threads_batch = 2048, threads, threads
    context = llama.llama_init_from_model(model, settings)

    def rate(batches: list[list[int]]) -> float:
        llama.llama_memory_clear(llama.llama_get_memory(context), True)
        start = time.perf_counter()
        for batch in batches:
            array = (llama.llama_token * len(batch))(*batch)
            if llama.llama_decode(context, llama.llama_batch_get_one(array, len(batch))):
                raise SystemExit("llama.cpp could not read the tokens")
        return sum(map(len, batches)) / (time.perf_counter() - start)

    # llama.cpp maps its file, so the first pass would include loading.
    rate([tokens[:1]])
    reading = rate([tokens])
    logits = llama.llama_get_logits_ith(context, -1)[:size]
    writing = rate([[token] for token in tokens[:STEPS]])
    llama.llama_free(context)
    llama.llama_model_free(model)
    return {"reading": reading, "writing": writing, "logits": logits}


def log_softmax(logits: list[float]) -> list[float]:
    best = max(logits)
    total = best + math.log(sum(math.exp(logit - best) for logit in logits))
    return [logit - total for logit in logits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", help="the built `rates` example")
    parser.add_argument("--model", default="smollm3-3b")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    text = (Path(__file__).parent.parent / "LICENSE-APACHE").read_text()
    text = " ".join(text.split())[:TEXT_BYTES]

    pairs = []
    for _ in range(arguments.runs):
        own = ours(arguments.program, arguments.model, text, arguments.threads)
        pairs.append((own, theirs(own["file"], own["tokens"], len(own["logits"]), arguments.threads)))
    print(f"{len(own['tokens'])} tokens, {arguments.threads} threads, medians of {arguments.runs}")
    for name in ("reading", "writing"):
        a, b = (statistics.median(pair[side][name] for pair in pairs) for side in (0, 1))
        print(f"{name}: {a:.1f} tokens/s, llama.cpp {b:.1f}, ratio {a / b:.2f}")

    p, q = (log_softmax(side["logits"]) for side in pairs[0])
    divergence = sum(math.exp(y) * (y - x) for x, y in zip(p, q))
    agree = p.index(max(p)) == q.index(max(q))
    print(f"logits: correlation {statistics.correlation(p, q):.5f}, KL {divergence:.5f}, same best token: {agree}")
    if divergence > 0.05:
        raise SystemExit("the logits differ")


if __name__ == "__main__":
    main()
