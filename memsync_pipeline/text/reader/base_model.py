"""The pretrained model under the reader: where it is, how it is fetched, and that it is the one we trained on."""

import hashlib
import os
import sys
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from memsync_pipeline.errors import ModelUnavailable

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
DIGESTS = {
    "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
}
_CONNECT_SECONDS, _SILENT_SECONDS = 3, 30


def base_model_folder(folder: Path | None = None) -> Path:
    """`folder`, or else this user's cache, which all homes share."""
    return folder.expanduser() if folder else user_cache_path("memsync") / "all-MiniLM-L6-v2"


def has_base_model(folder: Path | None = None) -> bool:
    """Cheap, and never uses the network."""
    return all(os.path.isfile(base_model_folder(folder) / name) for name in DIGESTS)


def checked_file(name: str, folder: Path | None = None) -> Path:
    path = base_model_folder(folder) / name
    if not _is_intact(path):
        raise ModelUnavailable(
            f"{path} is missing, unreadable or not the file of {REPOSITORY} that the reader was trained on. "
            f"Run: memsync models pull{f' --to {folder}' if folder else ''}"
        )
    return path


def pull_base_model(folder: Path | None = None) -> Path:
    """Fetch the files that are missing or damaged, with a progress bar on stderr. Returns their folder."""
    target = base_model_folder(folder)
    for name in DIGESTS:
        if not _is_intact(target / name):
            _download(target / name)
    return target


def _is_intact(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == DIGESTS[path.name]
    except OSError:
        return False


def _download(path: Path) -> None:
    """The hub's own client retries for minutes where there is no network, and a refresh must not wait for that."""
    import httpx2
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    failure = f"Could not fetch {path.name} of {REPOSITORY} from {hub}"
    advice = "Run `memsync models pull --to FOLDER` where the hub can be reached, and set model_folder to a copy."
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise ModelUnavailable(f"{failure}: HF_HUB_OFFLINE is set. {advice}")
    url = f"{hub}/{REPOSITORY}/resolve/{REVISION}/{path.name}"
    timeout = httpx2.Timeout(_SILENT_SECONDS, connect=_CONNECT_SECONDS)
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=timeout) as response:
            response.raise_for_status()
            path.parent.mkdir(parents=True, exist_ok=True)
            bar = Progress(*Progress.get_default_columns(), DownloadColumn(), console=Console(file=sys.stderr))
            with bar, tempfile.TemporaryDirectory(dir=path.parent, prefix=".pull-") as scratch:
                size = int(response.headers.get("content-length", 0)) or None
                task, partial = bar.add_task(f"Reader: {path.name}", total=size), Path(scratch) / path.name
                with partial.open("wb") as file:
                    for chunk in response.iter_bytes(1 << 20):
                        bar.advance(task, file.write(chunk))
                if not _is_intact(partial):
                    raise ModelUnavailable(f"{failure}: what came has the wrong SHA-256, and was not kept. {advice}")
                partial.replace(path)
    except httpx2.HTTPStatusError as error:
        raise ModelUnavailable(f"{failure}: it answered {error.response.status_code}. {advice}") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ModelUnavailable(f"{failure}: {error or type(error).__name__}. {advice}") from None
    except OSError as error:
        raise ModelUnavailable(
            f"Could not write {path}: {error.strerror or error}. Set model_folder to a folder that you can write to."
        ) from None
