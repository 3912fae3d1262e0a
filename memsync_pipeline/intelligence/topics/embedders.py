"""Text as unit vectors, from a static model that ships with the package or from MiniLM."""

import threading
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.errors import InvalidSettings

Vectors = NDArray[np.float32]
Encoder = Callable[[list[str]], Vectors]

MAX_CHARACTERS = 2000
"""A text's opening says what it is about; reading on would let one document set the cost of a batch."""


def unit_rows(vectors: NDArray[np.floating]) -> Vectors:
    """Each row scaled to length 1. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(vectors / np.maximum(lengths, 1e-9), dtype=np.float32)


def _load_wordllama() -> Encoder:
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    # Importing the package would turn on INFO logging, and its loader asks the network for these same files.
    package = find_spec("wordllama")
    if package is None or package.origin is None:
        raise InvalidSettings("The wordllama package is missing. Reinstall memsync-pipeline.")
    folder = Path(package.origin).parent
    tokenizer = Tokenizer.from_file(str(folder / "tokenizers" / "l2_supercat_tokenizer_config.json")).compile()
    weights = load_file(folder / "weights" / "l2_supercat_256.safetensors")["embedding.weight"].astype(np.float32)

    def encode(texts: list[str]) -> Vectors:
        from scipy.sparse import csr_array

        tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts, add_special_tokens=False)]
        starts = np.cumsum([0, *map(len, tokens)])
        columns = np.fromiter(chain.from_iterable(tokens), np.int32, starts[-1])
        counts = csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(texts), len(weights)))
        return unit_rows(counts @ weights)

    return encode


_LOADERS: dict[str, Callable[[], Encoder]] = {"wordllama": _load_wordllama}
_loaded: dict[str, Encoder] = {}
_loading = threading.Lock()


def embed(texts: Sequence[str], embedder: str = "wordllama") -> Vectors:
    """One unit row per text. The model is loaded on first use and shared between threads."""
    with _loading:
        if embedder not in _loaded:
            if embedder not in _LOADERS:
                raise InvalidSettings(f"The embedder {embedder!r} is unknown. Use one of: {', '.join(_LOADERS)}.")
            _loaded[embedder] = _LOADERS[embedder]()
    return _loaded[embedder]([text[:MAX_CHARACTERS] or " " for text in texts])
