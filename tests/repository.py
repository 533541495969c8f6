"""A real git repository with a local remote, for stories in which something is checked out or pushed."""

import subprocess


def git(folder, *arguments):
    who = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    done = subprocess.run(["git", *who, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Repository:
    """`clone` is the person's checkout, on the branch `feature`, which its remote has too."""

    def __init__(self, folder, files=None):
        self.remote, self.clone = folder / "widgets.git", folder / "widgets"
        git(folder, "init", "--bare", "--initial-branch=main", self.remote)
        git(folder, "init", "--initial-branch=feature", self.clone)
        for name, text in (files or {"app.py": "old\n"}).items():
            (self.clone / name).write_text(text)
        git(self.clone, "add", ".")
        git(self.clone, "commit", "--message", "Add widgets")
        git(self.clone, "remote", "add", "origin", self.remote)
        git(self.clone, "push", "--set-upstream", "origin", "feature")

    @property
    def head(self):
        """Of the remote's branch."""
        return git(self.remote, "rev-parse", "feature")
