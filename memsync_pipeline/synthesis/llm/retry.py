"""Get one usable answer from the model, within the run's retries, budget and deadline."""

import logging
import math
import random
import threading
import time
from collections.abc import Callable
from functools import cache

from memsync_pipeline.errors import ModelError
from memsync_pipeline.model.synthesis import ModelUsage
from memsync_pipeline.settings import Settings
from memsync_pipeline.synthesis.llm.answers import Answer, parse_answer
from memsync_pipeline.synthesis.llm.budget import Budget
from memsync_pipeline.synthesis.llm.grounding import ground
from memsync_pipeline.synthesis.llm.prompts import Prompt
from memsync_pipeline.synthesis.llm.server import Dialect, Failure, Reply, Server

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30
FAILURES_BEFORE_REST = 3
"""After this many groups in a row find the server failing, the run leaves it alone for `REST_SECONDS`."""
REST_SECONDS = 300

_BE_BRIEF = " Your last reply was cut off: give at most three entries in each list, and one short sentence for each."

_log = logging.getLogger(__name__)


@cache
def _call_slots(concurrency: int) -> threading.Semaphore:
    """Shared by the process, because a server opens a run for every read of a dirty snapshot."""
    return threading.Semaphore(concurrency)


class Asker:
    """The calls of one run. Safe to share between threads."""

    def __init__(self, settings: Settings, deadline: float, budget: Budget) -> None:
        """`deadline` is on the monotonic clock, and may be infinite."""
        self._settings = settings
        self._deadline = deadline
        self._server = Server(settings)
        self._budget = budget
        self._lock = threading.Lock()
        self._refusal: ModelError | None = None
        self._failures_in_a_row = 0
        self._resting_until = 0.0
        self._reported: set[str] = set()

    def ask(self, write_prompt: Callable[[int], Prompt], usage: ModelUsage) -> Answer | None:
        """A grounded answer, or None. `write_prompt` takes a size in tokens; what is spent is added to `usage`."""
        if time.monotonic() < self._resting_until:
            return None
        outcome = self._try_repeatedly(write_prompt, usage)
        with self._lock:
            server_failed = isinstance(outcome, Failure) and outcome.remedy == "wait"
            self._failures_in_a_row = self._failures_in_a_row + 1 if server_failed else 0
            if self._failures_in_a_row >= FAILURES_BEFORE_REST:
                self._resting_until = time.monotonic() + REST_SECONDS
            if isinstance(outcome, Answer):
                return outcome
            if outcome.reason not in self._reported:
                self._reported.add(outcome.reason)
                _log.warning(
                    "No answer from the model at %s: %s. The built-in result stands in until a later run.",
                    self._server.address,
                    outcome.reason,
                )
        return None

    def _try_repeatedly(self, write_prompt: Callable[[int], Prompt], usage: ModelUsage) -> Answer | Failure:
        prompt = write_prompt(self._settings.llm_prompt_tokens)
        dialect = self._server.dialect
        retries = 0
        while True:
            if not prompt.sources:
                return Failure(
                    "no memory fits in the prompt; see llm_prompt_tokens and the model's context size", "none"
                )
            outcome = self._call(prompt, dialect, usage)
            if isinstance(outcome, Reply):
                self._server.dialect = dialect
                checked = _check(outcome, prompt, usage)
                if isinstance(checked, Answer):
                    return checked
                if outcome.ending == "cut_off" and not prompt.instructions.endswith(_BE_BRIEF):
                    prompt = prompt._replace(instructions=prompt.instructions + _BE_BRIEF)
                outcome = checked
            if outcome.dialect:
                # Each rewording gives something up, so there are only a few, and they are no fault of the server's.
                dialect = outcome.dialect
                continue
            if outcome.remedy == "none" or retries == self._settings.llm_retries:
                return outcome
            if outcome.remedy == "shorten":
                prompt = write_prompt(prompt.tokens // 2)
            elif outcome.remedy == "wait" and not self._pause(retries, outcome.retry_after):
                return outcome
            retries += 1

    def _pause(self, retries: int, retry_after: float) -> bool:
        backed_off = min(FIRST_PAUSE_SECONDS * 2**retries, LONGEST_PAUSE_SECONDS) * random.uniform(0.75, 1)
        seconds = max(retry_after, backed_off)
        if seconds > min(LONGEST_PAUSE_SECONDS, self._deadline - time.monotonic()):
            return False
        time.sleep(seconds)
        return True

    def _call(self, prompt: Prompt, dialect: Dialect, usage: ModelUsage) -> Reply | Failure:
        slots = _call_slots(self._settings.llm_concurrency)
        patience = self._deadline - time.monotonic()
        if patience <= 0 or not slots.acquire(timeout=None if math.isinf(patience) else patience):
            return Failure("the reader could not wait for it", "none")
        try:
            return self._call_within_budget(prompt, dialect, usage)
        finally:
            slots.release()

    def _call_within_budget(self, prompt: Prompt, dialect: Dialect, usage: ModelUsage) -> Reply | Failure:
        if self._refusal:
            raise ModelError(str(self._refusal))
        reserved = prompt.tokens + self._settings.llm_reply_tokens
        if not self._budget.reserve(reserved):
            return Failure("this run has spent llm_run_tokens", "none")
        spent = 0
        try:
            usage["calls"] += 1
            seconds = max(min(self._settings.llm_timeout_seconds, self._deadline - time.monotonic()), 0.001)
            outcome = self._server.send(prompt, dialect, seconds)
            if isinstance(outcome, Reply):
                usage["prompt_tokens"] += outcome.prompt_tokens
                usage["completion_tokens"] += outcome.completion_tokens
                spent = outcome.prompt_tokens + outcome.completion_tokens
            elif outcome.may_be_billed:
                spent = reserved
            return outcome
        except ModelError as error:
            self._refusal = error
            raise
        finally:
            self._budget.settle(reserved, spent)


def _check(reply: Reply, prompt: Prompt, usage: ModelUsage) -> Answer | Failure:
    if reply.ending == "refused":
        return Failure("it refused", "none")
    answer = parse_answer(reply.text)
    if answer is None:
        if reply.ending == "cut_off":
            return Failure("its reply was cut off; raise llm_reply_tokens", "repeat")
        return Failure("its reply was empty or not the JSON asked for", "repeat")
    answer = ground(answer, prompt.sources)
    usage["dropped_insights"] += answer.dropped
    return answer if answer.claims else Failure("its reply held no insight that the memories bear out", "repeat")
