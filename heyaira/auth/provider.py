"""The one auth provider. It checks the credential, membership and role on every request."""

from fastmcp.server.auth import AccessToken, AuthProvider
from pydantic import SkipValidation
from starlette.requests import Request

from heyaira.store import tokens
from heyaira.store.callers import Caller
from heyaira.store.database import Database


class CallerToken(AccessToken):
    caller: SkipValidation[Caller]


class Provider(AuthProvider):
    def __init__(self, database: Database, public_url: str) -> None:
        super().__init__(base_url=public_url)
        self._database = database

    async def verify_token(self, token: str) -> AccessToken | None:
        """None is a 401. An outage is raised instead, so that clients keep their good tokens."""
        if not token.startswith(tokens.PREFIX):
            return None
        async with self._database.connection() as db:
            caller = await tokens.authenticate(db, token)
        if not caller:
            return None
        return CallerToken(
            token=token, client_id=caller.credential, scopes=caller.scopes, caller=caller
        )


def caller_of(request: Request) -> Caller:
    """Who made a request that has passed authentication."""
    token: CallerToken = request.user.access_token
    return token.caller
