"""Trains the first pass."""

import random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from memsync_pipeline.text.reader import reading
from memsync_pipeline.text.reader.first_pass import BUCKETS, NEIGHBOURS, WORD_BUCKETS, features, pair_features
from memsync_pipeline.text.reader.words import split_words
from training.examples import Pair, Sentence
from training.losses import sentence_loss, target_of

EPOCHS, BATCH = 8, 128
WIDTH = 256


class Linear(nn.Module):
    """`FirstPass.scores`, with gradients."""

    def __init__(self, pair_width: int) -> None:
        super().__init__()
        columns = len(NEIGHBOURS) * reading.WORD_COLUMNS
        self.sentence = nn.Linear(WIDTH, reading.SENTENCE_COLUMNS)
        self.grams = nn.Embedding(BUCKETS, reading.FLAGS.stop)
        self.word = nn.Linear(WIDTH, columns, bias=False)
        self.hashes = nn.Embedding(WORD_BUCKETS, columns)
        self.word_bias = nn.Parameter(torch.zeros(reading.WORD_COLUMNS))
        self.pair = nn.Linear(pair_width, len(reading.RELATIONS))
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, sentences: Tensor, words: Tensor, hashes: Tensor, grams: Tensor, real: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`real` is false on padding."""
        kept = functional.dropout(real[..., None, None].expand(-1, -1, 2, 1).float(), 0.3)
        from_grams = (self.grams(grams) * kept).sum((1, 2)) / real.sum(1, keepdim=True).sqrt()
        scores = self.sentence(sentences) + functional.pad(
            from_grams, (0, reading.SENTENCE_COLUMNS - reading.FLAGS.stop)
        )

        as_neighbour = (self.word(words) + self.hashes(hashes) * kept[:, :, 0]) * real[..., None]
        reach, length = max(NEIGHBOURS), words.shape[1]
        parts = functional.pad(as_neighbour, (0, 0, reach, reach)).split(reading.WORD_COLUMNS, dim=2)
        shifted = [part[:, reach + n : reach + n + length] for part, n in zip(parts, NEIGHBOURS, strict=True)]
        return scores, sum(shifted) + self.word_bias


def train_first_pass(rows: list[Sentence], pairs: list[Pair]) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    rows = sorted(rows, key=lambda row: len(row.text))
    words = split_words([row.text for row in rows])
    lengths = np.diff(words.starts).tolist()
    vectors, vocabulary, *by_word = map(torch.from_numpy, features(words))
    by_word = [column.split(lengths) for column in (*by_word, torch.ones(sum(lengths), dtype=torch.bool))]
    targets = [target_of(row, length) for row, length in zip(rows, lengths, strict=True)]
    pair_rows = torch.from_numpy(pair_features([(pair.earlier, pair.later) for pair in pairs]))
    relations = torch.tensor([reading.RELATIONS.index(pair.relation) for pair in pairs])

    model = Linear(pair_rows.shape[1])
    groups = [
        {"params": [*model.sentence.parameters(), model.word_bias], "lr": 0.06},
        {"params": [model.grams.weight], "lr": 0.03},
        {"params": [model.word.weight], "lr": 0.01},
        {"params": [model.hashes.weight], "lr": 0.004},
        {"params": list(model.pair.parameters()), "lr": 0.015},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)
    # Rows of like length share a batch, and the cuts between batches move with each epoch.
    shuffler = random.Random(0)
    batches = [
        batch
        for _ in range(EPOCHS)
        for order in [sorted(range(len(rows)), key=lambda n: lengths[n] * shuffler.uniform(0.6, 1.4))]
        for cuts in [[order[start : start + BATCH] for start in range(0, len(order), BATCH)]]
        for batch in shuffler.sample(cuts, len(cuts))
    ]
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    for batch in batches:
        numbers, *rest = (pad_sequence([column[n] for n in batch], batch_first=True) for column in by_word)
        loss = sentence_loss(*model(vectors[batch], vocabulary[numbers], *rest), [targets[n] for n in batch])
        some = torch.randint(len(pairs), (BATCH // 2,))
        loss += functional.cross_entropy(model.pair(pair_rows[some]), relations[some], reduction="sum")
        optimiser.zero_grad()
        (loss / BATCH).backward()
        optimiser.step()
        schedule.step()
    return {name: value.numpy() for name, value in model.state_dict().items()}
