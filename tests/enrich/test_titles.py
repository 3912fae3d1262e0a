from memsync_pipeline.enrich.titles.naming import Namer
from memsync_pipeline.enrich.topics.templates import tenant_name, without_name
from memsync_pipeline.model.evidence import Memory

GROUPS = [
    """Took the tent up to the lake|Hiked the ridge trail before lunch|Saw an otter on the river walk
    The campfire would not light|Climbed the north face in May|Walked ten miles through the forest""",
    """The invoice shows the wrong total|Please resend last month's invoice|Our invoice lacks the VAT number
    Two invoices came for one order|Where can I download an invoice?|The invoice went to the wrong address""",
    """My cousin plays the oboe|The lift is on the left|Tuesday was foggy|Bought some green paint
    The compiler is quite old|Nobody ordered the soup""",
]


def test_a_group_gets_a_name_for_its_whole_subject_and_a_mixture_gets_none():
    groups = [
        [
            Memory(10 * topic + n, "", f"u{n}", text.strip(), None, 0.5, topic, "general")
            for n, text in enumerate(texts.replace("\n", "|").split("|"))
        ]
        for topic, texts in enumerate(GROUPS, start=1)
    ]
    everything = [memory for group in groups for memory in group]
    namer = Namer(everything, everything, shared_by=3, unread_by=3)

    titles = [namer.name(own, [], [], "").title for own in groups]

    assert titles == ["nature and the outdoors", "invoices", ""]


def titles_of(groups, tenant_id="", **given):
    groups = [
        [Memory(100 * topic + n, "", f"u{n}", text, None, 0.5, topic, "general", **given) for n, text in enumerate(own)]
        for topic, own in enumerate(groups, start=1)
    ]
    everything = [memory for group in groups for memory in group]
    namer = Namer(everything, everything, tenant_id, shared_by=3, unread_by=0)
    return [namer.name(own, [], [], "").title for own in groups]


def test_the_tenants_own_name_is_no_title():
    texts = [f"Zorvex {rest}" for rest in ("is grand", "again", "for me", "was there", "at last", "and so on")]
    groups = [[f"So, {text}" for text in texts], GROUPS[1].replace("\n", "|").split("|")]
    marked = {"analysis": {"subjects": ["Zorvex"]}}

    assert titles_of(groups, "acme", **marked)[0] == "Zorvex"
    assert titles_of(groups, "zorvex-support", **marked)[0] == ""


def test_a_tenants_name_goes_whole_and_its_ordinary_words_stay():
    name = tenant_name("us-jetways-support")

    assert without_name("US Jetways support told us to wait", name) == "support told us to wait"


def test_only_a_preposition_joins_the_words_of_a_title_in_another_language():
    ends = ("depuis hier", "ce matin", "encore une fois", "après la pluie", "chez nous", "malgré tout")
    openings = ("La machine qui chauffe", "La salle de bain fuit", "Le vélo léger et solide")
    titles = titles_of([[f"{opening} {end}" for end in ends] for opening in openings], assessed=False)

    assert titles[1].startswith("salle de bain")
    assert {"qui", "et"}.isdisjoint(" ".join(titles).split())


def test_a_title_in_another_language_does_not_say_the_opposite_of_its_memories():
    things = ("Le four", "La lampe", "Mon vélo", "Ce clavier", "La pompe", "Son moteur")
    groups = [[f"{thing} {state}" for thing in things] for state in ("démarre pas!", "démarre", "clignote")]

    assert titles_of([groups[0], groups[2]], assessed=False)[0] == ""
    assert titles_of(groups[1:], assessed=False)[0] == "démarre"


def test_a_verb_in_passing_is_no_title_in_another_language_and_a_noun_is():
    openings = ("Selon mon voisin,", "Hier soir encore,", "Avec cette pluie,", "Pour Noël,", "En gare,", "Au bureau,")
    ends = ("repeindre", "dormir", "chanter", "courir", "déménager", "cuisiner")
    groups = [
        [f"{opening} {middle}, sans plus attendre {end}" for opening, end in zip(openings, ends, strict=True)]
        for middle in ("il faudrait", "notre chaudière")
    ]

    assert titles_of(groups, assessed=False) == ["", "chaudière"]


def test_many_memories_that_share_only_a_vague_word_get_no_title():
    starts = ("Dropped", "Sold", "Painted", "Moved", "Weighed", "Lent", "Found", "Wrapped")

    def title(word):
        return titles_of([[f"{start} the {word}" for start in starts], ["Foggy"]], analysis={"subjects": [word]})[0]

    assert (title("unit"), title("kiln")) == ("", "kiln")


def test_a_title_is_not_the_tail_of_a_siblings():
    texts = [f"{start} the kiln" for start in ("Dropped", "Sold", "Painted", "Moved")]
    own = [Memory(n, "", "u", t, None, 0.5, 1, "general", analysis={"subjects": ["kiln"]}) for n, t in enumerate(texts)]
    namer = Namer(own, own, shared_by=1, unread_by=0)

    assert [namer.name(own, [], [sibling], "").title for sibling in ("kiln repairs", "gas kiln")] == ["kiln", ""]


def test_a_name_made_of_abbreviations_keeps_its_capitals():
    texts = [f"{start} the C API" for start in ("Extend", "Document", "Freeze", "Trim")]

    assert titles_of([texts], analysis={"subjects": ["C API"]}) == ["C API"]
