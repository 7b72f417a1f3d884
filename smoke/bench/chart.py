"""The chart of docs/measurements.md: each tool's p50 as the store grows."""

from collections.abc import Mapping
from html import escape
from math import ceil

_LEFT, _WIDTH, _TOP, _BAR, _GAP = 190, 480, 40, 8, 8
_SHADES = ("#a9c9ea", "#5b94cc", "#1d4f86")


def draw(times: Mapping[int, Mapping[str, float]]) -> str:
    """`times` maps a store's size to the milliseconds of each call."""
    names = list(next(iter(times.values())))
    longest = ceil(max(ms for each in times.values() for ms in each.values()))
    row = len(times) * _BAR + _GAP
    bottom = _TOP + row * len(names)

    def x(ms: float) -> float:
        return round(_LEFT + ms / longest * _WIDTH, 1)

    def text(at: float, y: float, words: str, anchor: str = "middle") -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = ['<rect width="100%" height="100%" fill="#fff"/>']
    for ms in range(longest + 1):
        parts += [f'<path d="M{x(ms)} {_TOP - 4}V{bottom}" stroke="#e3e3e3"/>']
        parts += [text(x(ms), bottom + 16, f"{ms} ms")]
    for place, (size, shade) in enumerate(zip(times, _SHADES, strict=True)):
        left = _LEFT + place * 150
        parts += [f'<rect x="{left}" y="12" width="12" height="12" fill="{shade}"/>']
        parts += [text(left + 18, 22, f"{size:,} entries", "start")]
        for number, name in enumerate(names):
            top, width = _TOP + number * row + place * _BAR, round(x(times[size][name]) - _LEFT, 1)
            parts += [
                f'<rect x="{_LEFT}" y="{top}" width="{width}" height="{_BAR}" fill="{shade}"/>'
            ]
    parts += [text(_LEFT - 8, _TOP + n * row + 16, name, "end") for n, name in enumerate(names)]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_LEFT + _WIDTH + 30}" '
            f'height="{bottom + 28}" font-family="sans-serif" font-size="12" fill="#222">',
            *parts,
            "</svg>\n",
        ]
    )
