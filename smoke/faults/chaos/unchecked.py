"""`heyaira` without its version check: the control, which the checker must catch.

The unique index on versions does not stop this. A stale write takes the next free version, so the
numbers stay unbroken, and only the version that its client expected gives it away.
"""

from heyaira.cli import main
from heyaira.store import tasks

if __name__ == "__main__":
    assert callable(tasks.check_version)
    tasks.check_version = lambda *_, **__: None
    main()
