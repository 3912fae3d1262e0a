"""Trains the reader: low-rank adapters, biases, norms and heads on a frozen MiniLM."""

import random
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from memsync_pipeline.text.reader import reading
from memsync_pipeline.text.reader.base_model import checked_file
from memsync_pipeline.text.reader.transformer import LAYERS, LINEARS, Tokens, Vocabulary, base_linear, likeness
from memsync_pipeline.text.reader.words import split_words
from training.examples import Pair, Sentence
from training.losses import sentence_loss, target_of

WIDTH, HEADS, RANK = 384, 12, 16
BATCH = 16
PAIR_WEIGHT = 4.0
RATES = {"up": 1.5e-3, "down": 4e-4, "sentence": 1e-3, "word": 1e-3, "pair": 7e-4}
BASE_RATE, DECAY = 3e-4, 0.35
"""Adapters that move faster, or are not drawn back, overwrite what the base model knows, and read real text worse."""


class _Product(torch.autograd.Function):
    """`inputs @ (weight + up @ down).T`, on NumPy's BLAS, which on AMD processors is far faster than PyTorch's."""

    @staticmethod
    def forward(context, inputs: Tensor, weight: np.ndarray, up: Tensor, down: Tensor) -> Tensor:
        rows, up, down = inputs.detach().flatten(0, 1).numpy(), up.detach().numpy(), down.detach().numpy()
        merged = up @ down
        merged += weight
        context.arrays = rows, merged, up, down
        return torch.from_numpy(rows @ merged.T).unflatten(0, inputs.shape[:2])

    @staticmethod
    def backward(context, outputs: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        rows, merged, up, down = context.arrays
        slopes = outputs.flatten(0, 1).contiguous().numpy()
        to_rows, to_up, to_down = map(
            torch.from_numpy, (slopes @ merged, slopes.T @ (rows @ down.T), (slopes @ up).T @ rows)
        )
        return to_rows.unflatten(0, outputs.shape[:2]), None, to_up, to_down


class _Adapted(nn.Module):
    def __init__(self, weight: np.ndarray, bias: np.ndarray) -> None:
        super().__init__()
        self.frozen = weight
        self.bias = nn.Parameter(torch.tensor(bias))
        self.down = nn.Parameter(torch.randn(RANK, weight.shape[1]) / weight.shape[1] ** 0.5)
        self.up = nn.Parameter(torch.zeros(weight.shape[0], RANK))

    def forward(self, inputs: Tensor) -> Tensor:
        return _Product.apply(inputs, self.frozen, self.up, self.down) + self.bias


def _norm(base: reading.Weights, name: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(WIDTH, eps=1e-12)
    norm.load_state_dict({part: torch.tensor(base[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias")})
    return norm


def _dropout(values: Tensor, share: float) -> Tensor:
    """A text's tokens share one mask, since drawing a number for every value would take a tenth of the time."""
    return values * functional.dropout(torch.ones(len(values), 1, WIDTH), share)


class _Layer(nn.Module):
    def __init__(self, base: reading.Weights, number: int) -> None:
        super().__init__()
        for name in LINEARS:
            self.add_module(name, _Adapted(*(base_linear(base, number, name, part) for part in ("weight", "bias"))))
        self.mix_norm = _norm(base, f"encoder.layer.{number}.attention.output")
        self.narrow_norm = _norm(base, f"encoder.layer.{number}.output")

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        query, key, value = self.attend(states).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, real[:, None, None])
        states = self.mix_norm(states + _dropout(self.mix(attended.transpose(1, 2).flatten(2)), 0.05))
        return self.narrow_norm(states + _dropout(self.narrow(functional.gelu(self.widen(states))), 0.05))


class Model(nn.Module):
    """`Transformer`, with gradients."""

    def __init__(self, base_folder: Path | None) -> None:
        super().__init__()
        torch.manual_seed(0)
        base = load_file(checked_file("model.safetensors", base_folder))
        self.vocabulary = Vocabulary(base_folder)
        self.words = torch.tensor(base["embeddings.word_embeddings.weight"])
        self.positions = torch.tensor(base["embeddings.position_embeddings.weight"])
        self.segments = nn.Parameter(torch.tensor(base["embeddings.token_type_embeddings.weight"]))
        self.likeness = nn.Parameter(torch.randn(3, WIDTH) * 0.01)
        self.input_norm = _norm(base, "embeddings")
        self.layers = nn.ModuleList(_Layer(base, number) for number in range(LAYERS))
        self.sentence = nn.Linear(2 * WIDTH, reading.SENTENCE_COLUMNS)
        self.word = nn.Linear(WIDTH, reading.WORD_COLUMNS)
        self.pair = nn.Linear(5 * WIDTH, len(reading.RELATIONS))
        nn.init.constant_(self.sentence.bias[reading.FLAGS], -2)

    def encode(self, batch: list[Tokens], vectors: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The last layer's states, and which of them belong to the earlier and to the later text."""
        inputs = pad_sequence(vectors, batch_first=True)
        places = torch.arange(inputs.shape[1])
        real = places < torch.tensor([len(tokens.ids) for tokens in batch])[:, None]
        later = places >= torch.tensor([tokens.later for tokens in batch])[:, None]
        states = _dropout(self.input_norm(inputs + self.positions[places] + self.segments[later.long()]), 0.08)
        for layer in self.layers:
            states = layer(states, real)
        return _dropout(states, 0.1), real & ~later, real & later

    def sentence_loss(self, rows: list[Sentence]) -> Tensor:
        batch = [self.vocabulary.sentence(split_words([row.text]).words) for row in rows]
        states, real, _ = self.encode(batch, [self.words[tokens.ids] for tokens in batch])
        sentences = self.sentence(torch.cat([states[:, 0], _mean(states, real)], dim=1))
        firsts = pad_sequence([torch.tensor(tokens.firsts) for tokens in batch], batch_first=True)
        words = self.word(states)[torch.arange(len(batch))[:, None], firsts]
        return sentence_loss(sentences, words, [target_of(r, len(t.firsts)) for r, t in zip(rows, batch, strict=True)])

    def pair_loss(self, pairs: list[Pair]) -> Tensor:
        batch = [self.vocabulary.pair(pair.earlier, pair.later) for pair in pairs]
        vectors = [self.words[tokens.ids] for tokens in batch]
        alike = [torch.from_numpy(likeness(v.numpy(), t.later)) for v, t in zip(vectors, batch, strict=True)]
        states, *sides = self.encode(batch, [v + a @ self.likeness for v, a in zip(vectors, alike, strict=True)])
        earlier, later = (_mean(states, side) for side in sides)
        scores = self.pair(torch.cat([states[:, 0], earlier, later, (earlier - later).abs(), earlier * later], dim=1))
        truth = torch.tensor([reading.RELATIONS.index(pair.relation) for pair in pairs])
        return PAIR_WEIGHT * functional.cross_entropy(scores, truth, reduction="sum", label_smoothing=0.03)


def _mean(states: Tensor, mask: Tensor) -> Tensor:
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _restopped(text: str, shuffler: random.Random) -> str:
    """With its full stop dropped or added, at random, so that a writer's habit cannot give a label away."""
    if shuffler.random() > 0.35:
        return text
    return text[:-1] if text.endswith(".") else text + "." * text[-1].isalnum()


def _batches(model: Model, rows: list[Sentence | Pair], shuffler: random.Random) -> list[list[Sentence | Pair]]:
    """Rows of one type and like length share a batch, so that little of it is padding."""
    sentences, pairs = [], []
    for row in shuffler.sample(rows, len(rows)):
        if isinstance(row, Pair):
            row = replace(row, earlier=_restopped(row.earlier, shuffler), later=_restopped(row.later, shuffler))
            pairs.append((len(model.vocabulary.pair(row.earlier, row.later).ids), row))
        else:
            row = replace(row, text=_restopped(row.text, shuffler))
            sentences.append((len(model.vocabulary.sentence(split_words([row.text]).words).ids), row))
    batches = []
    for sized in (sentences, pairs):
        ordered = [row for _, row in sorted(sized, key=lambda item: item[0])]
        batches += [ordered[start : start + BATCH] for start in range(0, len(ordered), BATCH)]
    return shuffler.sample(batches, len(batches))


def train(model: Model, epochs: list[list[Sentence | Pair]], pace: float = 1) -> dict[str, np.ndarray]:
    """Goes on from the model's present weights, at `pace` times the rates."""
    shuffler = random.Random(0)
    batches = [batch for rows in epochs for batch in _batches(model, rows, shuffler)]
    # Batches of one length and type pull different ways, so a step takes two.
    steps = [batches[start : start + 2] for start in range(0, len(batches), 2)]
    groups = [
        {"params": [value], "lr": pace * RATES.get(part, BASE_RATE), "weight_decay": DECAY if part == "up" else 0}
        for name, value in model.named_parameters()
        for part in [name.split(".")[-1 if name.startswith("layers") else 0]]
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min((n + 1) / 50, 1, 1.3 * (1 - n / len(steps))))
    losses: dict[str, list[float]] = {"sentences": [], "pairs": []}
    for number, step in enumerate(steps, 1):
        optimiser.zero_grad()
        for batch in step:
            is_pair = isinstance(batch[0], Pair)
            loss = (model.pair_loss if is_pair else model.sentence_loss)(batch) / BATCH
            loss.backward()
            losses["pairs" if is_pair else "sentences"].append(loss.item())
        nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimiser.step()
        schedule.step()
        if number % 50 == 0:
            recent = ", ".join(f"{name} {np.mean(values[-60:]):.2f}" for name, values in losses.items() if values)
            print(f"Step {number} of {len(steps)}: loss on {recent}; {time.process_time():.0f} CPU s", file=sys.stderr)
    return {name: value.numpy().copy() for name, value in model.state_dict().items()}
