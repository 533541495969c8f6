"""Where a conversation works: a folder that the person gave, a worktree of their clone, or an empty folder."""

import re
import secrets
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kiro.agents.processes import inherited_environment
from kiro.errors import Invalid
from kiro.forges.remotes import remote_name, remote_names_of
from kiro.rules.specs import Target
from kiro.rules.text import one_line
from kiro.store import clones
from kiro.store.conversations import Conversation

_GIT_SECS = 600


@dataclass(frozen=True)
class Place:
    """A conversation's folder fields."""

    folder: str
    folder_kind: str
    clone: str = ""
    worktree: str = ""


class Folders:
    def __init__(self, root: Path) -> None:
        self._root = root  # away from the app's data, so that an agent's folder never holds the token

    def for_chat(self, folder: str | None, worktree: bool) -> Place:
        if not folder:
            return self._empty("chat")
        path = existing_folder(folder)
        clone = _clone_at(path)
        if clone:
            _remember(clone)
        if not (clone and worktree):
            return Place(str(path), "given")
        return self._worktree(clone, path.relative_to(clone))

    def for_target(self, target: Target, folder: str | None = None) -> Place:
        """A worktree of the clone that the person is in or that we remember; else an empty folder."""
        here = _clone_at(existing_folder(folder)) if folder else None
        remotes = _remember(here) if here else []
        for known in map(clones.path_of, remote_names_of(target)):
            if known and (known / ".git").exists():
                return self._worktree(known)
        if here and _may_hold(remotes, target):
            return self._worktree(here)
        return self._empty(target.project.rpartition("/")[2])

    def _worktree(self, clone: Path, inside: Path = Path()) -> Place:
        root = self._new_path(clone.name)
        return Place(str(root / inside), "worktree", str(clone), str(root))

    def _empty(self, name: str) -> Place:
        return Place(str(self._new_path(name)), "empty")

    def _new_path(self, name: str) -> Path:
        return self._root / f"{re.sub(r'[^A-Za-z0-9_-]+', '-', name)[:40].strip('-')}-{secrets.token_hex(4)}"


def existing_folder(text: str) -> Path:
    try:
        path = Path(text.strip("\"'")).expanduser()
        if path.is_absolute() and path.is_dir():
            return path.resolve()
    except (OSError, ValueError, RuntimeError):
        pass
    raise Invalid.field("folder", f"There is no folder {one_line(text)}. Give the full path of one that exists.")


def make(place: Place | Conversation) -> None:
    """Create the folder if it is ours and not there (any more). Raises Invalid with the cause."""
    if place.folder_kind == "given":
        existing_folder(place.folder)
        return
    try:
        if place.folder_kind == "worktree" and not Path(place.worktree).exists():
            Path(place.worktree).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            done = _git(Path(place.clone), "worktree", "add", "--force", "--detach", place.worktree)
            if done.returncode and not Path(place.worktree, ".git").exists():  # a failed git hook is harmless
                raise Invalid.field(
                    "folder", f"git could not make a worktree of {place.clone}: {one_line(done.stderr)}"
                )
        Path(place.folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid.field("folder", f"The folder {place.folder} cannot be made: {error.strerror}.") from None


def tidy(place: Place | Conversation) -> bool:
    """Remove a folder that we made, unless it holds unsaved or unpushed work. Returns False if it is kept."""
    if place.folder_kind == "empty":
        with suppress(OSError):
            Path(place.folder).rmdir()
        return not Path(place.folder).exists()
    if place.folder_kind == "worktree" and Path(place.worktree).exists():
        root = Path(place.worktree)
        changes = _git(root, "status", "--porcelain", "--untracked-files=normal")
        # Removing a worktree deletes its reflog, which may be the only reference to a commit that HEAD has left.
        visited = _git(root, "reflog", "--format=%H", "-n", "500").stdout.split()
        unpushed = _git(root, "rev-list", "-1", "HEAD", *visited, "--not", "--remotes", "--branches")
        if any(done.returncode or done.stdout for done in (changes, unpushed)):
            return False
        return _git(Path(place.clone), "worktree", "remove", place.worktree).returncode == 0
    return True


def note_for(conversation: Conversation, target: Target) -> str:
    """What a wake must say of the folder, if it is not a checkout of the pull request's repository."""
    folder = Path(conversation.clone or conversation.folder)
    if conversation.folder_kind == "empty" or not (clone := _clone_at(folder)):
        return "Clone the repository into this folder if it is not there yet."
    if _may_hold(_remotes(clone), target):
        return ""
    return "This folder holds another repository. Leave it alone, and work in a fresh clone in a temporary folder."


def _may_hold(remotes: list[str], target: Target) -> bool:
    """A fork, a mirror or an SSH alias has another address. Only a differently named repository is ruled out."""
    name = target.project.rpartition("/")[2].lower()
    return not remotes or any(remote.endswith(f"/{name}") for remote in remotes)


def _clone_at(path: Path) -> Path | None:
    """The top of the git checkout that holds `path`, if it has a commit to make a worktree from."""
    done = _git(path, "rev-parse", "--show-toplevel", "HEAD")
    return None if done.returncode else Path(done.stdout.splitlines()[0]).resolve()


def _remotes(clone: Path) -> list[str]:
    lines = _git(clone, "config", "--get-regexp", r"^remote\..*\.url$").stdout.splitlines()
    return [name for line in lines if (name := remote_name(line.partition(" ")[2]))]


def _remember(clone: Path) -> list[str]:
    remotes = _remotes(clone)
    clones.remember(clone, remotes)
    return remotes


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["git", "-C", str(folder), *arguments]
    env = {name: value for name, value in inherited_environment().items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        return subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_GIT_SECS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))
