"""The adapter under Harbor's own factory and base classes, with the real binary.

A temporary folder stands in for the container, and the provider is scripted.
"""

import asyncio
import json
import logging
import os
import shutil
import signal
import sys
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, override
from unittest.mock import create_autospec

from harbor.agents.base import BaseAgent
from harbor.agents.factory import AgentFactory
from harbor.agents.installed.base import NonZeroAgentExitCodeError
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.models.agent.context import AgentContext
from harbor.models.task.config import MCPServerConfig

TASK = "-- 写一个文件, with 'quotes' and $(echo no expansion)"
MCP_SERVER = Path(__file__).parents[2] / "crates/connectors/tests/connectors/unruly_server.py"
TOOLS = '[{"name": "brew"}]'


class Provider(BaseHTTPRequestHandler):
    """Makes one call, and then answers.

    The model's name is the call: a command for bash, or the JSON of a tool's name and arguments.
    At /mcp it only notes the key that it is sent.
    """

    mcp_key = ""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/mcp":
            Provider.mcp_key = self.headers["authorization"]
        if self.headers["authorization"] != "Bearer dummy-key":
            self.send_error(401)
            return
        model = request["model"]
        name, arguments = json.loads(model) if model[0] == "[" else ("bash", {"command": model})
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"tool_calls": [{"index": 0, "id": "1", "function": function}]}
        is_first = all(message["role"] != "tool" for message in request["messages"])
        choice = {"delta": call if is_first else {"content": "Done."}, "finish_reason": "stop"}
        chunk = {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    @override
    def log_message(self, format: str, *args: object) -> None:
        pass


class Adapter(unittest.IsolatedAsyncioTestCase):
    @override
    def setUp(self) -> None:
        for name in ("asyncio", "harbor"):
            logging.getLogger(name).setLevel(logging.ERROR)
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for folder in ("usr/local/bin", "logs/agent", "app"):
            (self.root / folder).mkdir(parents=True)
        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Provider))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}/v1"
        self.key = "dummy-key"
        # An autospec refuses any call that Harbor's own class would.
        self.environment = create_autospec(BaseEnvironment, instance=True)
        self.environment.exec.side_effect = self.execute
        self.environment.upload_file.side_effect = lambda source, target: shutil.copyfile(
            source, self.inside(target)
        )

    def inside(self, text: str) -> str:
        for path in ("/usr/local/bin", "/logs/agent", "/installed-agent"):
            text = text.replace(path, f"{self.root}{path}")
        return text

    async def execute(
        self, command: str, env: dict[str, str] | None = None, **_: object
    ) -> ExecResult:
        if "apt-get" in command:
            return ExecResult(return_code=0)  # This machine's packages are not the test's.
        env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "WINDLASS_API_KEY": self.key, **(env or {})}
        process = await asyncio.create_subprocess_exec(
            *("bash", "-c", self.inside(command)),
            cwd=self.root / "app",
            env={"HOME": str(self.root)} | {key: self.inside(text) for key, text in env.items()},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output = (await process.communicate())[0].decode()
        return ExecResult(stdout=output, return_code=await process.wait())

    async def agent(self, command: str, flags: str = "", **task: Any) -> BaseAgent:
        agent = AgentFactory.create_agent_from_import_path(
            "windlass_harbor:Windlass",
            logs_dir=self.root / "logs/agent",
            model_name=f"compatible/{command}",
            binary=os.environ["WINDLASS_BINARY"],
            flags=f"--base-url {self.url} {flags}",
            **task,
        )
        await agent.setup(self.environment)
        return agent

    async def attempt(self, agent: BaseAgent) -> AgentContext:
        context = AgentContext()
        await agent.run(TASK, self.environment, context)
        agent.populate_context_post_run(context)
        return context

    async def test_a_task_is_done_and_its_usage_reported(self) -> None:
        agent = await self.agent("mkdir .git; rm -rf .git; touch made", "--price 1,1")
        context = await self.attempt(agent)
        self.assertRegex(agent.to_agent_info().version, r"^\d+\.\d+\.\d+")
        self.assertTrue((self.root / "app/made").exists())
        self.assertEqual((context.n_input_tokens, context.n_output_tokens), (200, 14))
        self.assertEqual(context.cost_usd, 0.000214)
        steps = json.loads((self.root / "logs/agent/trajectory.json").read_bytes())["steps"]
        self.assertIn(TASK, [step["message"] for step in steps])

    def journal(self) -> str:
        (journal,) = self.root.glob("logs/agent/windlass/runs/*/journal.jsonl")
        return journal.read_text(encoding="utf-8")

    async def test_the_mcp_servers_of_a_task_are_used_and_their_keys_stay_out_of_logs(self) -> None:
        args = [f"TOOLS={TOOLS}", sys.executable, str(MCP_SERVER)]
        url, headers = self.url.replace("/v1", "/mcp"), {"Authorization": "Bearer ${TEA_TOKEN}"}
        servers = [
            MCPServerConfig(name="pot", transport="stdio", command="env", args=args),
            MCPServerConfig(name="web", transport="streamable-http", url=url, headers=headers),
        ]
        keys = {"TEA_TOKEN": "dummy-4-mcp"}
        agent = await self.agent('["mcp__pot__brew",{}]', mcp_servers=servers, extra_env=keys)
        await self.attempt(agent)
        self.assertTrue(agent.capabilities.mcp_servers and agent.capabilities.mcp_http_headers)
        self.assertIn("called brew", self.journal())
        self.assertEqual(Provider.mcp_key, "Bearer dummy-4-mcp")
        for file in filter(Path.is_file, self.root.glob("logs/**/*")):
            self.assertNotIn(b"dummy-4-mcp", file.read_bytes(), file)

    async def test_the_skills_of_a_task_are_offered(self) -> None:
        skill = self.root / "the skills/tea/SKILL.md"
        skill.parent.mkdir(parents=True)
        skill.write_text("---\nname: tea\ndescription: Brews oolong.\n---\nWarm the pot.\n")
        agent = await self.agent("true", skills_dir=str(skill.parents[1]))
        await self.attempt(agent)
        self.assertTrue(agent.capabilities.skills)
        self.assertIn("Brews oolong.", self.journal())

    async def test_a_kept_server_is_still_running_for_the_tests_of_the_task(self) -> None:
        call = ["bash", {"command": "echo $$ >pid; exec sleep 100", "keep": True}]
        await self.attempt(await self.agent(json.dumps(call)))
        self.assertIn("checked after you have exited", self.journal())
        pid = int((self.root / "app/pid").read_text())
        self.assertIn("(sleep) S", Path(f"/proc/{pid}/stat").read_text())
        os.kill(pid, signal.SIGKILL)

    async def test_a_spent_budget_is_left_to_the_tests_of_the_task(self) -> None:
        context = await self.attempt(await self.agent("true", "--max-steps 1"))
        self.assertEqual((context.metadata or {})["stop_reason"], "max_steps")

    async def test_a_refused_key_is_an_error(self) -> None:
        self.key = "wrong-key"
        with self.assertRaises(NonZeroAgentExitCodeError):
            await self.attempt(await self.agent("true"))

    async def test_the_run_ends_when_harbor_gives_up_on_it(self) -> None:
        attempt = asyncio.create_task(self.attempt(await self.agent("touch began; sleep 100")))
        events = self.root / "logs/agent/events.jsonl"
        async with asyncio.timeout(60):
            while not (self.root / "app/began").exists():
                await asyncio.sleep(0.05)
            attempt.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await attempt
            while '"reason":"interrupted"' not in events.read_text(encoding="utf-8"):
                await asyncio.sleep(0.05)
        self.assertIn(TASK, (self.root / "logs/agent/trajectory.json").read_text(encoding="utf-8"))
