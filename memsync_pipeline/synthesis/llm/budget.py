"""The tokens that one run may spend, shared between its threads."""

import threading


class Budget:
    """A call reserves the most that it can cost before it starts, so calls in flight cannot overspend together."""

    def __init__(self, tokens: int) -> None:
        self._left = tokens
        self._reserved = 0
        self._settled = threading.Condition()

    def reserve(self, tokens: int) -> bool:
        with self._settled:
            # Calls in flight usually hand part of their reservation back.
            self._settled.wait_for(lambda: tokens <= self._left - self._reserved or tokens > self._left)
            if tokens > self._left:
                return False
            self._reserved += tokens
            return True

    def settle(self, reserved: int, spent: int) -> None:
        with self._settled:
            self._reserved -= reserved
            self._left -= spent
            self._settled.notify_all()
