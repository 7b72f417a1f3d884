"""One module for each harness. Nothing outside this folder knows one from another."""

TYPE_CHECKING = False  # every hook loads this file, and `typing` is slow to import
if TYPE_CHECKING:
    from heyaira.harness.adapters.protocol import Adapter

# Each names a module here that has an `ADAPTER`.
HARNESSES = ("codex", "claude", "gemini", "opencode", "copilot", "cursor")


def adapter(harness: str) -> "Adapter":
    from importlib import import_module

    found: Adapter = import_module(f"{__name__}.{harness}").ADAPTER
    return found
