"""One request to an OpenAI-compatible server, and what its outcome means.

A server's own messages may repeat the prompt or the key, so they are matched here and never passed on.
"""

import os
import re
import time
from typing import Any, Literal, NamedTuple

import httpx2
import openai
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


class Dialect(NamedTuple):
    """The request parameters that servers disagree on."""

    output: Literal["json_schema", "json_object", "text"]
    limit: Literal["max_tokens", "max_completion_tokens"]
    takes_temperature: bool = True


class Reply(NamedTuple):
    text: str
    ending: Literal["complete", "cut_off", "refused"]
    prompt_tokens: int
    completion_tokens: int


class Failure(NamedTuple):
    reason: str
    remedy: Literal["wait", "repeat", "shorten", "reword", "none"]
    dialect: Dialect | None = None
    """What to try instead, where the remedy is to reword."""
    retry_after: float = 0
    may_be_billed: bool = False


class Server:
    def __init__(self, settings: Settings) -> None:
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
        # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer one.
        self.dialect = Dialect("json_schema", "max_tokens" if base_url else "max_completion_tokens")

    def send(self, prompt: Prompt, dialect: Dialect, seconds: float) -> Reply | Failure:
        give_up_at = time.monotonic() + seconds
        timed_out = Failure("the server did not answer in time", "wait", may_be_billed=True)
        body = bytearray()
        try:
            create = self._client.chat.completions.with_streaming_response.create
            with create(**self._request(prompt, dialect), timeout=seconds) as response:
                # The client's time-out is per read, and some servers send spaces to keep a slow call open.
                for chunk in response.iter_bytes():
                    body += chunk
                    if time.monotonic() > give_up_at:
                        return timed_out
                    if len(body) > _MAX_REPLY_BYTES:
                        return Failure("the reply was far too long", "none", may_be_billed=True)
        except openai.APIStatusError as error:
            return self._explain(error, dialect)
        except (openai.APITimeoutError, httpx2.TimeoutException):
            return timed_out
        except openai.APIConnectionError:
            return Failure("the server could not be reached", "wait")
        except httpx2.HTTPError:
            return Failure("the connection broke during the reply", "wait", may_be_billed=True)
        return _read_reply(bytes(body), prompt)

    def _request(self, prompt: Prompt, dialect: Dialect) -> dict[str, Any]:
        request: dict[str, Any] = {
            "model": self._settings.llm_model,
            "messages": [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": prompt.data}],
            dialect.limit: self._settings.llm_reply_tokens,
        }
        if dialect.takes_temperature:
            request["temperature"] = _TEMPERATURE
        if dialect.output == "json_schema":
            schema = {"name": "briefing", "strict": True, "schema": answer_schema()}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif dialect.output == "json_object":
            request["response_format"] = {"type": "json_object"}
        return request

    def _explain(self, error: openai.APIStatusError, dialect: Dialect) -> Failure:
        status, said = error.status_code, str(error.body).lower()
        reason = f"the server answered HTTP {status}"
        if status == 401 or (status == 403 and "moderation" not in said) or (status == 400 and _BAD_KEY.search(said)):
            raise ModelError(
                f"The model server at {self.address} refused the key (HTTP {status}). Set MEMSYNC_LLM_API_KEY or "
                "OPENAI_API_KEY to a valid one, or unset MEMSYNC_LLM_MODEL to use the built-in synthesiser."
            ) from None
        if status in (404, 405):
            raise ModelError(
                f"The model server at {self.address} has no model {self._settings.llm_model!r} there (HTTP {status}). "
                "Check MEMSYNC_LLM_MODEL, and MEMSYNC_LLM_BASE_URL, which usually ends in /v1."
            ) from None
        if status == 413 or (status != 429 and _TOO_LONG.search(said)):
            return Failure("the prompt is too long for the model; lower llm_prompt_tokens", "shorten")
        if status in (400, 422, 501) or (status == 500 and _ABOUT_FORMAT.search(said)):
            other = _reworded(dialect, said)
            return Failure(reason, "reword" if other else "none", other)
        if status in (408, 409, 429) or status >= 500:
            return Failure(reason, "wait", retry_after=_retry_after(error.response.headers.get("retry-after", "")))
        return Failure(reason, "none")


def _reworded(dialect: Dialect, said: str) -> Dialect | None:
    if dialect.takes_temperature and "temperature" in said:
        return dialect._replace(takes_temperature=False)
    if dialect.limit == "max_tokens" and "max_completion_tokens" in said:
        return dialect._replace(limit="max_completion_tokens")
    if dialect.output == "text":
        return None
    return dialect._replace(output="json_object" if dialect.output == "json_schema" else "text")


def _retry_after(header: str) -> float:
    return float(header) if re.fullmatch(r"\d{1,9}(?:\.\d+)?", header) else 0


def _read_reply(body: bytes, prompt: Prompt) -> Reply | Failure:
    try:
        completion = orjson.loads(body)
        choice = completion["choices"][0]
        message = choice["message"]
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        usage = completion.get("usage") or {}
        prompt_tokens = max(int(usage.get("prompt_tokens") or prompt.tokens), 0)
        completion_tokens = max(int(usage.get("completion_tokens") or count_tokens(text)), 0)
    except (ValueError, LookupError, TypeError, AttributeError):
        return Failure("the server's reply was not a chat completion", "wait")
    if message.get("refusal") or choice.get("finish_reason") == "content_filter":
        return Reply("", "refused", prompt_tokens, completion_tokens)
    ending: Literal["cut_off", "complete"] = "cut_off" if choice.get("finish_reason") == "length" else "complete"
    return Reply(text, ending, prompt_tokens, completion_tokens)
