"""Plays an editor with the protocol's official client, and prints all that it was told as JSON.

Usage: editor.py COMMAND... with a list of actions on stdin.
"""

import asyncio
import json
import os
import sys

from acp import PROTOCOL_VERSION, RequestError, spawn_agent_process
from acp.schema import AllowedOutcome, RequestPermissionResponse, TextContentBlock


def report(kind, /, **fields):
    print(json.dumps({"heard": kind, **fields}), flush=True)


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


class Editor:
    def __init__(self):
        self.choice = None
        self.working = asyncio.Event()

    async def request_permission(self, session_id, tool_call, options, **_):
        report("permission", **plain(tool_call))
        chosen = next(option for option in options if option.kind == self.choice)
        outcome = AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        return RequestPermissionResponse(outcome=outcome)

    async def session_update(self, session_id, update, **_):
        report(update.session_update, **plain(update))
        if getattr(update, "status", None) == "in_progress":
            self.working.set()


async def prompt(editor, link, session, action):
    editor.choice = action.get("choose")
    editor.working.clear()
    asked = link.prompt(session_id=session, prompt=[TextContentBlock(text=action["prompt"])])
    reply = asyncio.create_task(asked)
    if action.get("cancel"):
        await editor.working.wait()
        await link.cancel(session_id=session)
    try:
        report("stop", reason=(await reply).stop_reason)
    except RequestError as error:
        report("error", message=str(error))


async def main():
    editor, cwd = Editor(), os.getcwd()
    async with spawn_agent_process(editor, *sys.argv[1:], env=os.environ) as (link, _):
        await link.initialize(protocol_version=PROTOCOL_VERSION)
        session = None
        for action in json.load(sys.stdin):
            if "load" in action:
                session = action["load"]
                await link.load_session(cwd=cwd, session_id=session, mcp_servers=[])
                continue
            if session is None:
                session = (await link.new_session(cwd=cwd, mcp_servers=[])).session_id
                report("session", id=session)
            await prompt(editor, link, session, action)


asyncio.run(asyncio.wait_for(main(), 60))
