"""Work in a thread of its own, which a hook waits for only so long."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Errand(Generic[T]):
    """Work that may hang, and is then left behind."""

    def __init__(self, work: Callable[[], T]) -> None:
        self.failure: str | None = "It did not answer in time."
        self.error: Exception | None = None
        self._result: T | None = None
        self._began = time.monotonic()
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    def result(self, by: float) -> T | None:
        return self.result_at(self._began + by)

    def result_at(self, deadline: float) -> T | None:
        self._thread.join(max(0, deadline - time.monotonic()))
        return self._result

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._result, self.failure = work(), None
        except Exception as error:
            self.failure = str(error) or type(error).__name__
            self.error = error
