"""The secret filter: credentials of well-known shapes never reach a store."""

import re

_SHAPES = (
    ("heyaira-token", "hy", r"\bhy[akrc]_[\w-]{32,}"),
    ("github-token", "gh", r"\bgh[pousr]_[A-Za-z0-9]{30,}"),
    ("api-key", "sk-", r"\bsk-[\w-]{32,}"),
    ("aws-key", "AKIA", r"\bAKIA[A-Z0-9]{16}\b"),
)


def redact(text: str) -> tuple[str, list[str]]:
    """The text with each credential replaced by `[redacted KIND]`, and the distinct kinds found."""
    kinds = []
    for kind, marker, pattern in _SHAPES:
        if marker in text:
            text, count = re.subn(pattern, f"[redacted {kind}]", text)
            if count:
                kinds.append(kind)
    return text, kinds
