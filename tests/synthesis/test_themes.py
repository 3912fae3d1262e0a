import pytest

POTTERY = (
    "Melanie signed up for pottery classes at the studio.",
    "Melanie made a blue bowl in her pottery class.",
    "Melanie finds the pottery classes calming.",
    "Melanie glazed two mugs at pottery class.",
)
CAMPING = (
    "Melanie went on a camping trip by the lake.",
    "Melanie bought a tent for the next camping trip.",
    "Melanie roasted marshmallows on the camping trip.",
)


def titles(snapshot):
    return [theme["title"] for theme in snapshot["themes"]]


def test_a_title_is_a_phrase_and_never_the_owners_name(scenario):
    scenario.notes(*POTTERY, *CAMPING)

    snapshot = scenario.snapshot()

    assert titles(snapshot) == ["Pottery classes", "Camping trip"]
    assert snapshot["summary"].startswith("Melanie's memories (1 Mar to 7 Mar 2025) are mostly about pottery classes")


def test_a_given_topic_label_is_the_title(scenario):
    scenario.notes(*POTTERY, topic="Hobbies")

    assert titles(scenario.snapshot()) == ["Hobbies"]


@pytest.mark.parametrize(
    ("title", "texts"),
    [
        (
            "Clases de cerámica",
            [
                "Hoy empecé las clases de cerámica en el taller del barrio.",
                "En las clases de cerámica hice un cuenco azul.",
                "Me gustan mucho las clases de cerámica de los martes.",
            ],
        ),
        ("数据库迁移", ["数据库迁移计划在下个月完成。", "我们担心数据库迁移会延期。", "数据库迁移的测试已经通过了。"]),
        (
            "陶芸教室",
            ["今日は陶芸教室で茶碗を作りました。", "陶芸教室の先生はとても親切です。", "来週も陶芸教室に行きます。"],
        ),
        ("ทำอาหารไทย", ["วันนี้ฉันไปเรียนทำอาหารไทย", "ครูสอนทำอาหารไทยใจดีมาก", "พรุ่งนี้จะฝึกทำอาหารไทยที่บ้าน"]),
        ("क्रिकेट मैच", ["आज मैंने क्रिकेट मैच देखा।", "क्रिकेट मैच बहुत रोमांचक था।", "कल फिर क्रिकेट मैच है।"]),
    ],
    ids=["spanish", "chinese", "japanese", "thai", "hindi"],
)
def test_other_languages_get_themes_and_say_what_was_not_assessed(new_scenario, title, texts):
    foreign, english = new_scenario(), new_scenario()
    foreign.notes(*texts)
    english.notes(*CAMPING)

    snapshot = foreign.snapshot()

    assert titles(snapshot)[0] == title
    assert {"risks", "skepticism_points"} <= snapshot["not_assessed"].keys()
    assert "not assessed" in snapshot["summary"]
    assert snapshot["confidence"] < english.snapshot()["confidence"]


def test_counts_cover_the_whole_scope_and_not_the_sample(scenario):
    for number in range(300):
        scenario.note(f"Invoice {number} was sent to the customer.", day=number % 30, topic="Billing", importance=0.1)
    for number in range(60):
        scenario.note(f"Interviewed candidate {number} for the role.", day=40, topic="Hiring", importance=0.9)

    snapshot = scenario.snapshot()

    assert len(snapshot["memory_ids"]) < 100
    assert [(theme["title"], theme["memory_count"]) for theme in snapshot["themes"]] == [
        ("Billing", 300),
        ("Hiring", 60),
    ]
    assert (snapshot["themes"][0]["first_seen"], snapshot["themes"][0]["last_seen"]) == ("2025-03-01", "2025-03-30")


def test_boilerplate_is_neither_a_theme_nor_cited(scenario):
    wanted = scenario.notes(*CAMPING)
    scenario.notes("Thank you very much.", "Thanks, and good morning everyone.", "Thank you for joining us today.")

    snapshot = scenario.snapshot()

    assert {memory["source_id"] for memory in snapshot["memories"]} == set(wanted)


def test_ids_survive_new_memories_and_differ_between_scopes(scenario):
    for user in ("u1", "u2"):
        scenario.notes("I am worried about the overdue rent.", "Viewed a flat.", topic="Housing", user=user)
    before = scenario.snapshot()
    scenario.note("I am very worried that I cannot afford the overdue rent.", topic="Housing", importance=1)

    def ids(snapshot):
        return [insight["id"] for insight in snapshot["themes"] + snapshot["risks"]]

    after = scenario.snapshot()

    assert after["risks"][0]["text"] != before["risks"][0]["text"]
    assert ids(after) == ids(before)
    assert len({*ids(after), *ids(scenario.snapshot("u2")), *ids(scenario.snapshot(None))}) == 6


def test_a_trend_is_told_with_its_dates_and_shares(scenario):
    for day in range(120):
        scenario.note(f"Reviewed invoice {day}.", day=day, topic="billing")
        if day >= 90 or day % 15 == 0:
            scenario.note(f"Interviewed candidate {day}.", day=day, topic="hiring")

    snapshot = scenario.snapshot()

    [trend] = [trend for trend in snapshot["trends"] if trend["title"] == "More on hiring"]
    assert f"{trend['current_window']['share']:.0%} of memories" in trend["text"]
    assert trend["memory_ids"]
    assert "the share of memories about" in snapshot["summary"]
