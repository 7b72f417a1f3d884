"""The ASGI app: the MCP server, its authentication, the other routes and the database's pool."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from heyaira.admin import migrations
from heyaira.auth.addresses import MCP_PATH
from heyaira.auth.provider import RECORDS_PATH, SITUATION_PATH, Provider
from heyaira.auth.signing import Signer
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.views import LOG_PATH, RECEIPTS_PATH, WHY_PATH
from heyaira.logs import configure_logging
from heyaira.server import mcp
from heyaira.settings import Settings, load_settings
from heyaira.store.access import deployment
from heyaira.store.access.deployment import Deployment
from heyaira.store.database import unavailable
from heyaira.store.pool import Database
from heyaira.web import views
from heyaira.web.bodies import WholeBody
from heyaira.web.consent import authorize
from heyaira.web.middleware import OpenToAnyOrigin, RequestGuard
from heyaira.web.oauth import ROUTES
from heyaira.web.reference import home, not_found
from heyaira.web.uploads import upload_records


def create_app() -> Starlette:
    configure_logging()
    settings = load_settings()
    database = Database(
        settings.database_url, settings.database_connections, settings.database_timeout
    )
    signer = Signer(settings.secret, settings.public_url)
    mcp.auth = Provider(database, signer, settings)
    app = mcp.http_app(
        path=MCP_PATH,
        stateless_http=True,
        json_response=True,
        host_origin_protection=True,
        allowed_hosts=[urlsplit(settings.public_url).netloc],
        allowed_origins=[settings.public_url, *settings.allowed_origins],
    )
    app.user_middleware.append(Middleware(WholeBody))  # innermost, and so after authentication
    # Outside authentication, so that an outage met there is a 503.
    app.add_middleware(RequestGuard)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["WWW-Authenticate", "Retry-After"],
        )
    app.add_middleware(OpenToAnyOrigin, paths={route.path for route in ROUTES})
    app.routes.extend(ROUTES)
    app.add_route("/authorize", authorize, ["GET", "POST"])
    app.add_route("/", home)
    app.add_route("/healthz", _healthz)
    app.add_route("/readyz", _readyz)
    app.add_route(RECORDS_PATH, upload_records, ["POST"])
    app.add_route(SITUATION_PATH, views.situation, ["POST"])
    app.add_route(LOG_PATH, views.log, ["POST"])
    app.add_route(WHY_PATH, views.why, ["POST"])
    app.add_route(RECEIPTS_PATH, views.receipts, ["POST"])
    app.add_exception_handler(404, not_found)
    app.state.database, app.state.settings, app.state.signer = database, settings, signer
    serve_mcp = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        await database.open()
        try:
            await _note_deployment(database, settings)
            async with serve_mcp(app):
                gc.freeze()  # what start-up loaded stays, so collections need not visit it
                gc.set_threshold(20_000)  # a call's garbage is freed by counting, without them
                yield
        finally:
            await database.close()

    app.router.lifespan_context = lifespan
    return app


async def _note_deployment(database: Database, settings: Settings) -> None:
    with suppress(HeyAiraError):  # a worker must also start in an outage, or on a standby
        async with database.connection() as db:
            await deployment.save(db, Deployment(settings.public_url, settings.install_source))


async def _healthz(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _readyz(request: Request) -> Response:
    async with request.app.state.database.connection() as db:
        if not await migrations.is_current(db):
            raise unavailable("The database's schema is not the one that this server knows.")
    return JSONResponse({"status": "ready"})
