"""Real repositories for tests."""

import copy
import os
import subprocess

ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Repository:
    def __init__(self, folder, *options):
        self.folder = folder.resolve()
        folder.mkdir(parents=True)
        self.git("init", "-b", "main", *options)

    def git(self, *arguments):
        identity = ("-c", "user.name=owner", "-c", "user.email=owner@example.com")
        command = ["git", *identity, *map(str, arguments)]
        return subprocess.check_output(
            command, cwd=self.folder, env=os.environ | ISOLATED, text=True, stderr=subprocess.PIPE
        ).strip()

    def clone(self, folder, *options):
        self.git("clone", *options, self.folder.as_uri(), folder)
        clone = copy.copy(self)
        clone.folder = folder.resolve()
        return clone

    def commit(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "A change")
        return self.git("rev-parse", "HEAD")


def snapshot(*folders):
    """Every name under the folders, with its mode and its bytes."""
    return {
        path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for folder in folders
        for path in folder.rglob("*")
    }
