"""The whole login in headless Chromium, by keyboard, ending in a call from the MCP SDK's client.

python -m smoke.deploy.browser_login [FOLDER]    saves screenshots of the pages in FOLDER
"""

import asyncio
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)
from playwright.async_api import Page, async_playwright, expect

from smoke.rig.servers import throwaway_server

CLIENT_NAME = "Example <b>agent</b>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


class Storage:
    tokens: OAuthToken | None = None
    client: OAuthClientInformationFull | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self.client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.client = client_info


class Callback(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"Signed in.")

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def callback_url() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Callback) as listener:
        threading.Thread(target=listener.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}/callback"
        finally:
            listener.shutdown()


async def sign_in(page: Page, url: str, key: str, pictures: Path) -> None:
    await page.goto(url)
    await expect(page.get_by_role("heading")).to_have_text(f"Connect {CLIENT_NAME}")
    await page.screenshot(path=pictures / "sign-in.png")
    await enter_key(page, "hyk_wrong")
    await expect(page.get_by_role("alert")).to_contain_text("not valid")
    await page.screenshot(path=pictures / "wrong-key.png")
    await enter_key(page, key)
    await expect(page.get_by_role("radio").first).to_be_focused()
    await expect(page.get_by_role("checkbox", name="Admin")).not_to_be_checked()
    await page.keyboard.press("ArrowDown")
    await expect(page.get_by_role("radio", name="website")).to_be_checked()
    await page.screenshot(path=pictures / "consent.png", full_page=True)
    await page.keyboard.press("Enter")
    await page.wait_for_url("**/callback?*")


async def enter_key(page: Page, key: str) -> None:
    await expect(page.get_by_label("Your personal key")).to_be_focused()
    await page.keyboard.type(key)
    await page.keyboard.press("Enter")


async def log_in_and_call(page: Page, url: str, callback: str, key: str, pictures: Path) -> None:
    async def answer() -> AuthorizationCodeResult:
        return AuthorizationCodeResult(**dict(parse_qsl(urlsplit(page.url).query)))

    storage = Storage()
    auth = OAuthClientProvider(
        url,
        OAuthClientMetadata(client_name=CLIENT_NAME, redirect_uris=[callback]),
        storage,
        lambda authorization_url: sign_in(page, authorization_url, key, pictures),
        answer,
    )
    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False, timeout=30) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        created = await client.call_tool("task_create", {"title": "Signed in by browser"})
        assert created.structured_content["project"] == "website", created
        first = storage.tokens
        auth.context.token_expiry_time = 1  # the SDK now refreshes before its next call
        probed = await client.call_tool("context_probe", {})
        assert probed.structured_content["tasks"][0]["title"] == "Signed in by browser", probed
        assert storage.tokens.refresh_token != first.refresh_token
    print(f"{url}: signed in with scopes {first.scope}, called a tool, refreshed, called again.")


async def run(origin: str, key: str, chromium: str, pictures: Path) -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = await browser.new_page(viewport={"width": 1000, "height": 760})
        violations: list[str] = []
        page.on("console", lambda line: "Security" in line.text and violations.append(line.text))
        for each in (origin.replace("127.0.0.1", "localhost"), origin):
            with callback_url() as callback:
                await log_in_and_call(page, f"{each}/mcp", callback, key, pictures)
        await page.goto(origin)
        await page.screenshot(path=pictures / "home.png", full_page=True)
        await page.set_viewport_size({"width": 360, "height": 760})
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360
        assert not violations, violations
        await browser.close()


def main() -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        sys.exit("This check needs chromium on PATH. On Debian: apt-get install chromium")
    pictures = Path(sys.argv[1] if len(sys.argv) > 1 else ".cache/screenshots")
    with throwaway_server() as server:
        for project in ("billing", "website"):
            server.command("project", "create", project, "--owner", "teammate")
        key = server.command("key", "create", "teammate")
        asyncio.run(run(server.origin, key, chromium, pictures))
    print(f"Screenshots are in {pictures}.")


if __name__ == "__main__":
    main()
