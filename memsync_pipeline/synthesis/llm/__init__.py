"""Synthesis by a language model, on OpenAI or any compatible server."""
