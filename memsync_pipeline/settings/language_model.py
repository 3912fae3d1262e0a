"""Settings of the model synthesiser."""

from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, field_validator


class LanguageModelSettings(BaseModel):
    """Language model"""

    llm_model: str | None = Field(
        default=None, min_length=1, description="The model that writes snapshots. Unset: no text goes to any model."
    )
    llm_base_url: str | None = Field(
        default=None,
        description="A compatible server, like `http://127.0.0.1:8080/v1`. Unset: `OPENAI_BASE_URL`, else OpenAI.",
    )
    llm_api_key: SecretStr | None = Field(default=None, description="The server's key. Unset: `OPENAI_API_KEY`.")
    llm_prompt_tokens: int = Field(default=8000, ge=1500, description="Tokens in one prompt.")
    llm_reply_tokens: int = Field(default=3000, ge=100, description="Tokens in one reply, reasoning included.")
    llm_reasoning_effort: str | None = Field(
        default=None, min_length=1, description="Sent as `reasoning_effort`, such as `low` or `none`."
    )
    llm_run_tokens: int = Field(default=2_000_000, ge=0, description="Tokens that one run may spend.")
    llm_concurrency: int = Field(default=4, ge=1, le=64, description="Calls in flight at once, per process.")
    llm_timeout_seconds: float = Field(default=120, gt=0, le=86_400, description="How long one call may take.")
    llm_retries: int = Field(default=2, ge=0, le=10, description="Further tries after a failed call.")

    @field_validator("llm_base_url")
    @classmethod
    def _is_a_web_address(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("write it like http://127.0.0.1:8080/v1")
        return url
