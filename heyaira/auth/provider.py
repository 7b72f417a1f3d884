"""The one auth provider. It checks the credential, membership and role on every request."""

from dataclasses import replace

from fastmcp.server.auth import AccessToken, AuthProvider
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from pydantic import InstanceOf, SkipValidation
from starlette.authentication import AuthCredentials
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heyaira.auth import challenges
from heyaira.auth.addresses import MCP_PATH
from heyaira.auth.limits import CallLimit
from heyaira.auth.signing import Signer
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.remotes import NAMES_HEADER, names_in
from heyaira.continuity.views import VIEW_PATHS
from heyaira.settings import Settings
from heyaira.store.access import grants, tokens
from heyaira.store.callers import Caller, MissingScope
from heyaira.store.pool import Database

RECORDS_PATH, SITUATION_PATH = "/journal/records", "/journal/situation"


class CallerToken(AccessToken):
    """Made for one request."""

    caller: SkipValidation[Caller]
    missing: InstanceOf[MissingScope] | None = None


class Provider(AuthProvider):
    def __init__(self, database: Database, signer: Signer, settings: Settings) -> None:
        super().__init__(base_url=settings.public_url)
        self._database, self._signer = database, signer
        self._limit = CallLimit(settings.calls_per_minute)

    def get_middleware(self) -> list[Middleware]:
        return [Middleware(_RequireToken, self)]

    async def verify_token(self, token: str) -> CallerToken | None:
        """None is a 401. An outage is raised instead, so that clients keep their good tokens."""
        caller = await self._caller(token)
        if not caller:
            return None
        if wait := self._limit.count(caller.credential):
            caller = replace(caller, retry_after=wait)  # a tool error, which the model can read
        return CallerToken(
            token=token, client_id=caller.credential, scopes=caller.scopes, caller=caller
        )

    async def _caller(self, token: str) -> Caller | None:
        if token.startswith(tokens.PREFIX):
            async with self._database.connection() as db:
                return await tokens.authenticate(db, token)
        claims = self._signer.read_access_token(token)
        if not claims:
            return None
        async with self._database.connection() as db:
            return await grants.authenticate(
                db, claims["grant"], claims["project"], claims["scope"]
            )


class _RequireToken:
    """In place of FastMCP's own, whose challenge names one fixed origin and covers only /mcp."""

    def __init__(self, app: ASGIApp, provider: Provider) -> None:
        self._app, self._provider = app, provider

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") not in (MCP_PATH, RECORDS_PATH, SITUATION_PATH, *VIEW_PATHS):
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        scheme, _, rest = request.headers.get("authorization", "").partition(" ")
        given = rest.strip() if scheme.lower() == "bearer" else None
        token = await self._provider.verify_token(given) if given else None
        if not token:
            await challenges.unauthorized(request, given)(scope, receive, send)
            return
        if names := request.headers.get(NAMES_HEADER):
            token.caller = replace(token.caller, repository=names_in(names))
        scope["user"], scope["auth"] = AuthenticatedUser(token), AuthCredentials(token.scopes)

        async def send_unless_refused(message: Message) -> None:
            if not token.missing:
                await send(message)

        try:
            await self._app(scope, receive, send_unless_refused)
        except MissingScope as missing:
            token.missing = missing
        if token.missing:
            refusal = challenges.insufficient_scope(request, token.caller, token.missing)
            await refusal(scope, receive, send)


def refuse_call(request: Request, missing: MissingScope) -> HeyAiraError:
    """A tool's error. For a client that can step up, HTTP 403 is sent in its place."""
    token: CallerToken = request.user.access_token
    if challenges.can_step_up(token.caller):
        token.missing = missing
    return challenges.explained(request, token.caller, missing)


def caller_of(request: Request) -> Caller:
    """Who made a request that has passed authentication."""
    token: CallerToken = request.user.access_token
    return token.caller
