"""Real programs and a real model. What is missing is installed; only a refused download skips."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from similearn.tables.words import load_encoder

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
REFUSED = re.compile(
    r"\b(403|404|429|50[234])\b|resolv(e|ing) (host|')|name resolution|connect(ion)? (to|refused)"
    r"|timed out|failed to fetch|download error",
    re.IGNORECASE,
)
IS_ROOT = os.geteuid() == 0


def give_up(what, reason):
    if REFUSED.search(reason):
        pytest.skip(f"The download of {what} was refused: {reason[-300:]}")
    pytest.fail(f"Cannot install {what}: {reason}")


def install(what, *command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        give_up(what, done.stdout + done.stderr)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def encoder():
    try:
        load_encoder(ENCODER)
    except OSError as error:
        give_up(ENCODER, str(error))
    return ENCODER


@pytest.fixture(scope="session")
def chromium():
    """The start of its command line. It can look up no host."""
    names = "chromium", "chromium-browser", "google-chrome"
    if not any(map(shutil.which, names)):
        if not (IS_ROOT and shutil.which("apt-get")):
            pytest.fail("Install Chromium, which only root can do, and run this again.")
        install("Chromium", "apt-get", "update", "-qq")
        install(
            "Chromium", "apt-get", "install", "-y", "-qq", "--no-install-recommends", "chromium"
        )
    return [
        next(filter(None, map(shutil.which, names))),
        *("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *["--no-sandbox"] * IS_ROOT,  # It does not start as root with one.
    ]


@pytest.fixture
def postgres(monkeypatch):
    """A new server with pgvector, on a socket in its own folder, which libpq's variables name."""
    if (conda := next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)) is None:
        pytest.fail("PostgreSQL and pgvector come from conda-forge. Install micromamba.")
    with tempfile.TemporaryDirectory() as name:
        programs, data = Path(name, "programs"), Path(name, "data")
        channel = "--override-channels", "-c", "conda-forge"
        install(
            "PostgreSQL", conda, "create", "-y", "-p", programs, *channel, "postgresql", "pgvector"
        )
        user = "nobody" if IS_ROOT else None  # The server refuses to run as root.
        if IS_ROOT:
            shutil.chown(name, user)

        def call(program, *arguments):
            command = [programs / "bin" / program, "-D", data, *arguments]
            subprocess.run(command, user=user, cwd=name, check=True)

        for variable in [variable for variable in os.environ if variable.startswith("PG")]:
            monkeypatch.delenv(variable)
        for variable, value in {"PGHOST": name, "PGUSER": "test", "PGDATABASE": "postgres"}.items():
            monkeypatch.setenv(variable, value)
        call("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale")
        call("pg_ctl", "-l", data / "log", "-o", f"-k {name} -c listen_addresses=", "start")
        try:
            yield
        finally:
            call("pg_ctl", "-m", "immediate", "stop")
