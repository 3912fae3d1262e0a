"""The example that `memsync demo` loads. Every company and event in it is invented, and a language model wrote it."""

from pathlib import Path

from memsync_pipeline.model.scope import Scope

FOLDER = Path(__file__).parent
FILES = (FOLDER / "memories.jsonl", FOLDER / "events.csv", FOLDER / "recalls.csv")
TENANTS = ("quillfeather-freight", "tidewick-capital")
TRACKER = ("quillfeather-freight", "churn", "talks about cancelling the contract")

TOUR = {
    "A user who keeps coming back to one subject": Scope("quillfeather-freight", "migration-lead"),
    "A pitch deck, read with skepticism": Scope("tidewick-capital", "deal-analyst"),
    "A whole company": Scope("quillfeather-freight"),
}

NEXT_STEPS = {
    "memsync explore": "all of this in a browser, down to each memory",
    "memsync ui": "the assets and these runs in Dagster",
    "memsync show": "every user and tenant",
    "memsync show --tenant quillfeather-freight --user architect": "decisions that rest on a deleted fact",
    "memsync users --tenant quillfeather-freight --at-risk": "whom to call first",
    "memsync track show churn --tenant quillfeather-freight": "a standing question, matched by meaning",
    "memsync compare --tenant quillfeather-freight --by channel": "what people phone about, and what they write about",
    "memsync brief --tenant quillfeather-freight --user marrowby-mills": "what an agent should know",
    "memsync sql \"SELECT user_id, title FROM insights WHERE scope = 'user' AND kind = 'risk'\"": "query the warehouse",
    'memsync recall "integration suite" --tenant quillfeather-freight': "search, reasons included",
    "MEMSYNC_HOME=mine memsync analyze FILE": "your own data, in a home of its own",
}
