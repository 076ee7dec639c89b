"""The folder of models.

A part (a vocabulary, a training, a scheme) is an immutable folder named for its content. A model
is a list of parts, and its version is that list's digest. So models share what they have in
common, a job that is pinned to one is not disturbed by the next, and damage shows in a name that
no longer fits.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from indexing.analysis.storage import ArrayFolder
from indexing.core.errors import ModelError
from indexing.core.files import locking, replacing
from indexing.core.messages import message
from indexing.core.schemes import Schemes, with_defaults
from indexing.model.digests import NOTES, digest, fresh_digest, noted_digest, stamp
from indexing.model.model import NO_VOCABULARY, Model, scheme_parts

MODEL_FORMAT = 3
OLDEST_FORMAT = 2
Parts = dict[str, str]
WHOLE_RECORDS = ("examples", "added", "classified")
"""The parts that hold records as they were read. Indexing works without them."""
RECORDS_FILE = "records.jsonl.gz"
_LOADED = ("vocabulary", "classes", "concordance")


class ModelStore:
    """Adds, opens and removes the models in a folder, and knows the current one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def current(self) -> str | None:
        return next(iter(self._history()), None)

    def require_current(self) -> str:
        if not (version := self.current()):
            raise ModelError(NO_VOCABULARY)
        return version

    def versions(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.json"))

    def current_parts(self) -> Parts:
        return self.parts(version) if (version := self.current()) else {}

    def parts(self, version: str) -> Parts:
        """The names of a model's parts, by their kind."""
        with self._reading(version):
            manifest = json.loads((self.folder / f"{version}.json").read_bytes())
            if manifest["format"] not in range(OLDEST_FORMAT, MODEL_FORMAT + 1):
                raise ModelError(
                    message(
                        "The model {version} has format {format:d}, and this release reads "
                        "{oldest:d} to {newest:d}. Upgrade schlagwerk, or else remove {folder} "
                        "and repeat `schlagwerk vocab load` and `train`.",
                        version=version,
                        format=manifest["format"],
                        oldest=OLDEST_FORMAT,
                        newest=MODEL_FORMAT,
                        folder=self.folder,
                    )
                )
            if _version_of(_manifest(manifest["parts"], manifest["format"])) != version:
                raise ValueError(message("{version}.json has changed", version=version))
            return dict(manifest["parts"])

    def schemes(self, version: str | None, settings: Schemes) -> Schemes:
        """The class schemes to read for a model, if any: those of the settings, and its own."""
        return with_defaults(settings, scheme_parts(self.parts(version)) if version else ())

    def open(self, version: str) -> Model:
        folders = {kind: self.part_folder(part) for kind, part in self._to_index(version).items()}
        with self._reading(version):
            return Model(version, folders, cache(partial(self._part_of, self.parts(version))))

    def _part_of(self, parts: Parts, kind: str) -> ArrayFolder | None:
        return self.part_folder(parts[kind]) if kind in parts else None

    def _to_index(self, version: str) -> Parts:
        return {k: part for k, part in self.parts(version).items() if k not in WHOLE_RECORDS}

    def stamp(self, version: str) -> str:
        """Changes when a file of the model does. An open model holds only until then."""
        with self._reading(version):
            return "".join(stamp(self.folder / part) for part in self._to_index(version).values())

    def part_folder(self, part: str) -> ArrayFolder:
        """A part's files. They are read through, to find damage, if they have been touched."""
        self._require_whole(part, noted_digest)
        return ArrayFolder(self.folder / part)

    def check(self, version: str) -> None:
        """Read all files of a model through, which also finds the damage that a disk has done."""
        for part in self.parts(version).values():
            self._require_whole(part, fresh_digest)

    def _require_whole(self, part: str, digest_of: Callable[[Path], str]) -> None:
        kind, _, expected = part.rpartition("-")
        try:
            if digest_of(self.folder / part) == expected:
                return
            cause = message("its files have changed since they were written")
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}"
        command = "vocab load" if kind in _LOADED else "train"
        raise ModelError(
            message(
                "The model's part {path} is missing or damaged ({cause}). Copy that folder again, "
                "or repeat the `schlagwerk {command}` or `model install` that made it.",
                path=self.folder / part,
                cause=cause,
                command=command,
            )
        )

    @contextmanager
    def _reading(self, version: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
            raise ModelError(
                message(
                    "The model {version} in {folder} is missing or damaged ({cause}). Copy that "
                    "folder again, or remove it and repeat `schlagwerk vocab load` and `train`.",
                    version=version,
                    folder=self.folder,
                    cause=error,
                )
            ) from error

    @contextmanager
    def draft(self) -> Iterator[ArrayFolder]:
        """Yield a folder to build in, which is removed unless it has become a part."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._remove_abandoned_drafts()
            folder = Path(tempfile.mkdtemp(prefix=".draft-", dir=self.folder))
            with locking(folder / "lock", wait=True):
                try:
                    yield ArrayFolder(folder / "part")
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
        except OSError as error:
            raise ModelError(
                f"Nothing can be saved in {self.folder}: {error.strerror or error}. Make room, "
                "or set SCHLAGWERK_HOME to another folder."
            ) from error

    def _remove_abandoned_drafts(self) -> None:
        for path in self.folder.glob(".draft-*/lock"):
            with suppress(OSError), locking(path) as is_abandoned:
                if is_abandoned:
                    shutil.rmtree(path.parent)

    def add(self, kind: str, write: Callable[[ArrayFolder], object]) -> str:
        """Have `write` fill a new part, and return the part's name."""
        with self.draft() as folder:
            write(folder)
            self.keep(folder.path, part := f"{kind}-{digest(folder.path)}")
        return part

    def keep(self, draft: Path, part: str) -> None:
        """Make a draft the part of this name, unless that is there and whole."""
        target = self.folder / part
        if target.exists() and not part.endswith(f"-{fresh_digest(target)}"):
            shutil.rmtree(target)
        if not target.exists():
            draft.rename(target)

    def register(self, parts: Parts) -> str:
        """Make these parts a model, without making it the current one."""
        self.folder.mkdir(parents=True, exist_ok=True)
        version = _version_of(manifest := _manifest(parts, MODEL_FORMAT))
        with replacing(self.folder / f"{version}.json") as stream:
            stream.write(manifest)
        return version

    def publish(self, change: Callable[[Parts], Parts]) -> str:
        """Make a changed list of parts the current model. Changes take turns, so none is lost."""
        with self._lock():
            version, history = self.register(change(self.current_parts())), self._history()
            self._set_history(history if history[:1] == [version] else [version, *history])
        return version

    def go_back(self) -> str:
        """Make the model before the current one current again."""
        if len(self._history()) < 2:
            raise ModelError(f"{self.folder} has no earlier model to go back to.")
        with self._lock():
            self.open((history := self._history()[1:])[0])
            self._set_history(history)
        return history[0]

    def prune(self, needed: Iterable[str]) -> list[str]:
        """Remove all versions but the current one, the one before it and those `needed`."""
        with self._lock():
            history, versions = self._history(), self.versions()
            kept = {*history[:2], *needed}.intersection(versions)
            used = {part for version in kept for part in self.parts(version).values()}
            removed = [version for version in versions if version not in kept]
            self._set_history([version for version in history if version in kept])
            # Only their parts: a running `train` has put its own into no version yet.
            for version in removed:
                parts = set(self.parts(version).values())
                (self.folder / f"{version}.json").unlink()
                for part in parts - used:
                    shutil.rmtree(self.folder / part, ignore_errors=True)
                    (self.folder / f"{part}.cache.npz").unlink(missing_ok=True)
                    (self.folder / NOTES / part).unlink(missing_ok=True)
        return removed

    def _lock(self) -> AbstractContextManager[bool]:
        return locking(self.folder / "lock", wait=True)

    def _history(self) -> list[str]:
        """The current version, and those before it."""
        pointer = self.folder / "current"
        return pointer.read_text("utf-8", "replace").split() if pointer.exists() else []

    def _set_history(self, versions: list[str]) -> None:
        with replacing(self.folder / "current") as stream:
            stream.write("".join(f"{version}\n" for version in versions).encode())


def _manifest(parts: Parts, model_format: int) -> bytes:
    return json.dumps({"format": model_format, "parts": parts}, indent=1, sort_keys=True).encode()


def _version_of(manifest: bytes) -> str:
    return hashlib.sha256(manifest).hexdigest()[:12]
