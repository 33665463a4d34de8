"""Plays an editor with the protocol's official client, and prints all that it was told as JSON.

Usage: editor.py COMMAND... with a list of actions on stdin.
"""

import asyncio
import json
import os
import sys
from typing import Any, cast

from acp import PROTOCOL_VERSION, Client, RequestError, spawn_agent_process
from acp.client import ClientSideConnection
from acp.schema import (
    AcceptElicitationResponse,
    AllowedOutcome,
    ClientCapabilities,
    RequestPermissionResponse,
    TextContentBlock,
)
from pydantic import BaseModel


def report(kind: str, /, **fields: object) -> None:
    print(json.dumps({"heard": kind, **fields}), flush=True)


def plain(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


class Editor:
    def __init__(self) -> None:
        self.session = ""
        self.choice: str | None = None
        self.fill: dict[str, Any] | None = None
        self.working = asyncio.Event()

    async def request_permission(
        self, tool_call: BaseModel, options: list[Any], **_: object
    ) -> RequestPermissionResponse:
        report("permission", **plain(tool_call))
        chosen = next(option for option in options if option.kind == self.choice)
        outcome = AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        return RequestPermissionResponse(outcome=outcome)

    async def create_elicitation(
        self, message: str, mode: BaseModel, **_: object
    ) -> AcceptElicitationResponse:
        report("form", message=message, **plain(mode))
        return AcceptElicitationResponse(action="accept", content=self.fill)

    async def session_update(self, update: Any, **_: object) -> None:
        report(update.session_update, **plain(update))
        if getattr(update, "status", None) == "in_progress":
            self.working.set()

    async def prompt(self, link: ClientSideConnection, action: dict[str, Any]) -> None:
        self.choice = action.get("choose")
        self.fill = action.get("fill")
        self.working.clear()
        words = TextContentBlock(type="text", text=action["prompt"])
        reply = asyncio.create_task(
            link.prompt(session_id=self.session, prompt=[words])
        )
        if "then" in action:
            await self.working.wait()
            end = link.cancel if action["then"] == "cancel" else link.close_session
            await end(session_id=self.session)
        report("stop", reason=(await reply).stop_reason)

    async def act(self, link: ClientSideConnection, action: dict[str, Any]) -> None:
        cwd = action.get("cwd", os.getcwd())
        if "list" in action:
            report("list", **plain(await link.list_sessions(**action["list"])))
        elif "load" in action:
            await link.load_session(cwd=cwd, session_id=action["load"], mcp_servers=[])
            self.session = action["load"]
        else:
            if not self.session:
                self.session = (
                    await link.new_session(cwd=cwd, mcp_servers=[])
                ).session_id
                report("session", id=self.session)
            await self.prompt(link, action)


async def main() -> None:
    editor = Editor()
    # This client takes forms only as an unstable part of the protocol.
    agent = spawn_agent_process(
        cast(Client, editor), *sys.argv[1:], env=os.environ, use_unstable_protocol=True
    )
    async with agent as (link, _):
        actions = json.load(sys.stdin)
        has_forms = any("fill" in action for action in actions)
        own: dict[str, Any] = {"elicitation": {"form": {}}} if has_forms else {}
        abilities = await link.initialize(
            protocol_version=PROTOCOL_VERSION,
            client_capabilities=ClientCapabilities.model_validate(own),
        )
        for action in actions:
            try:
                await editor.act(link, action)
            except RequestError as error:
                report("error", message=str(error), code=error.code)
        report("abilities", **plain(abilities))


asyncio.run(asyncio.wait_for(main(), 300))
