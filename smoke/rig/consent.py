"""What a person does on the consent page, over plain HTTP."""

import ssl
from collections.abc import Iterable
from html.parser import HTMLParser

import httpx2


class Form(HTMLParser):
    """The values that a browser would submit from a page left as it is."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.values: dict[str, list[str]] = {}
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        field = dict(attrs)
        if tag == "input" and (field.get("type") == "hidden" or "checked" in field):
            self.values.setdefault(str(field["name"]), []).append(field.get("value") or "")


def submit(browser: httpx2.Client, page: httpx2.Response, **fields: object) -> httpx2.Response:
    return browser.post(page.url, data=Form(page.text).values | fields)


def approve(
    authorization_url: str,
    key: str,
    project: str,
    scopes: Iterable[str] | None = None,
    verify: ssl.SSLContext | bool = True,
) -> str:
    """Sign in and allow. Gives the URL, with its code, that the browser would be sent to.

    Without `scopes`, the pre-selected ones are allowed.
    """
    chosen = {} if scopes is None else {"scope": list(scopes)}
    with httpx2.Client(trust_env=False, verify=verify, timeout=30) as browser:
        page = _expect(200, browser.get(authorization_url))
        page = _expect(200, submit(browser, page, key=key))
        return _expect(303, submit(browser, page, project=project, **chosen)).headers["location"]


def _expect(status: int, response: httpx2.Response) -> httpx2.Response:
    if response.status_code != status:
        said = response.headers.get("location") or response.text.rpartition("</head>")[2]
        raise RuntimeError(f"The consent page answered {response.status_code}: {said}")
    return response
