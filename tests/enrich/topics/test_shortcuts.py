"""Each fast path gives what the plain way gives."""

import io
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.sparse import random_array
from tokenizers import Tokenizer

from memsync_pipeline.enrich.topics import TopicText, assign_topics, assignment, model
from memsync_pipeline.enrich.topics.openers import find_openers, without_openers
from memsync_pipeline.text.embedders import embed, unit_rows
from memsync_pipeline.text.sparse import add_dot_products, from_scipy, to_scipy

TEXTS = [
    "Maria's kiln  cracked   twice",
    " tea <s> and</s> toast ",
    "a▁ ▁b\n\tc",
    "Émile 喜欢 茶",
    "Ask Maria, McMaria",
]


def first_model() -> bytes:
    memories = [TopicText(number, "u", text) for number, text in enumerate(TEXTS * 15)]
    return assign_topics(None, memories, lambda _: [], "wordllama").model


def test_embedding_word_by_word_gives_the_tokens_of_the_whole_text():
    folder = Path(find_spec("wordllama").origin).parent
    tokenizer = Tokenizer.from_file(str(folder / "tokenizers" / "l2_supercat_tokenizer_config.json")).compile()
    weights = load_file(folder / "weights" / "l2_supercat_256.safetensors")["embedding.weight"]
    sums = [weights[tokenizer.encode(text, add_special_tokens=False).ids].sum(axis=0, dtype=float) for text in TEXTS]

    assert np.allclose(embed(TEXTS), unit_rows(np.array(sums)), atol=1e-6)


@pytest.mark.parametrize(("left_rows", "right_rows", "density"), [(1, 300, 0.05), (300, 2, 0.05), (3, 3, 0)])
def test_dot_products_are_those_of_the_sparse_product(left_rows, right_rows, density):
    left, right = (
        random_array((rows, 500), density=density, format="csr", dtype=np.float32, rng=rows)
        for rows in (left_rows, right_rows)
    )
    totals = np.ones((left_rows, right_rows), np.float32)

    add_dot_products(totals, from_scipy(left), from_scipy(right))

    assert np.allclose(totals, 1 + (left @ right.T).toarray())


def test_an_opener_is_left_out_only_as_a_whole_word():
    openers = find_openers(["u"] * 3, ["Maria sings"] * 3)

    assert without_openers(["Maria's kiln", "Ask Maria, McMaria"], openers) == [" kiln", "Ask , McMaria"]


def test_reading_again_only_what_a_fresh_opener_changes_is_like_reading_everything():
    _, topics = model.load(first_model())
    memories = [TopicText(number, "u", text) for number, text in enumerate(TEXTS * 2)]
    new_points = assignment._points(memories[3:], topics, "wordllama")
    topics.openers = find_openers(["u"] * 3, ["Maria sings"] * 3)

    patched = assignment._all_points(memories, new_points, topics.openers, topics, "wordllama")

    afresh = assignment._points(memories, topics, "wordllama")
    assert np.array_equal(patched.meaning, afresh.meaning)
    assert (to_scipy(patched.wording) != to_scipy(afresh.wording)).nnz == 0


def test_placing_and_reading_a_few_memories_does_not_import_scipy():
    script = """
import sys
from memsync_pipeline.enrich.signals import infer
from memsync_pipeline.enrich.topics import TopicText, assign_topics
from memsync_pipeline.model.evidence import MemoryText
assert assign_topics(sys.stdin.buffer.read(), [TopicText(99, "u", "More tea")], lambda _: [], "wordllama").clusters
infer([MemoryText("More tea")])
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], input=first_model(), check=True)


def test_a_model_holds_its_arrays_as_numpy_saves_them():
    stored, saved = first_model(), io.BytesIO()
    for array in model._arrays(stored):
        np.save(saved, array)

    assert stored.endswith(saved.getvalue())
    assert model.dump(*model.load(stored)) == stored
