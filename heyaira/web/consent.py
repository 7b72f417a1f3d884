"""`/authorize`: sign in with a personal key, then choose a project and scopes.

Both forms post back to the client's own URL, so each step checks the whole request again and
nothing is kept between them but a cookie and a signed ticket.
"""

import logging
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from heyaira.auth import addresses, clients, limits
from heyaira.auth.authorization import Authorization, read_authorization
from heyaira.auth.protocol import OAuthError, Parameters
from heyaira.auth.signing import Signer, same
from heyaira.continuity.errors import HeyAiraError
from heyaira.store.access import attempts, grants, keys, members, tokens
from heyaira.store.access.members import Membership
from heyaira.store.callers import ROLE_SCOPES
from heyaira.store.database import Database
from heyaira.store.writes import Write, perform
from heyaira.tools.errors import for_client
from heyaira.web.middleware import status_and_headers
from heyaira.web.pages import page

_log = logging.getLogger(__name__)
_EXPIRED = "This page has expired, or cookies are blocked. Sign in again."


async def authorize(request: Request) -> Response:
    state = request.app.state
    try:
        asked = await read_authorization(request)
        try:
            asked.check(state.settings.public_url)
        except OAuthError as problem:
            problem.log(request.url.path)
            return _report(asked, problem)
        browser = request.cookies.get(_cookie_name(asked)) or secrets.token_hex(16)
        consent = Consent(request, asked, browser, state.signer, state.database)
        if request.method == "POST":
            return await consent.submit(Parameters(await request.body()))
        return consent.sign_in_page()
    except OAuthError as error:
        error.log(request.url.path)
        return page("problem.html", 400, problem=error.description)
    except Exception as raised:
        failure = for_client(raised, may_have_written=request.method == "POST")
        return page("problem.html", *status_and_headers(failure), problem=failure.message)


@dataclass
class Consent:
    request: Request
    asked: Authorization
    browser: str  # the cookie's value
    signer: Signer
    database: Database

    async def submit(self, form: Parameters) -> Response:
        # Any port of this host can set the cookie, so the origin is checked as well.
        origin = self.request.headers.get("origin", self.asked.issuer)
        if origin != self.asked.issuer or not same(form.get("csrf", ""), self._csrf):
            return self.sign_in_page(_EXPIRED)
        if form.get("action") == "deny":
            denial = OAuthError("access_denied", "The person declined.")
            return _redirect(self.asked.answer(denial.to_json()))
        if "ticket" in form:
            return await self._decide(form)
        return await self._sign_in(form.get("key", "").strip())

    def sign_in_page(self, problem: str | None = None, status: int = 403) -> Response:
        response = self._page("sign_in.html", problem, status)
        name = _cookie_name(self.asked)
        if self.request.method == "GET":  # a post from another site must not replace it
            response.set_cookie(name, self.browser, secure=name.startswith("__"), httponly=True)
        return response

    async def _sign_in(self, key: str) -> Response:
        key_hash = tokens.hash_secret(key)
        subject, projects = await self._holder(key_hash)
        if subject:
            return self._choice_page(key_hash, subject, projects)
        # Only wrong keys meet the limit, so a stranger at the same address locks nobody out.
        _log.info("wrong key", extra={"address": addresses.network_of(self.request)})
        try:
            await limits.count_wrong_key(self.request)
        except HeyAiraError as error:
            status, headers = status_and_headers(error)
            response = self.sign_in_page(error.message, status)
            response.headers.update(headers)
            return response
        if key.startswith(tokens.PREFIX):
            return self.sign_in_page("That is a project token. A personal key starts with hyk_.")
        return self.sign_in_page("That key is not valid. It may have been replaced or revoked.")

    async def _decide(self, form: Parameters) -> Response:
        key_hash = self.signer.read_ticket(form["ticket"], self._csrf) or b""
        subject, projects = await self._holder(key_hash)
        if not subject:
            return self.sign_in_page(_EXPIRED)
        chosen = next((each for each in projects if each.name == form.get("project")), None)
        scopes = form.getlist("scope")
        try:
            if not chosen:
                raise HeyAiraError("forbidden", "Choose one of your projects.")
            if not scopes or set(scopes) - set(self.asked.scopes):
                raise HeyAiraError("forbidden", "Allow at least one of the permissions listed.")
            code = await self._grant(key_hash, subject, chosen, scopes)
        except HeyAiraError as error:
            if error.code != "forbidden":
                raise
            return self._choice_page(key_hash, subject, projects, chosen, scopes, error.message)
        return _redirect(self.asked.answer({"code": code}))

    async def _grant(
        self, key_hash: bytes, subject: str, project: Membership, scopes: list[str]
    ) -> str:
        asked = self.asked

        async def change(write: Write) -> str:
            # Read again under the locks that revoking a member or a key must wait for.
            role = await members.role_of(write.db, write.project_id, subject)
            if role == members.NO_ROLE or not await keys.subject_of(write.db, key_hash):
                raise HeyAiraError("forbidden", "Your access has been revoked.")
            if beyond := [scope for scope in scopes if scope not in ROLE_SCOPES[role]]:
                raise HeyAiraError(
                    "forbidden",
                    f"Your role in {project.name} is {role}, which has no {beyond[0]} access.",
                )
            allowed = [scope for scope in asked.scopes if scope in scopes]
            return await grants.create(
                write, subject, allowed, asked.client, asked.redirect_uri, asked.code_challenge
            )

        async with self.database.connection() as db:
            await attempts.sweep(db)
            return await perform(db, project.project_id, subject, change)

    async def _holder(self, key_hash: bytes) -> tuple[str | None, list[Membership]]:
        async with self.database.connection() as db:
            subject = await keys.subject_of(db, key_hash)
            return subject, await members.projects_of(db, subject) if subject else []

    def _choice_page(
        self,
        key_hash: bytes,
        subject: str,
        projects: list[Membership],
        chosen: Membership | None = None,
        ticked: Collection[str] = ("read", "write"),
        problem: str | None = None,
    ) -> Response:
        if not projects:
            return self.sign_in_page(f"{subject} is a member of no project. Ask an owner for one.")
        # Any admin can add any subject to their project, so among several none is the default.
        chosen = projects[0] if len(projects) == 1 else chosen
        possible = {scope for each in projects for scope in ROLE_SCOPES[each.role]}
        return self._page(
            "choose.html",
            problem,
            403,
            ticket=self.signer.ticket(key_hash, self._csrf),
            subject=subject,
            projects=projects,
            chosen=chosen,
            scopes=[scope for scope in self.asked.scopes if scope in possible],
            checked=set(ticked).intersection(ROLE_SCOPES[chosen.role] if chosen else possible),
        )

    def _page(self, template: str, problem: str | None, status: int, **values: Any) -> Response:
        return page(
            template,
            status if problem else 200,
            problem=problem,
            csrf=self._csrf,
            client=self.asked.client.name,
            publisher=clients.publisher_of(self.asked.client.id),
            destination=addresses.destination(self.asked.redirect_uri),
            is_local=not _leaves_this_computer(self.asked),
            **values,
        )

    @property
    def _csrf(self) -> str:
        """Valid for this browser and this request alone."""
        request = sorted(self.asked.parameters.multi_items())
        return self.signer.derive(f"consent {[self.browser, request]!a}")


def _report(asked: Authorization, problem: OAuthError) -> Response:
    """Anyone can register a web address, so a browser goes there only when the person says so."""
    answer = asked.answer(problem.to_json())
    if not _leaves_this_computer(asked):
        return _redirect(answer)
    destination = addresses.destination(asked.redirect_uri)
    return page(
        "problem.html", 400, problem=problem.description, back=answer, destination=destination
    )


def _leaves_this_computer(asked: Authorization) -> bool:
    uri = asked.redirect_uri
    return not (addresses.is_loopback(uri) or addresses.is_app_redirect(uri))


def _cookie_name(asked: Authorization) -> str:
    return "__Host-heyaira" if asked.issuer.startswith("https:") else "heyaira"


def _redirect(url: str) -> Response:
    return RedirectResponse(url, 303, {"Cache-Control": "no-store"})
