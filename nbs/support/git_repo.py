"""A temporary git repository, isolated from the real one and from the user's git settings."""

import os
import subprocess
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

from .doubles import patch_environ

PROJECT_ROOT = Path(__file__).resolve().parents[2]


class TempGitRepo:
    """It starts empty, on the branch main. `date` is the time of its commits, now by default."""

    def __init__(self, date=""):
        self.temp_directory = tempfile.TemporaryDirectory()
        self.path = Path(self.temp_directory.name)
        self.env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ["AUTHOR", "COMMITTER"]:
            self.env |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.org"}
        self.env["GIT_COMMITTER_DATE"] = date
        self.run_git("init", "--initial-branch=main")

    def run_git(self, *args):
        result = subprocess.run(
            ["git", *args], cwd=self.path, env=self.env, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def commit(self):
        """Commit everything in the directory, and return the SHA."""
        self.run_git("add", "--all")
        self.run_git("commit", "--allow-empty", "--message=Test")
        return self.run_git("rev-parse", "HEAD")

    def commit_project(self):
        """Commit a copy of this project's working tree, and return the SHA."""
        self.run_git(f"--work-tree={PROJECT_ROOT}", "add", "--all")
        self.run_git("checkout", ".")
        return self.commit()

    @contextmanager
    def use_as_cwd(self, **variables):
        """Work in the repository for the duration of a `with` block."""
        with patch_environ(**self.env | variables), chdir(self.path):
            yield
