"""CMA archives. The why plane reads them, since they also hold a journal and must load whole or not at all."""

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.options import IngestOptions, IngestResult
from memsync_pipeline.ingest.rejected import clear_rejected
from memsync_pipeline.ingest.source import counted
from memsync_pipeline.model.scope import DEFAULT_ID, Scope
from memsync_pipeline.store import Store
from memsync_pipeline.why.archive import is_archive


def load(store: Store, result: IngestResult, data: bytes, options: IngestOptions) -> IngestResult:
    from memsync_pipeline.why.transfer import import_archive  # slow to import, and seldom needed

    if not is_archive(data):
        raise InvalidInput(f"{result.file} is encrypted, or no CMA archive. `memsync import` takes a passphrase.")
    if options.complete:
        raise InvalidInput(f"{result.file} is a CMA archive. To delete what it lacks, use `memsync import`.")
    scope = Scope(options.tenant or DEFAULT_ID, options.user)
    try:
        imported = import_archive(store, scope, data, restore_erased=options.restore_erased)
    except InvalidInput as error:
        raise InvalidInput(f"{result.file}: {error}") from None
    with store.write() as db:
        clear_rejected(db, result.file)
    result.format, result.scopes = "CMA archive", imported.scopes
    result.added, result.edited = imported.added, imported.replaced
    result.unchanged, result.skipped = imported.kept, imported.erased
    if options.tenant is None:
        result.notes.append(f"An archive names no tenant, so it went to tenant {DEFAULT_ID!r}. --tenant names another.")
    if options.user is None and any(scope.user_id == DEFAULT_ID for scope in imported.scopes):
        result.notes.append(f"Records that named no user went to user {DEFAULT_ID!r}. --user names another.")
    if imported.erased:
        result.notes.append(f"Skipped {counted(imported.erased, 'erased record')}. --restore-erased loads them again.")
    return result
