"""The synthesiser's part of a fingerprint. Kept apart from the synthesisers, which a clean read never loads."""

from memsync_pipeline.settings import Settings

PROMPT_VERSION = 1
"""Raise it when a change to the prompt or the checks should rewrite what a model has written."""


def synthesiser_identity(settings: Settings) -> str:
    """Differs when snapshots would be written differently. A server's address and key are no part of it."""
    if settings.llm_model is None:
        return "builtin"
    return f"llm:{settings.llm_model}:{settings.llm_prompt_tokens}:{PROMPT_VERSION}"
