"""One small tenant with something for every section of a report."""

from tests.pipeline.builders import RISK, day, everyday, forget, memory


def load_story(engine, store, extra=()):
    rests_on_fact = {"decision": "Ship in March", "context_edges": [{"relation": "motivated_by", "target_id": "fact"}]}
    engine.ingest(
        [
            *everyday(150, metadata={"segment": "enterprise"}),
            *everyday(3, start=400, user="u2", topic="garden", created_at=day(20)),
            *(
                memory(f"c{n}", f"Cutover step {n} done", topic="cutover", created_at=day(122 + n % 28))
                for n in range(45)
            ),
            *(memory(f"risk-{user}", RISK, user=user, topic="supplier", created_at=day(147)) for user in ("u1", "u2")),
            memory("boast", "We will dominate the market and triple revenue by 2030.", content_type="pitch_deck"),
            memory("fact", "The load test passed on the new cluster."),
            memory("plan", "We decided to ship in March.", meta=rests_on_fact),
            *extra,
        ]
    )
    recalls = [{"source_id": f"m{n}", "at": day(n)} for n in range(150)]
    recalls += [{"source_id": f"c{n}", "at": day(122 + n % 28)} for n in range(45)]
    engine.ingest(recalls, kind="recalls", tenant="acme", user="u1")
    engine.refresh()
    forget(store, "fact")
    engine.refresh()
