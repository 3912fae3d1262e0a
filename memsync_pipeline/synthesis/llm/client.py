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
from memsync_pipeline.synthesis.llm.answers import Answer, parse_answer, without_reasoning
from memsync_pipeline.synthesis.llm.budget import Budget
from memsync_pipeline.synthesis.llm.grounding import ground
from memsync_pipeline.synthesis.llm.prompts import Prompt
from memsync_pipeline.synthesis.llm.server import FILTERED, ONLY_REASONING, FailedCall, Options, Reply, Server

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 120
FAILURES_BEFORE_REST = 3
"""The circuit breaker: after this many groups in a row fail, the run leaves the server alone for `REST_SECONDS`."""
REST_SECONDS = 300
ROOM_TO_REASON = 5
"""Times `llm_reply_tokens`, for a model that used them up before it began to answer."""
_SMALLEST_WINDOW = 1000
"""No server cuts a prompt to fewer tokens, so a lower count only leaves out what it had cached."""

_BE_BRIEF = " Your last reply was cut off: give at most three entries in each list, and one short sentence for each."

_log = logging.getLogger(__name__)


@cache
def _call_slots(concurrency: int) -> threading.Semaphore:
    """Shared by the process, because a server opens a run for every read of a dirty snapshot."""
    return threading.Semaphore(concurrency)


class ModelClient:
    """The calls of one run. Safe to share between threads."""

    def __init__(self, settings: Settings, deadline: float, budget: Budget) -> None:
        """`deadline` is on the monotonic clock, and may be infinite."""
        self._settings = settings
        self._deadline = deadline
        self._server = Server(settings)
        self._budget = budget
        self._lock = threading.Lock()
        self._refusal: ModelError | None = None
        self._failures_in_a_row: list[FailedCall] = []
        self._resting_until = 0.0
        self._warned: set[str] = set()

    def ask(self, write_prompt: Callable[[int], Prompt], usage: ModelUsage) -> Answer | FailedCall:
        """A grounded answer, or why not. `write_prompt` takes a size in tokens; what is spent is added to `usage`."""
        with self._lock:
            if self._failures_in_a_row and time.monotonic() < self._resting_until:
                return self._failures_in_a_row[-1]
        outcome = self._try_repeatedly(write_prompt, usage)
        with self._lock:
            if isinstance(outcome, FailedCall) and outcome.remedy in ("wait", "rest"):
                self._failures_in_a_row.append(outcome)
                if len(self._failures_in_a_row) >= FAILURES_BEFORE_REST:
                    self._resting_until = time.monotonic() + REST_SECONDS
            else:
                self._failures_in_a_row.clear()
        if isinstance(outcome, FailedCall):
            self._warn(f"gave no answer: {outcome.reason}. The built-in result stands in until a later run")
        return outcome

    def _warn(self, message: str) -> None:
        with self._lock:
            if message not in self._warned:
                self._warned.add(message)
                _log.warning("The model at %s %s.", self._server.address, message)

    def _try_repeatedly(self, write_prompt: Callable[[int], Prompt], usage: ModelUsage) -> Answer | FailedCall:
        options = first_options = self._server.options
        prompt = write_prompt(options.prompt_tokens)
        retries = 0
        while prompt.sources:
            outcome = self._call(prompt, options, usage)
            if isinstance(outcome, Reply):
                if options != first_options:
                    self._server.options = options
                checked = self._check(outcome, prompt, options, usage)
                if isinstance(checked, Answer):
                    return checked
                if outcome.ending == "cut_off" and not prompt.instructions.endswith(_BE_BRIEF):
                    prompt = prompt._replace(instructions=prompt.instructions + _BE_BRIEF)
                outcome = checked
            if isinstance(outcome.remedy, Options):
                # Each change goes one way, so there are only a few, and they do not count as retries.
                options = outcome.remedy
                prompt = write_prompt(options.prompt_tokens)
                continue
            if outcome.remedy in ("none", "rest") or retries == self._settings.llm_retries:
                return outcome
            if outcome.remedy == "shorten":
                options = options._replace(prompt_tokens=prompt.tokens // 2)
                prompt = write_prompt(options.prompt_tokens)
            elif outcome.remedy == "wait" and not self._pause(retries, outcome.retry_after):
                return outcome
            retries += 1
        return FailedCall("no memory fits in the prompt; see llm_prompt_tokens and the model's context size", "none")

    def _check(self, reply: Reply, prompt: Prompt, options: Options, usage: ModelUsage) -> Answer | FailedCall:
        if reply.ending in ("filtered", "refused"):
            return FILTERED if reply.ending == "filtered" else FailedCall("it refused", "none")
        if _SMALLEST_WINDOW <= reply.prompt_tokens < prompt.fewest_tokens:
            # What it dropped was the start, with the instructions, so even an answer that reads well is not kept.
            self._warn(
                "read only part of a prompt, so this run sends shorter ones. Raise its context size "
                "(for Ollama, OLLAMA_CONTEXT_LENGTH) or lower llm_prompt_tokens"
            )
            return FailedCall("it cut the prompt", options._replace(prompt_tokens=reply.prompt_tokens))
        if answer := parse_answer(reply.text):
            answer = ground(answer, prompt.sources)
            usage["dropped_insights"] += answer.dropped
            return answer if answer.claims else FailedCall("the memories bear out none of its insights", "repeat")
        if reply.ending != "cut_off":
            return FailedCall("its reply was empty or not the JSON asked for", "repeat")
        if without_reasoning(reply.text).strip():
            return FailedCall("its reply was cut off; raise llm_reply_tokens", "repeat")
        most = ROOM_TO_REASON * self._settings.llm_reply_tokens
        return ONLY_REASONING._replace(
            remedy=options._replace(reply_tokens=most) if options.reply_tokens < most else "rest"
        )

    def _pause(self, retries: int, retry_after: float) -> bool:
        backed_off = min(FIRST_PAUSE_SECONDS * 2**retries, LONGEST_PAUSE_SECONDS) * random.uniform(0.75, 1)
        seconds = max(retry_after, backed_off)
        if seconds > min(LONGEST_PAUSE_SECONDS, self._deadline - time.monotonic()):
            return False
        time.sleep(seconds)
        return True

    def _call(self, prompt: Prompt, options: Options, usage: ModelUsage) -> Reply | FailedCall:
        slots = _call_slots(self._settings.llm_concurrency)
        patience = self._deadline - time.monotonic()
        if patience <= 0 or not slots.acquire(timeout=None if math.isinf(patience) else patience):
            return FailedCall("the request could not wait for it", "none")
        try:
            return self._call_within_budget(prompt, options, usage)
        finally:
            slots.release()

    def _call_within_budget(self, prompt: Prompt, options: Options, usage: ModelUsage) -> Reply | FailedCall:
        if self._refusal:
            raise ModelError(str(self._refusal))
        reserved = prompt.tokens + options.reply_tokens
        if not self._budget.reserve(reserved):
            return FailedCall("this run has spent llm_run_tokens", "none")
        spent = 0
        try:
            usage["calls"] += 1
            seconds = max(min(self._settings.llm_timeout_seconds, self._deadline - time.monotonic()), 0.001)
            outcome = self._server.send(prompt, options, seconds)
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
