"""The addresses in a login: this server's, the caller's, and where a client may be redirected."""

import ipaddress
import re
from urllib.parse import SplitResult, urlencode, urlsplit

from starlette.requests import HTTPConnection

from heyaira.remote.client import LOOPBACK_HOSTS

MCP_PATH = "/mcp"
RESOURCE_METADATA_PATH = "/.well-known/oauth-protected-resource"

# Besides these, an app's scheme must be a reversed domain name (RFC 8252, section 7.1).
_EDITOR_SCHEMES = {"cursor", "kiro", "vscode", "vscode-insiders", "vscodium", "windsurf", "zed"}
_BROWSER_SCHEMES = {"about", "blob", "data", "file", "ftp", "http", "https", "javascript"}
# Without backslash, space and other scripts, a browser and urlsplit see the same host.
_PLAIN_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:[A-Za-z0-9._~:/?\[\]@!$&'()+,;=%-]+")


def origins(public_url: str) -> list[str]:
    """The public origin and, if that is on loopback, its other spellings."""
    url = urlsplit(public_url)
    if url.hostname not in LOOPBACK_HOSTS:
        return [public_url]
    port = f":{url.port}" if url.port else ""
    return [public_url, *(f"{url.scheme}://{h}{port}" for h in ("localhost", "127.0.0.1", "[::1]"))]


def own_origin(request: HTTPConnection) -> str:
    """The origin as this client spells it: it refuses metadata that names any other."""
    known = origins(request.app.state.settings.public_url)
    host = request.headers.get("host", "").lower()
    return next((origin for origin in known if origin.endswith(f"//{host}")), known[0])


def is_own_resource(public_url: str, resource: str) -> bool:
    return resource.lower().removesuffix("/").removesuffix(MCP_PATH) in origins(public_url)


def network_of(request: HTTPConnection) -> str:
    """Whom a limit counts. One IPv6 subscriber holds a whole /64."""
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def is_safe_redirect(uri: str) -> bool:
    """HTTPS, HTTP on loopback, or an app's own scheme."""
    url = _parse(uri)
    if not url:
        return False
    if url.scheme == "https":
        return bool(url.hostname)
    return is_loopback(uri) or url.scheme in _EDITOR_SCHEMES or "." in url.scheme


def is_app_redirect(uri: str) -> bool:
    url = _parse(uri)
    return url is not None and url.scheme not in _BROWSER_SCHEMES


def is_loopback(uri: str) -> bool:
    url = _parse(uri)
    return url is not None and url.scheme == "http" and url.hostname in LOOPBACK_HOSTS


def is_registered(uri: str, registered: list[str]) -> bool:
    """An exact match, except that a program on loopback takes whichever port is free."""
    return is_safe_redirect(uri) and _without_port(uri) in map(_without_port, registered)


def destination(uri: str) -> str:
    """What a person needs to see of a redirect."""
    url = urlsplit(uri)
    return url.netloc if url.scheme in ("http", "https") else f"{url.scheme}://{url.netloc}"


def with_query(uri: str, parameters: dict[str, str]) -> str:
    return f"{uri}{'&' if '?' in uri else '?'}{urlencode(parameters)}"


def _without_port(uri: str) -> object:
    if not is_loopback(uri):
        return uri
    url = urlsplit(uri)
    return url.hostname, url.path or "/", url.query


def _parse(uri: str) -> SplitResult | None:
    if not _PLAIN_URI.fullmatch(uri):
        return None
    try:
        url = urlsplit(uri)
        return None if url.port == 0 or re.search("[@%]", url.netloc) else url
    except ValueError:
        return None
