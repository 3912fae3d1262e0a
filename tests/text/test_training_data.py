from evaluation.reader import FRESH
from training.examples import DATA, read_pairs, read_sentences
from training.groups import read_groups


def test_the_training_data_parses_and_every_risk_names_its_trouble():
    rows = read_sentences(DATA.glob("**/sentences/**/*.txt"))

    assert len(rows) >= 8000 and len(read_pairs(DATA.glob("**/pairs/**/*.txt"))) >= 3000
    assert [row.text for row in rows if bool(row.trouble) != bool(row.labels["risk"])] == []
    assert all(map(read_groups, DATA.glob("**/groups/*.txt")))


def test_fresh_rows_are_not_training_rows():
    trained = {row.text.lower().rstrip(".") for row in read_sentences(DATA.glob("**/sentences/**/*.txt"))}
    fresh = [row.text.lower().rstrip(".") for row in read_sentences([FRESH / "sentences.txt"])]

    assert sum(text in trained for text in fresh) <= 2  # two writers may hit on the same stock phrase
