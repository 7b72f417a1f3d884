"""HeyAira lets a fresh coding-agent thread continue where another one stopped."""

__version__ = "0.4.0"
