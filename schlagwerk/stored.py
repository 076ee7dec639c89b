"""The small files in the home that schlagwerk writes itself."""

import json
import os
from pathlib import Path
from typing import Any

from indexing.errors import SettingsError
from indexing.files import replacing

FORMAT = 1


def read_stored(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise SettingsError(f"{path} is from a later release. Upgrade schlagwerk.")
        return dict(stored["values"])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise SettingsError(
            f"{path} cannot be read: {error.strerror}. Check its rights."
        ) from error
    except (ValueError, KeyError, TypeError) as error:
        raise SettingsError(f"{path} is damaged. Restore it, or remove it.") from error


def write_stored(path: Path, values: dict[str, Any], mode: int = 0o600) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        os.fchmod(file.fileno(), mode)
        file.write(json.dumps({"format": FORMAT, "values": values}, indent=1).encode())
