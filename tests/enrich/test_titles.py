"""A tenant's chief groups are titled with the reader."""

from memsync_pipeline.enrich.titles.naming import Namer
from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.text.reader import load_reader

GROUPS = [
    """Took the tent up to the lake|Hiked the ridge trail before lunch|Saw an otter on the river walk
    The campfire would not light|Climbed the north face in May|Walked ten miles through the forest""",
    """The invoice shows the wrong total|Please resend last month's invoice|Our invoice lacks the VAT number
    Two invoices came for one order|Where can I download an invoice?|The invoice went to the wrong address""",
    """My cousin plays the oboe|The lift is on the left|Tuesday was foggy|Bought some green paint
    The compiler is quite old|Nobody ordered the soup""",
]


def test_a_group_gets_a_name_for_its_whole_subject_and_a_mixture_gets_none(model_folder):
    groups = [
        [
            Memory(10 * topic + n, "", f"u{n}", text.strip(), None, 0.5, topic, "general")
            for n, text in enumerate(texts.replace("\n", "|").split("|"))
        ]
        for topic, texts in enumerate(GROUPS, start=1)
    ]
    everything = [memory for group in groups for memory in group]
    namer = Namer(everything, everything, load_reader(model_folder), shared_by=3, unread_by=3)

    titles = [namer.name(own, [], [], "", closely=True, is_large=False, was_split=False).title for own in groups]

    assert titles == ["nature and the outdoors", "invoices", ""]
