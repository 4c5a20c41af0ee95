"""A temporary hub environment: an empty home directory, uv on PATH, and archives on loopback."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .stdio_client import SERVER_COMMAND

# What this computer needs in order to reach a package index.
NETWORK_ENV = {
    k: v for k, v in os.environ.items() if re.search(r"(?i)_proxy$|^SSL_CERT|_CA_CERTS$", k)
}


def strip_sudo(line, variables):
    """Return an owner's command for the current user, with variables added as the manual says."""
    # Any other form fails here, so that no install can miss its temporary HOME.
    pattern = r"sudo -u leo (env -i (?:\w+=\S+ )+)((?:uvx?|\S+/leo-tavily) .+)"
    prefix, command = re.fullmatch(pattern, line).groups()
    settings = shlex.join(f"{name}={value}" for name, value in variables.items())
    return f"{prefix}{settings} {command}"


class ArchiveRequestHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


class InstallSandbox:
    """`env` is the hub's complete environment. `python` is the first interpreter that uv finds."""

    def __init__(self, python):
        self.temp_directory = tempfile.TemporaryDirectory()
        self.home = Path(self.temp_directory.name)
        self.bin_directory, self.archive_directory = self.home / "bin", self.home / "github"
        self.bin_directory.mkdir()
        (self.bin_directory / "python3").symlink_to(Path(python).resolve())
        for name in ["uv", "uvx"]:
            (self.bin_directory / name).symlink_to(Path(sys.executable).with_name(name))
        self.env = {"HOME": str(self.home), "PATH": f"{self.bin_directory}:/usr/bin"}
        self.executable_path = str(self.home / ".local/bin/leo-tavily-mcp")
        self.port = 0

    @contextmanager
    def serve_archives(self):
        """Serve the archives for the duration of a `with` block, and yield an environment."""
        handler = partial(ArchiveRequestHandler, directory=self.archive_directory)
        with ThreadingHTTPServer(("127.0.0.1", self.port), handler) as server:
            self.port = server.server_port
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield self.env | NETWORK_ENV
            finally:
                server.shutdown()

    def publish_commit(self, repository):
        """Publish HEAD, and return its launch command, install command and offline test."""
        sha = repository.run_git("rev-parse", "HEAD")
        archive = self.archive_directory / f"me/fork/archive/{sha}.tar.gz"
        archive.parent.mkdir(parents=True, exist_ok=True)
        repository.run_git("archive", f"--prefix=fork-{sha}/", f"--output={archive}", sha)
        text = subprocess.check_output(
            [*SERVER_COMMAND, "entry", "--repo=me/fork", "--name=my-search"],
            cwd=repository.path,
            text=True,
        )
        text = text.replace("https://github.com", f"http://127.0.0.1:{self.port}")
        mcp = json.loads(text)["mcp"]
        install, offline_test = map(self.adapt_command, text.split("`")[1::2])  # From the raw JSON.
        return [mcp["command"], *mcp["args"]], install, offline_test

    def adapt_command(self, line):
        """Return one of the owner's commands adapted to this sandbox."""
        line = line.replace("/usr/local/bin", str(self.bin_directory))
        return strip_sudo(line, NETWORK_ENV | {"HOME": str(self.home)})

    def run_shell(self, line, **variables):
        """Run a line as the owner would, with the network."""
        env = self.env | NETWORK_ENV | variables
        result = subprocess.run(
            line, shell=True, env=env, cwd=self.home, capture_output=True, text=True, timeout=600
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def clear_cache(self):
        shutil.rmtree(self.run_shell("uv cache dir"))
