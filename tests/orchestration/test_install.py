"""Install the package as a user would, outside the checkout, and run the demo with no network."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from memsync_pipeline import example
from tests.orchestration.services import dagster_ui, graphql

pytestmark = pytest.mark.e2e

CHECKOUT = Path(__file__).parents[2]
# Python loads this in every process of the new environment. A refusal is noted, since a library may swallow it.
NO_NETWORK = """
import os, sys

def refuse(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and not isinstance(arguments[1], (str, bytes))):
        with open(os.environ["REFUSED"], "a") as log:
            print(event, arguments, file=log)
        raise OSError("There is no network")

if "REFUSED" in os.environ:
    sys.addaudithook(refuse)
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_demo_offline_and_the_ui(home, tmp_path, model_folder, source):
    venv, folder = tmp_path / "venv", tmp_path / "a user's folder"
    folder.mkdir()
    uv = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if source == "wheel":
        build = [uv, "build", "--wheel", "-o"] if uv else [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w"]
        run(*build, tmp_path, CHECKOUT)
        [requirement] = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{CHECKOUT.as_uri()}"
    run(sys.executable, "-m", "venv", venv)
    install = [uv, "pip", "install", "--python", venv] if uv else [venv / "bin" / "pip", "install"]
    run(*install, "--quiet", "--constraint", CHECKOUT / "constraints.txt", requirement, cwd=folder)
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "no_network.py").write_text(NO_NETWORK)
    (packages / "no_network.pth").write_text("import no_network")
    memsync, refused = venv / "bin" / "memsync", tmp_path / "refused.log"
    environment = {"HOME": str(folder), "PATH": os.defpath, "REFUSED": str(refused)}
    offline = {"cwd": folder, "env": environment | {"MEMSYNC_MODEL_FOLDER": str(model_folder)}}

    printed = run(memsync, "demo", **offline)

    assert "migration-lead" in printed and "What to try next" in printed
    assert not refused.exists()
    assert [path.name for path in folder.iterdir()] == [".memsync"]
    if source == "wheel":
        with dagster_ui(folder, [memsync, "ui"], MEMSYNC_HOME=".memsync") as (url, _):
            runs = graphql(url, "{ runsOrError { ... on Runs { results { status } } } }")["runsOrError"]["results"]
        assert [run["status"] for run in runs[-3:]] == ["SUCCESS"] * 3
    else:
        assert run(memsync, "demo", **offline) == printed
        history = run(memsync, "sql", "SELECT version FROM snapshot_history", "--json", **offline)
        assert json.loads(history) == [{"version": 1}] * 15
        for command in example.NEXT_STEPS:
            if command.startswith("memsync ") and command not in ("memsync ui", "memsync explore"):
                assert run(memsync, *shlex.split(command)[1:], **offline).count("\n") > 1
