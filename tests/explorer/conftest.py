import html
import re

import httpx
import pytest

from memsync_pipeline.interfaces.explorer import exploring
from tests.pipeline.builders import RISK, day, forget, memory

ODD_USER = "=o'Brien/../<i>&user=x"
MARKUP = '=HYPERLINK("x") <script>alert(1)</script> for the garden shed'
SECRET = "tok_7Hq2Zp9Lm4Xc8Vb1Nn6Rt3Wd"
PRIVATE = "I was diagnosed with leukaemia and start chemotherapy next month."


@pytest.fixture
def story(engine, store):
    rests_on_fact = {"decision": "Ship in March", "context_edges": [{"relation": "motivated_by", "target_id": "fact"}]}
    engine.ingest(
        [
            *(
                memory(
                    f"g{n}",
                    f"Planted row {n} of the garden",
                    topic="garden",
                    created_at=day(n),
                    metadata={"plan": n % 2},
                )
                for n in range(30)
            ),
            *(
                memory(f"b{n}", f"Sailed the boat to buoy {n}", user="u2", topic="sailing", created_at=day(n))
                for n in range(6)
            ),
            *(memory(f"risk-{user}", RISK, user=user, topic="supplier", created_at=day(29)) for user in ("u1", "u2")),
            memory("markup", MARKUP, user=ODD_USER, topic="garden", created_at=day(3)),
            memory("secret", f"The garden sensor's token is {SECRET}", topic="garden", created_at=day(4)),
            memory("private", PRIVATE, user="u2", topic="garden", created_at=day(5)),
            memory("fact", "The load test passed on the new cluster.", topic="launch"),
            memory("plan", "We decided to ship in March.", topic="launch", meta=rests_on_fact),
            memory("other", "Keeps bees in Zanzibar", tenant="globex"),
        ]
    )
    engine.refresh()
    forget(store, "fact")
    engine.refresh()


class Browser(httpx.Client):
    def links(self, page):
        return {html.unescape(link).partition("#")[0] for link in re.findall(r'href="(/[^"]*)"', page.text)}

    def link(self, page, text):
        return html.unescape(re.search(rf'href="(/[^"]*)"[^>]*>(?:<bdi>)?{re.escape(text)}', page.text)[1])

    def send(self, *arguments, **options):
        return super().send(*arguments, **options | {"follow_redirects": True})

    def submit(self, page, action, **fields):
        form = re.search(rf'<form method="post" action="/{action}">(.*?)</form>', page.text, re.DOTALL)[1]
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form)
        return self.post(f"/{action}", data={name: html.unescape(value) for name, value in hidden} | fields)


@pytest.fixture
def address(store):
    with exploring(store, port=0) as (printed, _):
        yield printed


@pytest.fixture
def stranger(address):
    with Browser(base_url=address.partition("/?")[0], timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture
def analyst(stranger, address):
    assert stranger.get(address).status_code == 200
    return stranger
