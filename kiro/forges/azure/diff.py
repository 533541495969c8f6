"""A unified diff made from the changed files, since Azure DevOps serves none."""

import difflib
import io
from collections.abc import Iterator
from itertools import islice
from urllib.parse import quote

from kiro.forges.azure.client import AzureClient, api
from kiro.forges.azure.replies import Change, Changes
from kiro.forges.base import ForgeError
from kiro.forges.http import MAX_PAGES

MAX_FILES = 100
MAX_FILE_BYTES = 500_000
MAX_FILE_LINES = 5000  # comparing takes time that grows with the square of this


def unified(client: AzureClient, repository: str, iteration: str, path: str) -> Iterator[bytes]:
    """Each file costs two requests, so only those whose path contains `path` are fetched, and as the diff is read."""
    wanted = (
        change
        for change in _changes(client, iteration)
        if not change.item.is_folder
        and path.lower() in f"a{change.original_path or ''} b{change.item.path or ''}".lower()
    )
    for change in islice(wanted, MAX_FILES):
        yield _file(client, repository, change)
    if next(wanted, None):
        yield f"Only the first {MAX_FILES} files are shown. Use git diff for the rest.\n".encode()


def _changes(client: AzureClient, iteration: str) -> Iterator[Change]:
    skip = 0
    for _ in range(MAX_PAGES):
        page = client.get(api(f"{iteration}/changes", {"$compareTo": 0, "$top": 1000, "$skip": skip}), Changes)
        yield from page.change_entries
        if page.next_skip <= skip:
            return
        skip = page.next_skip


def _file(client: AzureClient, repository: str, change: Change) -> bytes:
    item, kinds = change.item, change.change_type.split(", ")
    new_path = item.path or change.original_path or ""  # a deleted file has only its original path
    old_name, new_name = f"a{change.original_path or new_path}".encode(), f"b{new_path}".encode()
    heading = b"diff --git %s %s\n" % (old_name, new_name)
    old_id = None if "add" in kinds else item.original_object_id or item.object_id
    new_id = None if "delete" in kinds else item.object_id
    if "add" in kinds or "delete" in kinds:
        heading += b"%s file mode 100644\n" % (b"new" if new_id else b"deleted")  # the real mode is not reported
    elif old_name[1:] != new_name[1:]:
        heading += b"rename from %s\nrename to %s\n" % (old_name[2:], new_name[2:])
    if old_id == new_id:
        return heading
    old = _lines(client, repository, old_id)
    new = None if old is None else _lines(client, repository, new_id)
    if old is None or new is None:
        return heading + b"Not shown: binary, a submodule, or too large. Use git diff.\n"
    names = (old_name if old_id else b"/dev/null", new_name if new_id else b"/dev/null")
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, *names)
    return heading + b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines
    )


def _lines(client: AzureClient, repository: str, blob: str | None) -> list[bytes] | None:
    """None for what cannot be compared."""
    if not blob:
        return []
    content = b""
    try:
        for chunk in client.stream(api(f"{repository}/blobs/{quote(blob, safe='')}", {"$format": "octetstream"})):
            content += chunk
            if len(content) > MAX_FILE_BYTES or b"\0" in chunk:
                return None
    except ForgeError as error:
        if error.status != 404:  # a submodule's id names a commit elsewhere
            raise
        return None
    lines = io.BytesIO(content).readlines()
    return lines if len(lines) <= MAX_FILE_LINES else None
