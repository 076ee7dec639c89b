"""A drop folder as a night's source."""

import fcntl
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from indexing.errors import InputError
from indexing.formats.archives import NOT_DATA
from indexing.formats.reading import read_records
from indexing.formats.rows import clean
from indexing.records import Record
from orchestrator.intake import stamp
from orchestrator.ledger.packing import digest
from orchestrator.nightly.haul import Haul
from orchestrator.nightly.plan import Plan

_UNFINISHED = re.compile(r"\.(part|partial|filepart|crdownload|tmp|temp)$", re.IGNORECASE)


def read_folder(plan: Plan, mark: Callable[[int], int | None], haul: Haul) -> Iterator[Record]:
    """The records of the files that are new or changed, the oldest file first."""
    folder = plan.schedule.folder
    assert folder
    haul.source = clean(str(folder))

    def key(path: Path) -> int:
        return digest("file", path.relative_to(folder))

    def fresh() -> dict[Path, tuple[int, int]]:
        stamps = _stamps(folder, plan.output.resolve())
        return {path: own for path, own in stamps.items() if mark(key(path)) != digest(*own)}

    before = fresh()
    ages = [time.time() - changed / 1e9 for _, changed in before.values()]
    quiet = plan.schedule.quiet_seconds
    time.sleep(min(max(quiet - min(ages, default=quiet), 0), quiet))
    for path, own in sorted(fresh().items(), key=lambda item: (item[1][1], item[0])):
        name = clean(str(path.relative_to(folder)))
        if before.get(path) != own or _UNFINISHED.search(name) or _is_being_written(path):
            haul.still_copied.append(name)
            continue
        try:
            for _ in read_records([path]):  # a file that proves unusable must add no record
                pass
            yield from read_records([path])
        except InputError as error:
            haul.unreadable.append(clean(str(error)))
        else:
            haul.files.append(name)
            haul.marks[key(path)] = digest(*own)


def _stamps(folder: Path, output: Path) -> dict[Path, tuple[int, int]]:
    def fail(error: OSError) -> None:
        raise InputError(
            f"The drop folder {error.filename} cannot be read: {error.strerror}. Check the path, "
            "on the machines of the meta queue too."
        )

    stamps = {}
    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = [
            name
            for name in folders
            if not NOT_DATA.search(name) and Path(parent, name).resolve() != output
        ]
        for path in (Path(parent, name) for name in files if not NOT_DATA.search(name)):
            with suppress(FileNotFoundError):  # renamed meanwhile
                if path.is_file():
                    stamps[path] = stamp(path)
    return stamps


def _is_being_written(path: Path) -> bool:
    """Linux refuses a read lease on such a file, so a copy that has stalled shows too."""
    if sys.platform == "linux":
        try:
            with path.open("rb") as file:
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default would be fatal
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return _is_local(path)
        except OSError:  # only a file's owner may ask
            pass
    return False


def _is_local(path: Path) -> bool:
    """A network file system refuses leases on files that nobody writes, too."""
    status = path.stat().st_dev
    device = f"{os.major(status)}:{os.minor(status)}"
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    kinds = (line.partition(" - ")[2] for line in mounts if line.split()[2] == device)
    return not any(kind.startswith(("nfs", "cifs", "smb")) for kind in kinds)
