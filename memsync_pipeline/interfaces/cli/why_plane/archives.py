"""Commands that export and import CMA archives."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.interfaces.cli.shared import AsJson, OptionalUser, Tenant, note, open_home, say, say_json
from memsync_pipeline.interfaces.cli.why_plane.options import StoreName, choices
from memsync_pipeline.model.scope import DEFAULT_ID, Scope

app = typer.Typer()

_KEY_HELP = "The passphrase. Other users of this machine can see it; prefer the next option."
_STDIN_HELP = "Read the passphrase from the first line of standard input."


def _passphrase(given: str | None, from_stdin: bool) -> str | None:
    if given is not None and from_stdin:
        raise typer.BadParameter("Give the passphrase one way, not both.")
    return sys.stdin.readline().rstrip("\r\n") if from_stdin else given


def _write_privately(path: Path, data: bytes) -> None:
    """By rename, so that a failed export leaves the last one whole."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InvalidInput(f"Cannot write {path}. Give --output the name of a file in a folder that exists.")
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".export-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


@app.command()
def export(
    output: Annotated[Path, typer.Option(help="The file to write; only you can read it.")] = Path("backup.cma"),
    tenant: Tenant = DEFAULT_ID,
    user: OptionalUser = None,
    output_format: Annotated[
        Literal["cma", "jsonl"], typer.Option("--format", help="Two names for the same format.")
    ] = "cma",
    stores: Annotated[str | None, typer.Option(help="Only these stores, separated by commas.")] = None,
    include_raw_journal: Annotated[
        bool, typer.Option("--include-raw-journal", help="Add the journal, secret entries too (version 2.0).")
    ] = False,
    encrypt: Annotated[bool, typer.Option("--encrypt", help="Encrypt it. A passphrase implies this.")] = False,
    encryption_key: Annotated[str | None, typer.Option(help=_KEY_HELP)] = None,
    key_from_stdin: Annotated[bool, typer.Option("--encryption-key-stdin", help=_STDIN_HELP)] = False,
    as_json: AsJson = False,
) -> None:
    """Write a user's or a whole tenant's memories to a CMA archive.

    Example: memsync export --tenant acme --include-raw-journal --output acme.cma
    """
    from memsync_pipeline.why.archive.exporting import export_archive

    key, wanted = _passphrase(encryption_key, key_from_stdin), choices("--stores", stores, get_args(StoreName))
    if encrypt and key is None:
        raise typer.BadParameter("--encrypt needs --encryption-key or --encryption-key-stdin.")
    scope = Scope(tenant, user)
    with open_home() as store:
        archive = export_archive(store, scope, stores=wanted, include_raw_journal=include_raw_journal, key=key)
    if not archive.record_count:
        if output.exists():
            raise NotFound(f"There is nothing to export for {scope}, so {output} was left alone. Check the tenant.")
        note(f"There are no records for {scope}.")
    _write_privately(output.resolve(), archive.data)
    if as_json:
        sizes = {"record_count": archive.record_count, "size_bytes": len(archive.data)}
        say_json({"output": str(output), **sizes, "checksum": archive.checksum, "encrypted": key is not None})
    else:
        say(f"Wrote {output}{', encrypted' * (key is not None)}. Records: {archive.record_count:,}.")


@app.command("import")
def import_command(
    path: Annotated[Path, typer.Argument(help="A CMA archive, version 1.0 or 2.0.", show_default=False)],
    tenant: Tenant = DEFAULT_ID,
    user: OptionalUser = None,
    strategy: Annotated[
        Literal["merge", "replace"], typer.Option(help="replace also deletes those users' other records.")
    ] = "merge",
    conflict_resolution: Annotated[
        Literal["keep_newer", "keep_existing", "keep_imported"], typer.Option(help="For a record that is in both.")
    ] = "keep_newer",
    decryption_key: Annotated[str | None, typer.Option(help=_KEY_HELP)] = None,
    key_from_stdin: Annotated[bool, typer.Option("--decryption-key-stdin", help=_STDIN_HELP)] = False,
    restore_erased: Annotated[bool, typer.Option("--restore-erased", help="Import erased records too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Load a CMA archive: all of it, or if it is damaged nothing. Without --user, records keep their users.

    Example: memsync import acme.cma --tenant acme
    """
    from memsync_pipeline.why.archive.importing import import_file

    key = _passphrase(decryption_key, key_from_stdin)
    with open_home() as store:
        result = import_file(
            store,
            Scope(tenant, user),
            path,
            strategy=strategy,
            conflict_resolution=conflict_resolution,
            key=key,
            restore_erased=restore_erased,
        )
    if as_json:
        say_json(result.to_json())
    else:
        owner = next(iter(result.scopes)) if len(result.scopes) == 1 else Scope(tenant, user)
        counts = f"{result.added:,} added, {result.replaced:,} replaced, {result.kept:,} kept as they were"
        say(f"{path}: {counts}{f', {result.deleted:,} deleted' * bool(result.deleted)}, for {owner}.")
    if result.erased:
        note(f"Left out because they were erased: {result.erased:,}. --restore-erased brings them back.")
