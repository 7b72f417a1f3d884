"""A conservative estimate of how many tokens a model reads."""

_SMALL = bytes(range(97, 123)) + b" "


def estimate_tokens(text: str) -> int:
    raw = text.encode("utf-8", "replace")
    rest = len(raw.translate(None, _SMALL))
    return -(-(5 * (len(raw) - rest) + 14 * rest) // 20)
