#!/usr/bin/env python3
"""Checks our requests, and the scripted provider's events, against the official SDKs' types.

pip install openai anthropic
cargo run -q -p windlass-models --example wire_samples | scripts/check_sdk_types.py

A field that an SDK does not know is an error, except those in EXTENSIONS.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from types import UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import anthropic
import openai
from anthropic.types import RawMessageStreamEvent, message_create_params
from openai.types.chat import ChatCompletionChunk, completion_create_params
from openai.types.responses import ResponseStreamEvent, response_create_params
from pydantic import BaseModel
from typing_extensions import is_typeddict

# Other servers add this to Chat Completions. It is sent only to one that sent it.
EXTENSIONS = {"reasoning_content"}
TYPES: dict[str, tuple[Any, Any]] = {
    "Chat": (
        completion_create_params.CompletionCreateParamsStreaming,
        ChatCompletionChunk,
    ),
    "Responses": (
        response_create_params.ResponseCreateParamsStreaming,
        ResponseStreamEvent,
    ),
    "Messages": (
        message_create_params.MessageCreateParamsStreaming,
        RawMessageStreamEvent,
    ),
}


@cache
def fields(kind: Any) -> dict[str, tuple[Any, bool]]:
    """The type of each field of a request or response class, and whether it is required."""
    if is_typeddict(kind):
        hints = get_type_hints(kind, include_extras=True)
        return {
            name: (hint, get_origin(hint) is Required) for name, hint in hints.items()
        }
    kind.model_rebuild()
    return {
        field.alias or name: (field.annotation, field.is_required())
        for name, field in kind.model_fields.items()
    }


def object_faults(value: dict[str, Any], kind: Any, path: str) -> list[str]:
    known = fields(kind)
    found = [
        f"{path}.{name} is missing"
        for name, (_, required) in known.items()
        if required and name not in value
    ]
    for name, inner in value.items():
        if name in known:
            found += faults(inner, known[name][0], f"{path}.{name}")
        elif name not in EXTENSIONS:
            found.append(f"{path}.{name} is not a field of {kind.__name__}")
    return found


def faults(value: Any, kind: Any, path: str) -> list[str]:
    """Why `value` is no `kind`. The SDKs check neither requests nor, by default, replies."""
    origin, arguments = get_origin(kind), get_args(kind)
    wrong = [f"{path}: {json.dumps(value)[:60]} is not {str(kind)[:80]}"]
    if kind in (object, Any):
        return []
    if origin in (Required, NotRequired, Annotated):
        return faults(value, arguments[0], path)
    if origin in (Union, UnionType):
        return min((faults(value, one, path) for one in arguments), key=len)
    if origin is Literal:
        return [] if value in arguments else wrong
    if origin is not None and issubclass(origin, Mapping):
        return [] if isinstance(value, dict) else wrong
    if origin is not None and issubclass(origin, Iterable):
        if not isinstance(value, list):
            return wrong
        each = (
            faults(one, arguments[0], f"{path}[{at}]") for at, one in enumerate(value)
        )
        return [fault for found in each for fault in found]
    if is_typeddict(kind) or (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return object_faults(value, kind, path) if isinstance(value, dict) else wrong
    return [] if type(value) is kind or (kind, type(value)) == (float, int) else wrong


def main() -> None:
    counts: Counter[str] = Counter()
    found: list[str] = []
    for line in sys.stdin:
        sample = json.loads(line)
        protocol, request = sample["protocol"], sample["request"]
        request_type, event_type = TYPES[protocol]
        found += faults(request, request_type, f"{protocol} request")
        events = [event for event in sample["events"] if event != "[DONE]"]
        for event in events:
            found += faults(event, event_type, f"{protocol} event")
        counts.update({protocol: 1, "events": len(events)})
        # A check that passes everything proves nothing, so it is shown a spoiled copy too.
        spoiled = json.loads(json.dumps(request).replace('"role"', '"rule"', 1))
        if not faults(spoiled, request_type, ""):
            found.append(f"a misspelt field in a {protocol} request went unnoticed")
    found += [f"no sample of {protocol}" for protocol in TYPES if not counts[protocol]]
    print(
        f"openai {openai.__version__}, anthropic {anthropic.__version__}: {dict(counts)}"
    )
    if found:
        sys.exit("\n".join(sorted(set(found))))
    print("all fit")


if __name__ == "__main__":
    main()
