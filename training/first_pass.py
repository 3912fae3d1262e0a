"""Trains the first pass."""

import random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from memsync_pipeline.text.reader import reading
from memsync_pipeline.text.reader.first_pass import BUCKETS, features, pair_features
from memsync_pipeline.text.reader.words import split_words
from training.examples import Pair, Sentence
from training.losses import sentence_loss, target_of

EPOCHS, BATCH = 6, 96
WIDTH, STATE = 256, 96


class Model(nn.Module):
    """`FirstPass.scores`, with gradients."""

    def __init__(self, pair_width: int) -> None:
        super().__init__()
        self.window = nn.Linear(WIDTH, 3 * STATE, bias=False)
        self.window_bias = nn.Parameter(torch.zeros(STATE))
        self.sentence = nn.Linear(WIDTH + 2 * STATE, reading.SENTENCE_COLUMNS)
        self.grams = nn.Embedding(BUCKETS, reading.FLAGS.stop)
        self.word = nn.Linear(STATE, reading.WORD_COLUMNS)
        self.pair = nn.Linear(pair_width, len(reading.RELATIONS))
        nn.init.zeros_(self.grams.weight)
        nn.init.normal_(self.window.weight, std=0.15)
        nn.init.constant_(self.sentence.bias[reading.FLAGS], -2)

    def forward(self, sentences: Tensor, words: Tensor, grams: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """`real` is 0 on padding."""
        real, lengths = real[..., None], real.sum(1, keepdim=True)
        words = words * real * functional.dropout(torch.ones(len(words), 1, WIDTH), 0.25)
        as_before, states, as_after = self.window(words).chunk(3, dim=2)
        states = states + functional.pad(as_before, (0, 0, 1, -1)) + functional.pad(as_after, (0, 0, -1, 1))
        states = functional.relu(states + self.window_bias) * real

        pooled = torch.cat([sentences, states.amax(1), states.sum(1) / lengths], dim=1)
        from_grams = (self.grams(grams) * functional.dropout(real, 0.4)[..., None]).sum((1, 2)) / lengths.sqrt()
        from_grams = functional.pad(from_grams, (0, reading.SENTENCE_COLUMNS - reading.FLAGS.stop))
        return self.sentence(functional.dropout(pooled, 0.1)) + from_grams, self.word(states)


def train_first_pass(rows: list[Sentence], pairs: list[Pair]) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    rows = sorted(rows, key=lambda row: len(row.text))
    words = split_words([row.text for row in rows])
    lengths = np.diff(words.starts).tolist()
    vectors, vocabulary, *by_word = map(torch.from_numpy, features(words))
    by_word = [column.split(lengths) for column in (*by_word, torch.ones(sum(lengths)))]
    targets = [target_of(row, length) for row, length in zip(rows, lengths, strict=True)]
    pair_rows = torch.from_numpy(pair_features([(pair.earlier, pair.later) for pair in pairs]))
    relations = torch.tensor([reading.RELATIONS.index(pair.relation) for pair in pairs])

    model = Model(pair_rows.shape[1])
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.012, weight_decay=0.02, fused=True)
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
