import itertools
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from memsync_pipeline.enrich.topics import assignment, regrouping, revision
from memsync_pipeline.enrich.topics.discovery import MISFITS_FOR_DISCOVERY
from memsync_pipeline.enrich.topics.model import OTHER, TopicText, dump, load, without_content
from memsync_pipeline.errors import InvalidSettings, StoreError
from memsync_pipeline.text import embedders
from memsync_pipeline.text.embedders import embed

SUBJECTS = {
    "pottery": "pottery clay kiln glaze ceramic bowl vase wheel",
    "mortgage": "mortgage loan bank interest refinance lender payment debt",
    "dog": "dog puppy vet leash kennel bark collar terrier",
    "database": "database migration schema index query replica postgres backup",
    "sailing": "sailing boat harbour anchor mast yacht tide regatta",
}
FIRST_FOUR = list(SUBJECTS)[:4]
MISFITS = ["???"] * MISFITS_FOR_DISCOVERY


class Tenant:
    """Plays the store's part."""

    def __init__(self, embedder="wordllama"):
        self.embedder, self.model, self.memories, self.subjects, self.reads = embedder, b"", {}, {}, 0
        self.draw = random.Random(0)

    def add(self, texts, user="ana"):
        new = [TopicText(len(self.memories) + n, user, text) for n, text in enumerate(texts, 1)]
        progress, topics = load(self.model, self.embedder)
        topics, clusters, _ = assignment.assign_topics(progress, topics, new, self, self.embedder)
        self.model = dump(progress, topics)
        moved = clusters.keys() & self.memories.keys()
        self.memories |= {memory.memory_id: memory for memory in new}
        self.memories |= {key: self.memories[key]._replace(cluster=cluster) for key, cluster in clusters.items()}
        return [clusters[memory.memory_id] for memory in new], moved

    def write_about(self, subjects, count, opening="", user="ana"):
        chosen = list(itertools.islice(itertools.cycle(subjects), count))
        self.subjects |= dict(enumerate(chosen, len(self.memories) + 1))
        return self.add([opening + " ".join(self.draw.sample(SUBJECTS[name].split(), 4)) for name in chosen], user)

    def members(self, cluster, limit):
        found = [memory for memory in self.memories.values() if memory.cluster == cluster]
        return found if len(found) <= limit else None

    def newest(self, limit):
        self.reads += 1
        return list(self.memories.values())[::-1][:limit]

    def has_one_cluster_per_subject(self):
        pairs = {(name, self.memories[key].cluster) for key, name in self.subjects.items()}
        return len(pairs) == len(dict(pairs)) == len({cluster for _, cluster in pairs})


def partition(clusters):
    return [list(dict.fromkeys(clusters)).index(cluster) for cluster in clusters]


@pytest.mark.parametrize("count", [12, 200, 3000])
def test_each_subject_gets_one_topic_at_any_size(count):
    tenant = Tenant()
    tenant.write_about(FIRST_FOUR, count)
    assert tenant.has_one_cluster_per_subject()


def test_three_unrelated_memories_are_not_forced_together():
    clusters, _ = Tenant().add(["I signed up for a pottery class", "The mortgage rate went up", "My dog needs a vet"])
    assert sorted(clusters) == [1, 2, 3]


def test_the_owners_name_is_not_a_topic():
    memories = [
        TopicText(n, name, f"{name} mentioned the {thing}.")
        for n, (name, thing) in enumerate(
            itertools.product(["Wilhelmina", "Bartholomew"], ["dog", "loan", "kiln", "yacht", "piano"]), 1
        )
    ]
    clusters = assignment.assign_topics(*load(b"", "wordllama"), memories, Tenant(), "wordllama").clusters
    assert partition(list(clusters.values())) == [0, 1, 2, 3, 4] * 2


@pytest.mark.parametrize(
    "texts",
    [
        "我报名了陶艺课|今天陶艺课做了一个碗|陶艺老师说我的碗很好|房贷利率又上涨了|和银行谈了房贷的事|这个月的房贷还没还",
        "陶芸教室に申し込みました|今日は陶芸教室で茶碗を作りました|陶芸の先生に褒められました|"
        "住宅ローンの金利がまた上がりました|銀行で住宅ローンの相談をしました|今月のローンをまだ払っていません",
        "ฉันสมัครเรียนปั้นดินเผา|วันนี้ทำชามในชั้นเรียนปั้นดินเผา|ครูสอนปั้นดินเผาชมฉัน|"
        "ดอกเบี้ยเงินกู้บ้านขึ้นอีกแล้ว|คุยกับธนาคารเรื่องเงินกู้บ้าน|เดือนนี้ยังไม่ได้จ่ายเงินกู้บ้าน",
        "Записалась на курс керамики|На курсе керамики сделала чашку|Учитель керамики похвалил чашку|"
        "Ставка по ипотеке выросла|Говорил с банком про ипотеку|Платёж по ипотеке ещё не внесён",
    ],
    ids=["chinese", "japanese", "thai", "russian"],
)
def test_subjects_are_told_apart_in_other_scripts(texts):
    clusters, _ = Tenant().add(texts.split("|"))
    assert set(clusters[:3]).isdisjoint(clusters[3:])
    assert len(set(clusters)) <= 3


def test_memories_written_from_templates_group_by_subject():
    templates = ["Asked about the {} today", "Need to follow up on {} with the team", "Notes from the meeting on {}"]
    subjects = ["billing invoices", "database migration", "hiring engineers", "marathon training"]
    texts = [f"{template.format(subject)} ({n})" for n in range(40) for template in templates for subject in subjects]
    assert partition(Tenant().add(texts)[0]) == [0, 1, 2, 3] * 120


def test_a_memory_without_words_or_unlike_any_topic_is_other():
    tenant = Tenant()
    assert tenant.add(["123", "", "!!!", "🙂", "https://example.com/a @someone XXXX"])[0] == [OTHER] * 5
    tenant.write_about(FIRST_FOUR, 400)
    assert tenant.add(["The violin recital was sold out", "x" * 1_000_000])[0] == [OTHER] * 2


def test_a_form_that_wraps_the_messages_is_not_their_subject():
    tenant, plain = Tenant(), Tenant()
    form = "Submitted through the customer portal of Northwind Traders. Please do not reply to this message. "
    texts = [" ".join(tenant.draw.sample(SUBJECTS[name].split(), 3)) for name in FIRST_FOUR * 30]
    wrapped = [form + text if number % 3 else text for number, text in enumerate(texts)]
    assert partition(tenant.add(wrapped)[0]) == partition(plain.add(texts)[0]) == [0, 1, 2, 3] * 30


@pytest.mark.parametrize("fault", ["two subjects in one topic", "one subject in two topics"])
def test_an_old_tenant_still_splits_and_merges_topics_with_their_oldest_memories(monkeypatch, fault):
    monkeypatch.setattr(assignment, "YOUNG_TENANT", 100)
    monkeypatch.setattr(assignment, "REVISION_SAMPLE", 300)
    tenant = Tenant()
    (pottery, mortgage, *_), _ = tenant.write_about(FIRST_FOUR, 600)
    progress, _ = load(tenant.model, "")
    [spare] = progress.fresh_numbers(1).tolist()
    for key, memory in tenant.memories.items():
        if fault.startswith("two") and memory.cluster == mortgage:
            tenant.memories[key] = memory._replace(cluster=pottery)
        elif fault.startswith("one") and memory.cluster == mortgage and key % 8 == 2:
            tenant.memories[key] = memory._replace(cluster=spare)
    tenant.model = dump(progress, None)
    tenant.write_about(FIRST_FOUR, 4)
    assert not tenant.has_one_cluster_per_subject()

    tenant.write_about(FIRST_FOUR, 160)

    assert tenant.has_one_cluster_per_subject()


@pytest.fixture
def old(monkeypatch):
    monkeypatch.setattr(assignment, "YOUNG_TENANT", 100)
    return Tenant()


def placed_again(tenant):
    _, topics = load(tenant.model, "wordllama")
    return topics.nearest(topics.points(list(tenant.memories.values()))).tolist()


def test_a_merged_topic_takes_later_memories_of_both_its_parts(old, monkeypatch):
    old.write_about(FIRST_FOUR, 400)
    monkeypatch.setattr(revision, "_alike", lambda _, rows_of: [tuple(rows_of)[:2]])
    monkeypatch.setattr(revision, "_mixed", lambda *_: [])

    old.write_about(FIRST_FOUR, 100)

    stored = [memory.cluster for memory in old.memories.values()]
    assert len(set(stored)) == 3
    assert placed_again(old) == stored


def test_a_topic_is_not_split_if_a_part_would_draw_a_neighbours_memories(old, monkeypatch):
    (pottery, *_), _ = old.write_about(FIRST_FOUR, 400)
    loans = np.flatnonzero(["loan" in memory.text for memory in old.memories.values()])

    def beside_a_neighbour(_, rows_of):
        return [(pottery, [rows_of[pottery], loans])]

    monkeypatch.setattr(revision, "_mixed", beside_a_neighbour)
    old.write_about(FIRST_FOUR, 100)

    assert placed_again(old) == [memory.cluster for memory in old.memories.values()]


@pytest.mark.parametrize(("name", "is_left_out"), [("Wilhelmina", True), ("Zorblax", False)])
def test_a_late_users_opening_word_is_left_out_unless_a_topic_rests_on_it(old, name, is_left_out):
    old.write_about(FIRST_FOUR, 600)
    old.add([f"{word} at Zorblax Zorblax" for word in " ".join(SUBJECTS.values()).split()[:32]], user="bo")
    old.write_about(FIRST_FOUR, 600)
    old.add(MISFITS)  # so that the next search need not look as far back
    before = placed_again(old)

    old.add([f"{name} said that the violin recital {n} was sold out" for n in range(30)] + MISFITS, user="cy")

    assert placed_again(old)[: len(before)] == before
    assert bool(load(old.model, "wordllama")[1].templates) == is_left_out


@pytest.mark.parametrize(("later", "is_new"), [(8, False), (40, True)])
def test_a_rare_subject_is_new_only_if_chance_does_not_explain_its_absence(old, later, is_new):
    first, _ = old.write_about(FIRST_FOUR, 2000)
    old.add(MISFITS[1:])

    clusters, _ = old.write_about([*["sailing"] * later, *FIRST_FOUR * 250], 1000 + later)

    assert (clusters[0] not in {*first, OTHER}) == is_new


def test_equal_input_gives_an_equal_model():
    one, other = Tenant(), Tenant()
    for tenant in (one, other):
        tenant.write_about(FIRST_FOUR, 100)
        tenant.write_about(SUBJECTS, 50)
    assert (one.model, one.memories) == (other.model, other.memories)


def test_topics_do_not_depend_on_the_threads_of_the_program_that_asks():
    draw, words = random.Random(1), " ".join(SUBJECTS.values()).split()
    texts, found = [" ".join(draw.sample(words, draw.choice((1, 1, 2, 3)))) for _ in range(1203)], set()
    for threads in (1, 2, 3):
        with threadpool_limits(threads):
            found.add(tuple(Tenant().add(texts)[0]))
    assert len(found) == 1


def test_a_handful_of_writes_reads_and_moves_nothing():
    tenant = Tenant()
    tenant.write_about(FIRST_FOUR, 400)
    reads = tenant.reads
    assert not any(tenant.write_about([name], 1)[1] for name in SUBJECTS)
    assert tenant.reads == reads


def test_five_percent_more_data_moves_under_five_percent_even_of_shapeless_topics():
    tenant, draw, words = Tenant(), random.Random(1), " ".join(SUBJECTS.values()).split()
    tenant.add([" ".join(draw.sample(words, 3)) for _ in range(300)])
    shares = []
    for _ in range(6):
        size = len(tenant.memories)
        _, moved = tenant.add([" ".join(draw.sample(words, 3)) for _ in range(size // 20)])
        shares.append(len(moved) / size)
    assert 0 < max(shares) < 0.05


@pytest.mark.parametrize("young_until", [10_000, 100], ids=["young", "old"])
@pytest.mark.parametrize("batch", [1, 40])
def test_a_new_subject_gets_a_new_topic_and_the_others_keep_theirs(monkeypatch, young_until, batch):
    monkeypatch.setattr(assignment, "YOUNG_TENANT", young_until)
    tenant = Tenant()
    tenant.write_about(FIRST_FOUR, 1000)
    before = dict(tenant.memories)

    for _ in range(40 // batch):
        tenant.write_about(["sailing"], batch)

    assert tenant.has_one_cluster_per_subject()
    assert before.items() <= tenant.memories.items()


def test_a_small_subject_that_was_always_there_does_not_appear_as_new(monkeypatch):
    monkeypatch.setattr(assignment, "YOUNG_TENANT", 100)
    monkeypatch.setattr(regrouping, "REGROUPED_TOPICS", 4)
    usual_mix = [*FIRST_FOUR * 25, "sailing"]
    tenant = Tenant()
    first, _ = tenant.write_about(usual_mix, 2500)
    reads = tenant.reads

    later, _ = tenant.write_about(usual_mix, 2500)

    assert tenant.reads > reads, "the misfits should have been examined"
    assert set(later) <= {*first, OTHER}


def test_the_number_of_a_deleted_subject_is_not_reused():
    tenant = Tenant()
    first, _ = tenant.write_about(["dog"], 10)
    tenant.memories.clear()
    assert set(tenant.write_about(["mortgage"], 10)[0]).isdisjoint(first)


def test_the_model_holds_no_words():
    tenant = Tenant()
    tenant.write_about(SUBJECTS, 100, opening="Wilhelmina ")
    assert not [word for word in (b"ilhelmina", b"potter", b"mortgag") if word in tenant.model]


def test_a_model_stripped_for_erasure_relearns_the_same_numbers():
    tenant = Tenant()
    tenant.write_about(FIRST_FOUR, 400)
    tenant.model = without_content(tenant.model)
    assert len(tenant.model) < 200

    _, moved = tenant.write_about(FIRST_FOUR, 4)

    assert not moved
    assert tenant.has_one_cluster_per_subject()


@pytest.mark.parametrize("damage", [lambda model: model[:300], lambda model: model.replace(b"centre", b"middle")])
def test_an_unreadable_model_says_what_to_do(damage):
    tenant = Tenant()
    tenant.write_about(FIRST_FOUR, 8)
    tenant.model = damage(tenant.model)
    with pytest.raises(StoreError, match="memsync reenrich"):
        tenant.write_about(["dog"], 1)


def test_embeddings_are_unit_rows_and_the_same_from_any_thread():
    texts = list(SUBJECTS.values())
    with ThreadPoolExecutor(4) as pool:
        singly = np.vstack(list(pool.map(lambda text: embed([text]), texts)))
    assert np.allclose(singly, embed(texts), atol=1e-6)
    assert np.allclose(np.linalg.norm(singly, axis=1), 1)


def test_the_default_embedder_needs_no_hub_and_leaves_logging_alone(tmp_path):
    script = """
import logging, sys
from memsync_pipeline.text.embedders import embed
embed(["hello"])
assert not logging.getLogger().handlers and "huggingface_hub" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"HF_HOME": str(tmp_path)})
    assert not list(tmp_path.iterdir())


def test_minilm_without_its_extra_names_the_extra(monkeypatch):
    monkeypatch.setattr(embedders, "_loaded", {})
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InvalidSettings, match=r"memsync-pipeline\[minilm\]"):
        embed(["hello"], "minilm")


@pytest.mark.live_model
@pytest.mark.skipif(not os.environ.get("TEST_MINILM"), reason="downloads a model: set TEST_MINILM=1")
def test_minilm_tells_subjects_apart():
    tenant = Tenant("minilm")
    tenant.write_about(SUBJECTS, 100)
    assert tenant.has_one_cluster_per_subject()
