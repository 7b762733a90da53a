"""The base of the fake Prolific and MTurk servers: state, failure injection and a call log."""

import itertools
import threading
from collections import Counter
from dataclasses import dataclass, field

from werkzeug import Request


class FakeRequestError(Exception):
    """An error response with the HTTP status `status`."""

    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


@dataclass
class PlatformState:
    """All mutable data of a fake server, in one object so that a test can copy it."""

    funds: int = 100_000
    payments: list = field(default_factory=list)  # (worker_id, cents, fee_cents)
    last_id: int = 0

    def record_payment(self, worker, cents, fee):
        """Pay `cents` to `worker`, and deduct it and `fee` from the funds."""
        self.funds -= cents + fee
        self.payments.append((worker, cents, fee))

    def allocate_id(self):
        """Return the next unused id."""
        self.last_id += 1
        return self.last_id


class FakePlatform:
    """A WSGI application that imitates a platform.

    A subclass implements `resolve_operation`, `execute_operation` and `build_error_response`.
    """

    PAGE_SIZE = 2  # Small, so that every list is paginated.

    def __init__(self, clock, state):
        self.clock, self.state, self.url = clock, state, ""
        self.calls = []
        self.throttle_every = 0
        self.request_hook = lambda operation, phase: None  # `phase` is "before" or "after".
        self._injected_failures = []
        self._request_counter = itertools.count(1)
        self._lock = threading.RLock()

    def inject_failure(self, operation, phase, status=500, times=1):
        """Fail the next `times` requests for `operation` with `status`.

        `phase` is "before" or "after" the request is applied.
        """
        self._injected_failures += [(operation, phase, status)] * times

    def clear_failures(self):
        """Discard the injected failures that have not occurred."""
        self._injected_failures.clear()

    @property
    def paid(self):
        """The cents received by each worker."""
        totals = Counter()
        for worker, cents, _ in self.state.payments:
            totals[worker] += cents
        return totals

    @property
    def spent(self):
        """The total cost in cents, with fees."""
        return sum(cents + fee for _, cents, fee in self.state.payments)

    def __call__(self, environ, start_response):
        request = Request(environ)
        request.get_data()
        with self._lock:
            try:
                operation = self.resolve_operation(request)
                self.calls.append(operation)
                if self.throttle_every and next(self._request_counter) % self.throttle_every == 0:
                    raise FakeRequestError("Too many requests", 429)
                self._run_hooks(operation, "before")
                response = self.execute_operation(operation, request)
                self._run_hooks(operation, "after")
            except FakeRequestError as request_error:
                response = self.build_error_response(request_error)
        return response(environ, start_response)

    def _run_hooks(self, operation, phase):
        self.request_hook(operation, phase)
        for failure in self._injected_failures:
            if failure[:2] == (operation, phase):
                self._injected_failures.remove(failure)
                raise FakeRequestError("Injected failure", failure[2])
