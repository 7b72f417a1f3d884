"""The part of a text that shows why it matched."""

from collections.abc import Collection


def excerpt(text: str, wanted: Collection[str], width: int = 240) -> str:
    if len(text) <= width:
        return text
    lowered = text.lower()
    first = min((at for term in wanted if (at := lowered.find(term)) >= 0), default=0)
    start = max(0, min(first - width // 4, len(text) - width))
    end = start + width
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
