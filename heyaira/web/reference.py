"""The page at `/`: the endpoint's manual, from the live schemas."""

import json
import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

from fastmcp.tools import Tool
from markdown_it import MarkdownIt
from starlette.requests import Request
from starlette.responses import Response

from heyaira import __version__
from heyaira.auth.addresses import MCP_PATH, own_origin
from heyaira.continuity import limits
from heyaira.server import mcp
from heyaira.tools.calls import scope_of
from heyaira.web.pages import page, templates


async def home(request: Request) -> Response:
    sections, body = _html(await manual(own_origin(request) + MCP_PATH))
    return page("home.html", sections=sections, body=body, version=__version__)


async def manual(url: str) -> str:
    # The provider's list, since the server's own hides the admin tools from a stranger.
    tools = await mcp.local_provider.list_tools()
    return templates.get_template("reference.md").render(
        url=url, tools=tools, limits=limits, scope=scope_of, type=_type, use=_use
    )


def _type(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    return f"list of {schema['items']['type']}s" if "items" in schema else schema["type"]


def _use(tool: Tool, name: str) -> str:
    schema = tool.parameters["properties"][name]
    if "default" in schema:
        return f"default `{json.dumps(schema['default'])}`"
    return "**required**" if name in tool.parameters.get("required", ()) else "optional"


@lru_cache(maxsize=4)
def _html(markdown: str) -> tuple[dict[str, str], str]:
    """The sections' anchors and titles, and the HTML."""
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens, sections = parser.parse(markdown), {}
    for token, inline in pairwise(tokens):
        if token.type == "heading_open":
            anchor = re.sub(r"\W+", "-", inline.content.lower()).strip("-")
            token.attrSet("id", anchor)
            if token.tag == "h2":
                sections[anchor] = inline.content
    return sections, parser.renderer.render(tokens, parser.options, {})
