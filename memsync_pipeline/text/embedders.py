"""Text as unit vectors, from a static model that ships with the package or from MiniLM."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.errors import InvalidSettings

Vectors = NDArray[np.float32]
Encoder = Callable[[list[str]], Vectors]

MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_BATCH = 32
MAX_CHARACTERS = 2000
"""A text's opening says what it is about; reading on would let one document set the cost of a batch."""


def unit_rows(vectors: NDArray[np.floating]) -> Vectors:
    """Each row scaled to length 1. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(vectors / np.maximum(lengths, 1e-9), dtype=np.float32)


def _wordllama_folder() -> Path:
    # Importing the package would turn on INFO logging, and its loader asks the network for these same files.
    package = find_spec("wordllama")
    if package is None or package.origin is None:
        raise InvalidSettings("The wordllama package is missing. Reinstall memsync-pipeline.")
    return Path(package.origin).parent


@cache
def _llama_tokenizer() -> Any:
    from tokenizers import Regex, Tokenizer
    from tokenizers.pre_tokenizers import Split

    recipe = Tokenizer.from_file(str(_wordllama_folder() / "tokenizers" / "l2_supercat_tokenizer_config.json"))
    # No token reaches from a word into the spaces (▁) after it, so word by word gives the same tokens, twice as fast.
    recipe.pre_tokenizer = Split(Regex("▁+"), "merged_with_next")
    return recipe.compile()


def count_tokens(text: str) -> int:
    """By Llama 2's tokeniser, whose vocabulary is smaller than later models' and so errs high."""
    return len(_llama_tokenizer().encode(text, add_special_tokens=False).ids)


@cache
def _llama_weights() -> Vectors:
    from safetensors.numpy import load_file

    return load_file(_wordllama_folder() / "weights" / "l2_supercat_256.safetensors")["embedding.weight"].astype(
        np.float32
    )


def static_vector(text: str) -> Vectors:
    """The sum of its tokens' vectors. For one short text this is ten times faster than a batch of one."""
    return np.asarray(_llama_weights()[_llama_tokenizer().encode(text or " ", add_special_tokens=False).ids].sum(0))


def _load_wordllama() -> Encoder:
    from scipy.sparse import csr_array

    tokenizer, weights = _llama_tokenizer(), _llama_weights()

    def encode(texts: list[str]) -> Vectors:
        if len(texts) == 1:
            return static_vector(texts[0])[None]
        tokens = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
        columns = np.fromiter(chain.from_iterable(tokens), np.int32)
        starts = np.cumsum([0, *map(len, tokens)])
        counts = csr_array((np.ones(len(columns), np.float32), columns, starts), (len(texts), len(weights)))
        return np.asarray(counts @ weights)

    return encode


def _minilm_file(name: str) -> str:
    """From the model hub's cache if it is there, so that only the first use needs the network."""
    from huggingface_hub import hf_hub_download

    with suppress(OSError):
        return hf_hub_download(MINILM, name, local_files_only=True)
    try:
        return hf_hub_download(MINILM, name)
    except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
        raise InvalidSettings(
            f"The embedder 'minilm' needs {name} of {MINILM}, which could not be downloaded ({type(error).__name__}). "
            "Connect to the model hub once, or point HF_HOME at a cache that holds it."
        ) from error


def load_minilm(weights: str = "onnx/model.onnx") -> Encoder:
    from tokenizers import Padding, Tokenizer, Truncation

    if not (find_spec("onnxruntime") and find_spec("huggingface_hub")):
        raise InvalidSettings(
            "The embedder 'minilm' needs an optional extra. Run: pip install 'memsync-pipeline[minilm]'"
        )
    import onnxruntime

    tokenizer = Tokenizer.from_file(_minilm_file("tokenizer.json")).compile()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would starve other stages
    session = onnxruntime.InferenceSession(_minilm_file(weights), options, ["CPUExecutionProvider"])

    def encode(texts: list[str]) -> Vectors:
        vectors = np.zeros((len(texts), 384), np.float32)
        # Texts of like length share a batch, so that little of it is padding.
        by_length = np.argsort([len(text) for text in texts], kind="stable")
        for start in range(0, len(texts), MINILM_BATCH):
            rows = by_length[start : start + MINILM_BATCH]
            batch = tokenizer.encode_batch([texts[row] for row in rows], padding=Padding(), truncation=Truncation(256))
            tokens = np.array([encoding.ids for encoding in batch], np.int64)
            mask = np.array([encoding.attention_mask for encoding in batch], np.int64)
            inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
            vectors[rows] = (session.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
        return vectors

    return encode


_LOADERS: dict[str, Callable[[], Encoder]] = {"wordllama": _load_wordllama, "minilm": load_minilm}
_loaded: dict[str, Encoder] = {}
_loading = threading.Lock()


def embed(texts: Sequence[str], embedder: str = "wordllama") -> Vectors:
    """One unit row per text."""
    return unit_rows(_encode(texts, embedder))


def word_weights(words: Sequence[str]) -> Vectors:
    """How much each word says: the static model learned short vectors for "the" (2) and long ones for "kiln" (20)."""
    return np.asarray(np.linalg.norm(_encode(words, "wordllama"), axis=1))


def _encode(texts: Sequence[str], embedder: str) -> Vectors:
    """The model is loaded on first use and shared between threads."""
    with _loading:
        if embedder not in _loaded:
            if embedder not in _LOADERS:
                raise InvalidSettings(f"The embedder {embedder!r} is unknown. Use one of: {', '.join(_LOADERS)}.")
            _loaded[embedder] = _LOADERS[embedder]()
    return _loaded[embedder]([text[:MAX_CHARACTERS] or " " for text in texts])
