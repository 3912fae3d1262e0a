"""The reader: MiniLM with our low-rank adapters and heads, in 8 bits on ONNX Runtime."""

import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from memsync_pipeline.text.embedders import unit_rows
from memsync_pipeline.text.reader.base_model import checked_file
from memsync_pipeline.text.reader.first_pass import WEIGHTS_FILE as FIRST_PASS_FILE
from memsync_pipeline.text.reader.first_pass import FirstPass
from memsync_pipeline.text.reader.reading import (
    WEIGHTS_FOLDER,
    WORD_COLUMNS,
    Floats,
    PairReading,
    Reading,
    Weights,
    identity_of,
    to_pair_readings,
    to_readings,
)
from memsync_pipeline.text.reader.words import MAX_PAIR_WORDS, Words, split_words

WEIGHTS_FILE, PAIR_WEIGHTS_FILE = "adapters.safetensors", "pair_adapters.safetensors"
GRAPH_FILE = "encoder.onnx"
"""The encoder's operations alone. Its weights are supplied when it is loaded."""
LAYERS = 6
LINEARS = {
    "attend": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "mix": ("attention.output.dense",),
    "widen": ("intermediate.dense",),
    "narrow": ("output.dense",),
}
"""Our name for each of a layer's linear maps, and the base model's for its parts."""
MAX_TOKENS = 128
_MAX_WORD_TOKENS = 8
_START, _SEPARATOR, _UNKNOWN = 101, 102, 100
_BLEND = 0.25
"""The first pass's share in a sentence's scores. The two models make different mistakes."""
_WEIGHT_STEPS = 63
"""Not 127: processors without VNNI add two products in 16 bits, which would overflow."""


class Tokens(NamedTuple):
    ids: list[int]
    firsts: list[int]
    """The place of each word's first token."""
    later: int
    """Where a pair's later text starts; a sentence's length."""


class Vocabulary:
    def __init__(self, folder: Path | None) -> None:
        self._tokenizer = Tokenizer.from_file(str(checked_file("tokenizer.json", folder))).compile()

    def sentence(self, words: list[str], most: int = MAX_TOKENS) -> Tokens:
        ids, firsts = [_START], []
        for word in words:
            encoding = self._tokenizer.encode(word, add_special_tokens=False, padding=None, truncation=None)
            pieces = encoding.ids[:_MAX_WORD_TOKENS] or [_UNKNOWN]
            if len(ids) + len(pieces) >= most:
                break
            firsts.append(len(ids))
            ids += pieces
        return Tokens([*ids, _SEPARATOR], firsts, len(ids) + 1)

    def pair(self, earlier: str, later: str) -> Tokens:
        words = split_words([earlier, later], MAX_PAIR_WORDS)
        first, second = (self.sentence(words.of(number), MAX_TOKENS // 2).ids for number in (0, 1))
        return Tokens(first + second[1:], [], len(first))


def likeness(vectors: Floats, later: int) -> Floats:
    """For each token of a pair: its best cosine with a token of the other text, and whether that is the same token."""
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = np.einsum("ij,kj->ik", unit[:later], unit[later:])
    best = np.concatenate([cosines.max(axis=1), cosines.max(axis=0)])
    return np.stack([best, best > 0.99, np.ones_like(best)], axis=1)


def base_linear(base: Weights, layer: int, name: str, part: str) -> Floats:
    return np.concatenate([base[f"encoder.layer.{layer}.{source}.{part}"] for source in LINEARS[name]])


def _encoder_weights(base: Weights, ours: Weights) -> dict[str, NDArray[np.generic]]:
    """The base model with the adapters, if any, added in; quantised with a scale for each output."""
    merged: dict[str, NDArray[np.generic]] = {
        name: array
        for name, array in (ours or _base_norms_and_biases(base)).items()
        if name.startswith(("input_norm.", "layers.")) and name.endswith((".weight", ".bias"))
    }
    for layer in range(LAYERS):
        for name in LINEARS:
            key = f"layers.{layer}.{name}"
            weight = base_linear(base, layer, name, "weight")
            if ours:
                weight += ours[f"{key}.up"] @ ours[f"{key}.down"]
            scale = np.maximum(weight.max(axis=1), -weight.min(axis=1)) / _WEIGHT_STEPS
            weight /= scale[:, None]
            merged[f"{key}.weight"] = np.ascontiguousarray(np.rint(weight, out=weight).astype(np.int8).T)
            merged[f"{key}.scale"] = scale
    return merged


def _base_norms_and_biases(base: Weights) -> Weights:
    sources = {"input_norm": "embeddings"}
    found: dict[str, Floats] = {}
    for layer in range(LAYERS):
        sources[f"layers.{layer}.mix_norm"] = f"encoder.layer.{layer}.attention.output"
        sources[f"layers.{layer}.narrow_norm"] = f"encoder.layer.{layer}.output"
        found |= {f"layers.{layer}.{name}.bias": base_linear(base, layer, name, "bias") for name in LINEARS}
    for part in ("weight", "bias"):
        found |= {f"{name}.{part}": base[f"{source}.LayerNorm.{part}"] for name, source in sources.items()}
    return found


def _session(graph: Path, weights: dict[str, NDArray[np.generic]]) -> Any:
    import onnxruntime  # slow to import

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # workers are processes, and one sentence is too little work to share
    options.add_external_initializers(
        list(weights), list(map(onnxruntime.OrtValue.ortvalue_from_numpy, weights.values()))
    )
    # The fused norm is slower than its parts.
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )


class Encoder:
    """The base model, with one set of our adapters and heads or with none."""

    def __init__(self, base: Weights, folder: Path, file: str | None) -> None:
        self.weights = {
            name: array.astype(np.float32) for name, array in (load_file(folder / file) if file else {}).items()
        }
        self.words = base["embeddings.word_embeddings.weight"]
        self._positions = base["embeddings.position_embeddings.weight"]
        self._segments = self.weights.get("segments", base["embeddings.token_type_embeddings.weight"])
        self._session = _session(folder / GRAPH_FILE, _encoder_weights(base, self.weights))

    def states(self, vectors: Floats, later: int) -> Floats:
        """One text at a time: activations are scaled to 8 bits by their range, which neighbours would change."""
        inputs = vectors + self._positions[: len(vectors)]
        inputs[:later] += self._segments[0]
        inputs[later:] += self._segments[1]
        return np.asarray(self._session.run(None, {"inputs": inputs[None]})[0][0])

    def embed(self, sentences: Sequence[str], vocabulary: Vocabulary) -> Floats:
        words = split_words(sentences)
        vectors = np.zeros((len(sentences), self.words.shape[1]), np.float32)
        for number in range(len(sentences)):
            tokens = vocabulary.sentence(words.of(number))
            vectors[number] = self.states(self.words[tokens.ids], tokens.later).mean(axis=0)
        return unit_rows(vectors)

    def head(self, name: str, states: Floats) -> Floats:
        return states @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]


class Transformer:
    def __init__(self, base_folder: Path | None = None, folder: Path = WEIGHTS_FOLDER) -> None:
        self.identity = reader_identity(folder)
        self._first_pass = FirstPass(folder)
        self._vocabulary = Vocabulary(base_folder)
        base = load_file(checked_file("model.safetensors", base_folder))
        self._sentences, self._pairs, self._base = (
            Encoder(base, folder, file) for file in (WEIGHTS_FILE, PAIR_WEIGHTS_FILE, None)
        )

    def read(self, sentences: Sequence[str]) -> list[Reading]:
        if not sentences:
            return []
        words = split_words(sentences)
        return to_readings(words, *self.scores(words), self._sentences.weights)

    def relate(self, pairs: Sequence[tuple[str, str]]) -> list[PairReading]:
        return to_pair_readings(self.pair_scores(pairs), self._pairs.weights) if pairs else []

    def embed(self, sentences: Sequence[str]) -> Floats:
        """By the base model alone, whose sense of likeness the adapters trade for the labels."""
        return self._base.embed(sentences, self._vocabulary)

    def scores(self, words: Words) -> tuple[Floats, Floats]:
        """Of each sentence, and of each word."""
        sentences = []
        word_scores = np.full((len(words.words), WORD_COLUMNS), -np.inf, np.float32)  # for words past the bound
        for number, start in enumerate(words.starts[:-1]):
            tokens = self._vocabulary.sentence(words.of(number))
            states = self._sentences.states(self._base.words[tokens.ids], tokens.later)
            sentences.append(self._sentences.head("sentence", np.concatenate([states[0], states.mean(axis=0)])))
            word_scores[start : start + len(tokens.firsts)] = self._sentences.head("word", states[tokens.firsts])
        rough = self._first_pass.scores(words)[0]
        return np.stack(sentences) * (1 - _BLEND) + rough * _BLEND, word_scores

    def pair_scores(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        scores = []
        for pair in pairs:
            tokens = self._vocabulary.pair(*pair)
            vectors = self._base.words[tokens.ids]
            alike = likeness(vectors, tokens.later) @ self._pairs.weights["likeness"]
            states = self._pairs.states(vectors + alike, tokens.later)
            earlier, later = states[: tokens.later].mean(axis=0), states[tokens.later :].mean(axis=0)
            joined = np.concatenate([states[0], earlier, later, np.abs(earlier - later), earlier * later])
            scores.append(self._pairs.head("pair", joined))
        return np.stack(scores)


_load = cache(Transformer)
_loading = threading.Lock()


def load_reader(folder: Path | None = None) -> Transformer:
    """Loaded once in a process, never from the network. Raises `ModelUnavailable` without a sound base model."""
    with _loading:
        return _load(folder)


@cache
def reader_identity(folder: Path = WEIGHTS_FOLDER) -> str:
    """What `load_reader().identity` is, without loading it."""
    return identity_of("reader", folder / WEIGHTS_FILE, folder / PAIR_WEIGHTS_FILE, folder / FIRST_PASS_FILE)
