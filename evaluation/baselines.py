"""What the product is held against. Each baseline is run, not quoted."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib.util import find_spec

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer

from memsync_pipeline.enrich.topics.features import Points
from memsync_pipeline.enrich.topics.grouping import find_groups
from memsync_pipeline.text.embedders import embed

RISK_KEYWORDS = (
    r"risk|declin|decreas|uncertain|headwind|challeng|pressure|loss|weak|lower|\bdown\b|delay|disrupt|concern"
)


def has_risk_keyword(text: str) -> bool:
    return re.search(RISK_KEYWORDS, text, re.IGNORECASE) is not None


def tfidf_topics(texts: Sequence[str]) -> list[int]:
    """Plain TF-IDF vectors, grouped on the product's neighbour graph, which suits them better than k-means does."""
    vectors = csr_array(TfidfVectorizer(dtype=np.float32).fit_transform(texts))
    topics = np.zeros(len(texts), np.int64)
    for topic, rows in enumerate(find_groups(Points(vectors.toarray(), vectors), len(texts))):
        topics[rows] = topic
    return topics.tolist()


def bertopic_is_installed() -> bool:
    return find_spec("bertopic") is not None


def evoc_topics(texts: Sequence[str], groups: int) -> list[int]:
    """EVoC on the same embeddings, asked for about this many groups; -1 is its noise."""
    from evoc import EVoC

    return EVoC(approx_n_clusters=groups, random_state=0).fit_predict(_minilm(tuple(texts))).tolist()


@lru_cache(maxsize=1)
def _minilm(texts: tuple[str, ...]) -> np.ndarray:
    return embed(texts, "minilm")


def bertopic_topics(texts: Sequence[str], groups: int | None = None, *, seed: int | None = 0) -> list[int]:
    """BERTopic at its defaults on MiniLM embeddings, from text to one topic a text; -1 is its outliers.

    The embeddings come from the ONNX model, which spares the install of PyTorch. A seed confines UMAP to one core,
    so pass None when timing.
    """
    from bertopic import BERTopic
    from umap import UMAP

    reducer = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=seed)
    model = BERTopic(umap_model=reducer, nr_topics=groups and groups + 1)  # it counts the outliers as one
    topics, _ = model.fit_transform(list(texts), embed(texts, "minilm") if seed is None else _minilm(tuple(texts)))
    return topics


def bm25_search(documents: dict[str, str]) -> Callable[[str, int], list[str]]:
    """A function from a query and a limit to the best documents' keys, by plain BM25 over lower-case words."""
    from rank_bm25 import BM25Okapi

    def words(text: str) -> list[str]:
        return re.findall(r"\w+", text.lower())

    keys = list(documents)
    index = BM25Okapi([words(text) for text in documents.values()])
    return lambda query, limit: [keys[n] for n in np.argsort(-index.get_scores(words(query)), kind="stable")[:limit]]
