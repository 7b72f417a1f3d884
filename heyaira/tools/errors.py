"""What a client is told when a request fails."""

import logging

from heyaira.continuity.errors import HeyAiraError

_log = logging.getLogger(__name__)


def for_client(error: BaseException, *, may_have_written: bool) -> HeyAiraError:
    """An error that was meant for the client, as it is. Any other is a fault, and is logged."""
    if isinstance(error, HeyAiraError):
        return error
    _log.error("request failed", exc_info=error)
    # It may have come before the commit or after it.
    outcome = "Whether anything was stored is unknown: read first. " if may_have_written else ""
    return HeyAiraError(
        "internal_error",
        f"The server failed through a fault of its own, which a retry will not mend. {outcome}"
        "Tell its operator, whose log has the cause.",
    )
