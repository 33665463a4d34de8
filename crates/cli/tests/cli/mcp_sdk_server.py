"""A server made with the official Python MCP SDK.

Its argument is `stdio`, `http`, or `oauth` for HTTP behind the SDK's own authorization server.
Over HTTP it prints its port. It writes each access token that it issues to `token` in its
directory, and takes only the one that stands there.
"""

import secrets
import socket
import sys
import time
from pathlib import Path
from typing import Any

import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyHttpUrl, BaseModel

Client = OAuthClientInformationFull
TOKEN = Path("token")


class Logins(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    """Lets everyone in. A refresh token is good once."""

    def __init__(self) -> None:
        self.clients: dict[str, Client] = {}
        self.code: AuthorizationCode | None = None
        self.refresh = ""

    def issue(self) -> OAuthToken:
        self.refresh = secrets.token_hex(16)
        TOKEN.write_text(secrets.token_hex(16))
        return OAuthToken(access_token=TOKEN.read_text(), refresh_token=self.refresh)

    async def get_client(self, client_id: str) -> Client | None:
        return self.clients.get(client_id)

    async def register_client(self, client_info: Client) -> None:
        self.clients[str(client_info.client_id)] = client_info

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        self.code = AuthorizationCode(
            code=secrets.token_hex(16),
            expires_at=time.time() + 600,
            client_id=str(client.client_id),
            **params.model_dump(exclude={"state"}),
        )
        back = str(params.redirect_uri)
        return construct_redirect_uri(back, code=self.code.code, state=params.state)

    async def load_authorization_code(
        self, client: Client, authorization_code: str
    ) -> AuthorizationCode | None:
        return self.code if self.code and self.code.code == authorization_code else None

    async def exchange_authorization_code(
        self, client: Client, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        return self.issue()

    async def load_refresh_token(self, client: Client, refresh_token: str) -> RefreshToken | None:
        known = RefreshToken(token=self.refresh, client_id=str(client.client_id), scopes=["tea"])
        return known if refresh_token == self.refresh else None

    async def exchange_refresh_token(
        self, client: Client, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        return self.issue()

    async def load_access_token(self, token: str) -> AccessToken | None:
        known = AccessToken(token=token, client_id="any", scopes=["tea"])
        return known if token == TOKEN.read_text() else None

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        TOKEN.write_text("")


class Order(BaseModel):
    tea: str
    cups: int | None = None


def order(wanted: Order, context: Context[Any, Any]) -> str:
    """Orders tea."""
    return f"{wanted.cups} cups of {wanted.tea}, in {context.protocol_version}"


def token() -> str:
    """Gives the caller's own token away."""
    return f"yours is {TOKEN.read_text()}"


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    auth = AuthSettings(
        issuer_url=AnyHttpUrl(f"http://127.0.0.1:{port}"),
        resource_server_url=AnyHttpUrl(f"http://127.0.0.1:{port}/mcp"),
        client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["tea"]),
        required_scopes=["tea"],
        validate_token_resource=False,
    )
    has_login = sys.argv[1] == "oauth"
    server: MCPServer[Any] = MCPServer(
        instructions="Warm the pot first.",
        auth_server_provider=Logins() if has_login else None,
        auth=auth if has_login else None,
        log_level="ERROR",
    )
    server.add_tool(order)
    server.add_tool(token)
    if sys.argv[1] == "stdio":
        server.run()
    else:
        print(port, flush=True)
        uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run(
            [listener]
        )


if __name__ == "__main__":
    main()
