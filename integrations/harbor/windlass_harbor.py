"""Windlass as a Harbor agent. docs/evaluation.md shows how to run it."""

import asyncio
import json
import shlex
import tempfile
from pathlib import Path
from typing import Literal, override

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.trajectories import Trajectory
from pydantic import Field, FilePath

INSTALLED = "/usr/local/bin/windlass"
# The container is the sandbox, the task may lie anywhere in it, and nobody is there to ask.
UNATTENDED = (
    *("--no-sandbox", "--allow-write", "/", "--allow", "bash", "--allow", "mcp__*"),
    *("--no-checkpoints", "--no-memory", "--json"),
)
# Windlass ends every other command when it exits.
KEEP = (
    "The task is checked after you have exited. "
    "Start any server that must still be running then with keep: true."
)
# A limit, a stall or a refusal ends the attempt, and the task's own tests then judge it.
# Any other code is a fault that Harbor should count apart.
ATTEMPT_ENDED = "0|3|4|5|6|7"


class WindlassOptions(InstalledAgentOptions):
    """What `--ak KEY=VALUE` may set."""

    binary: FilePath | None = Field(
        default=None, description="A build of windlass that runs in the task's image."
    )
    flags: str = Field(default="", description="More options for `windlass run`.")
    reasoning_effort: Literal["off", "low", "medium", "high"] | None = None


class Windlass(BaseInstalledAgent):
    """Copies a windlass binary into the task's container, and runs it there."""

    capabilities = AgentCapabilities(
        atif=True,
        native_web_tools=True,
        reasoning_effort=True,
        skills=True,
        mcp_servers=True,
        mcp_http_headers=True,
    )
    options_model = WindlassOptions
    options: WindlassOptions

    @staticmethod
    @override
    def name() -> str:
        return "windlass"

    @override
    def get_version_command(self) -> str:
        return "windlass --version"

    @override
    def parse_version(self, stdout: str) -> str:
        return stdout.strip().removeprefix("windlass ")

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        if self.options.binary is None:
            raise ValueError("name a Linux build of windlass with --ak binary=PATH")
        await self.ensure_system_dependencies(environment, ("bash", "ca_certificates"))
        await environment.upload_file(self.options.binary, INSTALLED)
        # A build for another processor or a newer libc must fail here, and not score zero.
        await self.exec_as_root(environment, f"chmod 755 {INSTALLED} && {INSTALLED} --version")

    @override
    @with_prompt_template
    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        command = shlex.join(["windlass", "run", *self._arguments(), "-"])
        # A task may be longer than a command line can be.
        await self._upload(environment, "task.txt", instruction)
        await self._upload(environment, "mcp.json", json.dumps({"mcpServers": self._servers()}))

        logs = shlex.quote(str(self.environment_logs_dir))
        env = {"WINDLASS_HOME": str(self.environment_logs_dir / "windlass")}
        await self.exec_as_agent(environment, self._furnish_home(), env=env)
        script = (
            f"{command} <{logs}/task.txt >{logs}/events.jsonl & echo $! >{logs}/pid; wait $!; "
            f"code=$?; case $code in {ATTEMPT_ENDED}) ;; *) exit $code ;; esac"
        )
        try:
            await self.exec_as_agent(environment, script, env=env | self.mcp_header_env.env)
        except asyncio.CancelledError:
            # Harbor's time is up, and the agent must not work on while the tests run.
            await environment.exec(f'kill "$(cat {logs}/pid)"', timeout_sec=30)
            raise
        finally:
            export = f"windlass show last --format atif >{logs}/trajectory.json"
            await environment.exec(export, env=env, timeout_sec=60)

    @override
    def populate_context_post_run(self, context: AgentContext) -> None:
        try:
            text = (self.logs_dir / "trajectory.json").read_bytes()
            trajectory = Trajectory.model_validate_json(text)
        except (OSError, ValueError) as error:
            self.logger.warning("windlass left no trajectory: %s", error)
            return
        context.metadata = trajectory.extra
        if totals := trajectory.final_metrics:
            context.n_input_tokens = totals.total_prompt_tokens
            context.n_cache_tokens = totals.total_cached_tokens
            context.n_output_tokens = totals.total_completion_tokens
            context.cost_usd = totals.total_cost_usd

    async def _upload(self, environment: BaseEnvironment, name: str, text: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_text(text, encoding="utf-8")
            await environment.upload_file(Path(folder, name), str(self.environment_logs_dir / name))

    def _furnish_home(self) -> str:
        """The command that puts the standing instructions and the task's skills in place."""
        steps = [
            'mkdir -p "$WINDLASS_HOME/skills"',
            f'echo {shlex.quote(KEEP)} >"$WINDLASS_HOME/AGENTS.md"',
        ]
        if self.skills_dir:
            source = shlex.quote(self.skills_dir)
            steps.append(f'if [ -d {source} ]; then cp -RL {source}/. "$WINDLASS_HOME/skills"; fi')
        return " && ".join(steps)

    def _servers(self) -> dict[str, object]:
        """The task's MCP servers. A header names a variable, so that no key is in the logs."""
        servers: dict[str, object] = {}
        for server in self.mcp_servers:
            if server.transport == "stdio":
                servers[server.name] = {"command": server.command, "args": server.args}
            else:
                variables = self.mcp_header_env.refs.get(server.name, {})
                headers = {name: f"${{{variable}}}" for name, variable in variables.items()}
                servers[server.name] = {
                    "type": server.transport,
                    "url": server.url,
                    "headers": headers,
                }
        return servers

    def _arguments(self) -> list[str]:
        if not self.model_name:
            raise ValueError("name the model with --model PROVIDER/NAME")
        arguments = ["--model", self.model_name, *UNATTENDED]
        arguments += ["--mcp-config", str(self.environment_logs_dir / "mcp.json")]
        if not self.options.disable_web_search:
            arguments.append("--allow-network")
        if self.options.reasoning_effort:
            arguments += ["--reasoning", self.options.reasoning_effort]
        return arguments + shlex.split(self.options.flags)
