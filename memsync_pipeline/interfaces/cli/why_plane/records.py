"""Commands that write single records: memories, journal entries and dream summaries."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from memsync_pipeline.interfaces.cli.shared import (
    AsJson,
    OptionalUser,
    Tenant,
    User,
    answer,
    note,
    open_home,
    say,
    say_json,
)
from memsync_pipeline.interfaces.cli.why_plane.options import (
    IncludeScratch,
    IncludeSealed,
    RecordId,
    SecrecyLevels,
    SessionFilter,
    StoreName,
    gate,
    listed,
)
from memsync_pipeline.model.scope import DEFAULT_ID, Scope

if TYPE_CHECKING:
    from memsync_pipeline.store.memories import Written

app = typer.Typer()

Text = Annotated[str, typer.Argument(help="The text.", show_default=False)]
OwnId = Annotated[str | None, typer.Option("--id", help="Your own id for it, which edges can name.")]
MetaJson = Annotated[str | None, typer.Option(help="Why it is believed: intent, rationale, edges and so on, as JSON.")]
CreatedAt = Annotated[str | None, typer.Option(help="When it was said, in ISO 8601. Default: now.")]
Importance = Annotated[float | None, typer.Option(min=0, max=1, help="0 is trivia, 1 is vital.")]
Topic = Annotated[str | None, typer.Option(help="Its topic.")]
ContentType = Annotated[str | None, typer.Option(help="Its content type, such as decision or pitch_deck.")]
Tags = Annotated[str | None, typer.Option(help="Tags, separated by commas.")]


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _note_unknown_keys(meta_json: str | None) -> None:
    from memsync_pipeline.model.why.meta import parse_meta, unknown_keys

    if meta_json is not None and (paths := unknown_keys(parse_meta(meta_json))):
        note(f"Kept, but neither searched nor followed: {', '.join(paths[:10])}. Check the spelling.")


def _report(written: "Written", meta_json: str | None, as_json: bool) -> None:
    memory = written.memory
    _note_unknown_keys(meta_json)
    if as_json:
        say_json({"record_id": memory.uuid, "status": written.status} | memory.to_json())
    else:
        changed = f": {', '.join(written.changed_fields)}" if written.changed_fields else ""
        note(f"Memory {memory.memory_id} of {Scope(memory.tenant_id, memory.user_id)} {written.status}{changed}.")
        say(memory.uuid)


@app.command("store")
def store_command(
    text: Text,
    tenant: Tenant = DEFAULT_ID,
    user: User = DEFAULT_ID,
    own_id: OwnId = None,
    meta_json: MetaJson = None,
    store_name: Annotated[StoreName | None, typer.Option("--store", help="Default: episodic.")] = None,
    importance: Importance = None,
    topic: Topic = None,
    content_type: ContentType = None,
    tags: Tags = None,
    created_at: CreatedAt = None,
    embedding: Annotated[str | None, typer.Option(help="Numbers, separated by commas: kept, not searched.")] = None,
    as_json: AsJson = False,
) -> None:
    """Store a memory and print its UUID. An --id that exists makes this an edit.

    Example: memsync store "Run smoke tests only" --id smoke --meta-json '{"decision": "Drop the full suite"}'
    """
    from memsync_pipeline.store.memories import store_memory

    wording: dict[str, Any] = {"text": text}
    if embedding is not None and text.strip():
        block = {"modality": "text", "format": "text/plain", "data": text.encode(errors="surrogateescape")}
        wording = {"content": {"blocks": [block | {"embedding": listed(embedding.strip("[] "))}]}}
    fields = _given(id=own_id, meta=meta_json, store=store_name, importance=importance, created_at=created_at)
    fields |= _given(topic=topic, content_type=content_type, tags=listed(tags))
    with open_home() as store:
        _report(store_memory(store, Scope(tenant, user), wording | fields), meta_json, as_json)


@app.command()
def store_raw(
    text: Text,
    session_id: Annotated[str, typer.Option(help="The conversation that it is part of.", show_default=False)],
    tenant: Tenant = DEFAULT_ID,
    user: User = DEFAULT_ID,
    own_id: OwnId = None,
    topic_id: Annotated[str | None, typer.Option(help="The dream tick keeps a topic's entries together.")] = None,
    source: Annotated[
        Literal["conversation", "tool_io", "scratchpad", "summary", "imported"], typer.Option(help="Where it is from.")
    ] = "conversation",
    speaker: Annotated[Literal["user", "assistant", "system", "tool"], typer.Option(help="Who said it.")] = "user",
    visibility: Annotated[
        Literal["normal", "private_scratch", "sealed"], typer.Option(help="Only normal entries are summarised.")
    ] = "normal",
    secrecy_level: Annotated[
        Literal["public", "sensitive", "secret"], typer.Option(help="Secret entries are never summarised.")
    ] = "public",
    meta_json: MetaJson = None,
    created_at: CreatedAt = None,
    as_json: AsJson = False,
) -> None:
    """Add a verbatim entry to the raw journal and print its UUID.

    Example: memsync store-raw "The full suite took 50 minutes again" --session-id standup
    """
    from memsync_pipeline.why.journal import store_entry

    fields = _given(text=text, session_id=session_id, id=own_id, topic_id=topic_id, source=source, speaker=speaker)
    fields |= _given(visibility=visibility, secrecy_level=secrecy_level, meta=meta_json, created_at=created_at)
    with open_home() as store:
        entry = store_entry(store, Scope(tenant, user), fields)
    _note_unknown_keys(meta_json)
    answer(as_json, {"record_id": entry.uuid} | entry.to_json(), entry.uuid)


@app.command()
def update(
    name: RecordId,
    new_text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="The new text.")] = None,
    text: Annotated[str | None, typer.Option("--text", "--content", help="The new text, as an option.")] = None,
    tenant: Tenant = DEFAULT_ID,
    user: User = DEFAULT_ID,
    meta_json: MetaJson = None,
    importance: Importance = None,
    topic: Topic = None,
    content_type: ContentType = None,
    tags: Tags = None,
    as_json: AsJson = False,
) -> None:
    """Change a memory. New meta replaces the old as a whole; what you leave out stays.

    Example: memsync update runners "CI now has eight runners"
    """
    from memsync_pipeline.store.memories import update_memory

    if text is not None and new_text is not None:
        raise typer.BadParameter("Give the new text once.")
    change = _given(text=new_text if text is None else text, meta=meta_json, importance=importance)
    change |= _given(topic=topic, content_type=content_type, tags=listed(tags))
    if not change:
        raise typer.BadParameter("There is nothing to change. Give a text, --meta-json or another field.")
    with open_home() as store:
        _report(update_memory(store, Scope(tenant, user), name, change), meta_json, as_json)


@app.command()
def forget(
    name: RecordId,
    tenant: Tenant = DEFAULT_ID,
    user: User = DEFAULT_ID,
    confirm: Annotated[bool, typer.Option("--confirm", help="Without it, nothing is deleted.")] = False,
    cascade: Annotated[bool, typer.Option("--cascade", help="Also delete the targets of its associations.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a memory. Decisions that rest on it become undermined. `memsync erase` also removes it from history.

    Example: memsync forget runners --confirm
    """
    from memsync_pipeline.store.memories import forget_memories, get_memory

    scope = Scope(tenant, user)
    with open_home() as store:
        memory_id = get_memory(store, scope, name).memory_id
        deleted = forget_memories(store, scope, [memory_id], cascade=cascade, dry_run=not confirm)
    counted = f"{'memory' if len(deleted) == 1 else 'memories'} {', '.join(map(str, deleted))}"
    if not confirm:
        raise typer.BadParameter(f"This would delete {counted}. Add --confirm to do it.")
    answer(as_json, {"records_deleted": len(deleted), "memory_ids": deleted}, f"Deleted {counted}.")


@app.command()
def dream_tick(
    tenant: Tenant = DEFAULT_ID,
    user: OptionalUser = None,
    session_id: SessionFilter = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the groups and write nothing.")] = False,
    max_groups: Annotated[int, typer.Option(min=0, help="The most groups to summarise for each user.")] = 10,
    promote_semantic: Annotated[bool, typer.Option(help="Also write a semantic memory for a larger group.")] = True,
    include_private_scratch: IncludeScratch = False,
    include_sealed: IncludeSealed = False,
    secrecy_levels: SecrecyLevels = None,
    as_json: AsJson = False,
) -> None:
    """Summarise new journal entries as memories. Secret, sealed and scratch text is never quoted.

    Example: memsync dream-tick --tenant acme
    """
    from memsync_pipeline.why import dream

    with open_home() as store:
        result = dream.dream_tick(
            store,
            Scope(tenant, user),
            session_id=session_id,
            gate=gate(include_private_scratch, include_sealed, secrecy_levels),
            max_groups=max_groups,
            promote_semantic=promote_semantic,
            dry_run=dry_run,
        )
    if as_json:
        say_json(result.to_json())
    elif dry_run:
        say(f"Would summarise: entries {result.raw_records_processed:,}, groups {result.groups_processed:,}.")
    else:
        say(
            f"Entries summarised: {result.raw_records_processed:,}. New memories: "
            f"{result.episodic_summaries_created:,} episodic, {result.semantic_nodes_created:,} semantic."
        )
    if result.groups_left:
        note(f"Groups still waiting: {result.groups_left:,}. Run this again, or raise --max-groups.")
