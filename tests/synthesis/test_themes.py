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

    assert [title.split()[0] for title in titles(snapshot)] == ["Pottery", "Camping"]
    assert snapshot["summary"].startswith("The 7 memories (1 Mar to 7 Mar 2025) are mostly about pottery")


def test_an_owners_name_is_no_title_though_it_sounds_like_a_subject(scenario):
    scenario.notes(*(text.replace("Melanie", "Deborah") for text in (*POTTERY, *CAMPING)))

    assert [title.split()[0] for title in titles(scenario.snapshot())] == ["Pottery", "Camping"]


def test_the_summary_tells_of_a_users_largest_group_though_no_title_fits_it(scenario):
    openings = ("So", "And", "But", "Then", "Well", "Now")
    asked = (
        "who made you",
        "who was it that made you",
        "who made you at first",
        "who really made you",
        "who made you so",
    )
    scenario.notes(*(f"{opening} {question}" for opening in openings for question in asked))
    scenario.notes(*(f"{text[:-1]} in week {week}." for text in (*POTTERY, *CAMPING) for week in range(1, 5)))

    snapshot = scenario.snapshot()

    assert "No title fits the largest group (52%), as in" in snapshot["summary"]
    assert "made you" in snapshot["summary"]


def test_a_word_that_opens_every_memory_may_be_their_subject(scenario):
    told = ("need feeding", "were moved indoors", "have greenfly", "are in bud", "were cut back", "like the shade")
    scenario.notes(*(f"Lemon trees {rest}" for rest in told))

    assert titles(scenario.snapshot()) == ["Lemon trees"]


def test_titles_keep_apart_words_that_share_a_stem(scenario):
    scenario.notes(*(f"Joined a book club {where}" for where in ("in May", "at the library", "with Ana", "online")))
    scenario.notes(*(f"{verb} the hotel booking" for verb in ("Confirmed", "Changed", "Paid for", "Printed")))

    assert sorted(title.lower() for title in titles(scenario.snapshot())) == ["book club", "hotel bookings"]


def test_sixteen_chinese_memories_on_two_subjects_give_two_themes(scenario):
    swimming = "每周游泳两次|在学蝶式游泳|办了游泳卡|喜欢早上游泳|游泳后很饿|和女儿去游泳|买了游泳镜|想参加游泳比赛"
    rent = "的房租涨了|每月一号交房租|觉得房租太贵|和室友分房租|忘了交房租|喜欢用手机交房租|想谈低房租|的房租含水费"
    scenario.notes(*(f"用户{text}" for text in f"{swimming}|{rent}".split("|")))

    assert sorted(titles(scenario.snapshot())) == ["房租", "游泳"]


def test_a_users_title_never_has_another_users_words(scenario):
    scenario.notes(*(f"The Zorblatt kiln {fault}" for fault in ("is slow", "is new", "is hot", "is big")), user="u2")
    scenario.notes("The kiln is warm", "The kiln is full")

    assert "zorblatt" not in str(scenario.snapshot()).lower()


@pytest.mark.first_pass
def test_a_subject_that_every_user_touched_once_does_not_lead(scenario):
    for number in range(12):
        scenario.note(f"Chose the start page {number}", user=f"u{number}", topic="Setup")
    for number in range(30):
        scenario.note(f"Reviewed invoice {number}", user=f"u{number % 3}", topic="Billing")

    assert titles(scenario.snapshot(None)) == ["Billing", "Setup"]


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


@pytest.mark.first_pass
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
    scenario.notes("No details to keep from this chat")
    scenario.notes("Thank you very much.", "Thanks, and good morning everyone.", "Thank you for joining us today.")

    snapshot = scenario.snapshot()

    assert {memory["source_id"] for memory in snapshot["memories"]} == set(wanted)


def test_ids_survive_new_memories_and_differ_between_scopes(scenario):
    for user in ("u1", "u2"):
        scenario.notes("The payroll export keeps crashing.", "Reviewed the export.", topic="Payroll", user=user)
    before = scenario.snapshot()
    scenario.note("The payroll export crashed again this morning.", topic="Payroll", importance=1)

    def ids(snapshot):
        return [insight["id"] for insight in snapshot["themes"] + snapshot["risks"]]

    after = scenario.snapshot()

    assert after["risks"][0]["text"] != before["risks"][0]["text"]
    assert ids(after) == ids(before)
    assert len({*ids(after), *ids(scenario.snapshot("u2")), *ids(scenario.snapshot(None))}) == 6


@pytest.mark.first_pass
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
