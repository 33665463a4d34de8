#!/usr/bin/env python3
"""Has `windlass serve` do a task, and asks you about each call that needs approval.

Usage: WINDLASS_SERVER_TOKEN=... examples/client.py URL TASK
"""

import json
import os
import sys
from http.client import HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

URL, TASK = sys.argv[1:]
TOKEN = os.environ["WINDLASS_SERVER_TOKEN"]


def call(path: str, body: Any = None, last_event: str = "") -> HTTPResponse:
    """A POST if there is a body, and otherwise a GET."""
    data = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {TOKEN}", "Last-Event-ID": last_event}
    request = Request(f"{URL}/v1/{path}", data, headers)
    try:
        # The token must not pass through a proxy.
        response: HTTPResponse = build_opener(ProxyHandler({})).open(request)
    except HTTPError as error:
        sys.exit(json.load(error)["message"])
    return response


def follow(run: str, last_event: str) -> str:
    """Prints the run's calls until it stops, and gives the id of its last event."""
    for line in call(f"runs/{run}/events", last_event=last_event):
        field, _, value = line.decode().strip().partition(": ")
        if field == "id":
            last_event = value
        elif field == "data" and (event := json.loads(value))["type"] == "call_started":
            print(event["name"], event["args"], file=sys.stderr)
    return last_event


run, last_event = json.load(call("runs", {"task": TASK}))["run"], ""
while True:
    last_event = follow(run, last_event)
    state = json.load(call(f"runs/{run}"))
    if state["status"] != "awaiting_approval":
        break
    print(state["waiting"]["question"]["detail"], "\nAllow it? [y/N]", file=sys.stderr)
    verdict = "approve" if sys.stdin.readline().strip() == "y" else "deny"
    call(f"runs/{run}/{verdict}", {"call": state["waiting"].get("call", {}).get("id")})
print(state["answer"] or state["detail"])
sys.exit(state["status"] != "answered")
