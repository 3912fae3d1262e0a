"""One request to an OpenAI-compatible server, and what its outcome means.

A server's own messages may repeat the prompt or the key, so they are matched here and never passed on.
"""

import os
import re
import time
from typing import Any, Literal, NamedTuple

import orjson

from memsync_pipeline.errors import ModelError
from memsync_pipeline.settings import Settings
from memsync_pipeline.synthesis.llm.answers import answer_schema
from memsync_pipeline.synthesis.llm.prompts import Prompt, count_tokens

_MAX_REPLY_BYTES = 4_000_000
_TEMPERATURE = 0.2
_TOO_LONG = re.compile(r"context.(?:length|size|window)|maximum context|too (?:long|many tokens)|prompt.{0,40}exceed")
_ABOUT_FORMAT = re.compile(r"response.format|json.schema|json.object|structured output|grammar")
_BAD_KEY = re.compile(r"api.key.{0,20}(?:invalid|not valid|expired)|(?:invalid|incorrect|valid).api.key")
# Not "quota" alone, which some servers also call their limit per minute.
_NO_CREDIT = re.compile(r"insufficient.(?:quota|credit|balance|funds)|credit balance|billing.hard.limit")
_FILTERED = re.compile(r"content.(?:filter|policy|management)|responsibleai|moderation|invalid_prompt")


class Options(NamedTuple):
    """What a run learns about its server and model."""

    prompt_tokens: int
    reply_tokens: int
    limit: Literal["max_tokens", "max_completion_tokens"]
    reasoning_effort: str | None
    output: Literal["json_schema", "json_object", "text"] = "json_schema"
    takes_temperature: bool = True


class Reply(NamedTuple):
    text: str
    ending: Literal["complete", "cut_off", "refused", "filtered"]
    prompt_tokens: int
    completion_tokens: int


class FailedCall(NamedTuple):
    reason: str
    remedy: Literal["wait", "repeat", "shorten", "rest", "none"] | Options
    """Options are what to try instead. `rest`: no retry, and other prompts will fare no better."""
    retry_after: float = 0
    may_be_billed: bool = False


FILTERED = FailedCall("the server's content filter stopped it", "none")
ONLY_REASONING = FailedCall("it spent its whole reply on reasoning; see llm_reasoning_effort", "rest")


class Server:
    def __init__(self, settings: Settings) -> None:
        import openai  # takes a second, which a run with nothing to ask is spared

        self._settings = settings
        base_url = settings.llm_base_url or os.environ.get("OPENAI_BASE_URL") or None
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else os.environ.get("OPENAI_API_KEY", "")
        key = key.strip()
        if not key and base_url is None:
            raise ModelError(
                f"llm_model is {settings.llm_model!r}, but there is no key for OpenAI. Set MEMSYNC_LLM_API_KEY or "
                "OPENAI_API_KEY, or name another server with MEMSYNC_LLM_BASE_URL."
            )
        if not (key.isascii() and key.isprintable()):
            raise ModelError("The model's key holds a character that no key has. Set MEMSYNC_LLM_API_KEY again.")
        # Retries happen in the caller, where each one passes the budget and the deadline.
        self._client = openai.OpenAI(api_key=key or "none", base_url=base_url, max_retries=0)
        self.address = self._client.base_url.netloc.decode()
        self.options = Options(
            settings.llm_prompt_tokens,
            settings.llm_reply_tokens,
            # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer one.
            "max_tokens" if base_url else "max_completion_tokens",
            settings.llm_reasoning_effort,
        )

    def send(self, prompt: Prompt, options: Options, seconds: float) -> Reply | FailedCall:
        import httpx2
        import openai

        give_up_at = time.monotonic() + seconds
        timed_out = FailedCall("the server did not answer in time", "wait", may_be_billed=True)
        body = bytearray()
        try:
            create = self._client.chat.completions.with_streaming_response.create
            with create(**self._request(prompt, options), timeout=seconds) as response:
                # The client's time-out is per read, and some servers send spaces to keep a slow call open.
                for chunk in response.iter_bytes():
                    body += chunk
                    if time.monotonic() > give_up_at:
                        return timed_out
                    if len(body) > _MAX_REPLY_BYTES:
                        return FailedCall("the reply was far too long", "none", may_be_billed=True)
        except openai.APIStatusError as error:
            said, wait = str(error.body).lower(), error.response.headers.get("retry-after", "")
            self._raise_if_lasting(error.status_code, said)
            return self._explain(error.status_code, said, wait, options)
        except (openai.APITimeoutError, httpx2.TimeoutException):
            return timed_out
        except openai.APIConnectionError:
            return FailedCall("the server could not be reached", "wait")
        except httpx2.HTTPError:
            return FailedCall("the connection broke during the reply", "wait", may_be_billed=True)
        return _read_reply(bytes(body), prompt)

    def _request(self, prompt: Prompt, options: Options) -> dict[str, Any]:
        request: dict[str, Any] = {
            "model": self._settings.llm_model,
            "messages": [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": prompt.data}],
            options.limit: options.reply_tokens,
        }
        if options.takes_temperature:
            request["temperature"] = _TEMPERATURE
        if options.reasoning_effort:
            request["reasoning_effort"] = options.reasoning_effort
        if options.output == "json_schema":
            schema = {"name": "briefing", "strict": True, "schema": answer_schema()}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif options.output == "json_object":
            request["response_format"] = {"type": "json_object"}
        return request

    def _raise_if_lasting(self, status: int, said: str) -> None:
        """Faults that only a person can mend stop the run."""
        instead = "or unset MEMSYNC_LLM_MODEL to use the built-in synthesiser"
        if status == 402 or (status in (400, 403, 429) and _NO_CREDIT.search(said)):
            fault, advice = "says that the account is out of credit", f"Add credit or raise its quota, {instead}"
        elif {400: _BAD_KEY.search(said), 401: True, 403: not _FILTERED.search(said)}.get(status):
            fault, advice = "refused the key", f"Set MEMSYNC_LLM_API_KEY or OPENAI_API_KEY to a valid one, {instead}"
        elif status in (404, 405):
            fault = f"has no model {self._settings.llm_model!r} there"
            advice = "Check MEMSYNC_LLM_MODEL, and MEMSYNC_LLM_BASE_URL, which usually ends in /v1"
        else:
            return
        raise ModelError(f"The model server at {self.address} {fault} (HTTP {status}). {advice}.") from None

    def _explain(self, status: int, said: str, wait: str, options: Options) -> FailedCall:
        reason = f"the server answered HTTP {status}"
        if status in (400, 403, 422) and _FILTERED.search(said):
            return FILTERED
        if status in (400, 422) and options.reply_tokens > self._settings.llm_reply_tokens and "token" in said:
            return ONLY_REASONING  # and it allows no longer reply
        if status == 413 or (status != 429 and _TOO_LONG.search(said)):
            return FailedCall("the prompt is too long for the model; lower llm_prompt_tokens", "shorten")
        if status in (400, 422, 501) or (status == 500 and _ABOUT_FORMAT.search(said)):
            return FailedCall(reason, _plainer(options, said) or "rest")
        if status in (408, 409, 429) or status >= 500:
            return FailedCall(reason, "wait", float(wait) if re.fullmatch(r"\d{1,9}(?:\.\d+)?", wait) else 0)
        return FailedCall(reason, "none")


def _plainer(options: Options, said: str) -> Options | None:
    if options.takes_temperature and "temperature" in said:
        return options._replace(takes_temperature=False)
    if options.limit == "max_tokens" and "max_completion_tokens" in said:
        return options._replace(limit="max_completion_tokens")
    if options.reasoning_effort and ("reasoning" in said or "think" in said):
        return options._replace(reasoning_effort=None)
    if options.output == "text":
        return None
    return options._replace(output="json_object" if options.output == "json_schema" else "text")


def _read_reply(body: bytes, prompt: Prompt) -> Reply | FailedCall:
    try:
        completion = orjson.loads(body)
        choice = completion["choices"][0]
        message = choice.get("message") or {}
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        usage = completion.get("usage") or {}
        read = max(int(usage.get("prompt_tokens") or prompt.tokens), 0)
        # Some servers count reasoning in the total alone.
        written = max(
            int(usage.get("completion_tokens") or count_tokens(text)), int(usage.get("total_tokens") or 0) - read, 0
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        return FailedCall("the server's reply was not a chat completion", "wait")
    finish = str(choice.get("finish_reason"))
    if finish.startswith("content_filter"):
        return Reply("", "filtered", read, written)
    if message.get("refusal"):
        return Reply("", "refused", read, written)
    return Reply(text, "cut_off" if finish == "length" else "complete", read, written)
