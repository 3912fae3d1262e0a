"""Corrections over HTTP."""

import pytest

pytestmark = pytest.mark.first_pass


def test_only_the_tenants_own_key_corrects(site, engine):
    engine.ingest(
        [{"user_id": "ana", "topic": "Bags", "text": "The bags of flight 40 arrive in hall B."}], tenant="acme"
    )
    (theme,) = engine.snapshot("acme")["themes"]
    tenant, stranger = site.http(None), site.http(None, site.key("globex"))

    made = tenant.post(f"/v1/themes/{theme['theme_id']}/rename", json={"title": "Luggage"}).json()

    requests = [
        ("POST", f"/v1/themes/{theme['theme_id']}/hide"),
        ("POST", f"/v1/insights/{theme['id']}/dismiss"),
        ("DELETE", f"/v1/corrections/{made['id']}"),
    ]
    for end_user in (site.http("ana"), site.http(None, site.key(user="ana"))):
        assert {end_user.request(*each).status_code for each in [*requests, ("GET", "/v1/corrections")]} == {403}
    assert {stranger.request(*each).status_code for each in requests} == {404}
    assert stranger.get("/v1/corrections").json() == []
    assert tenant.get("/v1/corrections").json() == [made]
    assert tenant.get("/memory/intelligence?scope=tenant").json()["themes"][0]["title"] == "Luggage"
    assert [tenant.request(*each).status_code for each in requests[::-1]] == [200] * 3
