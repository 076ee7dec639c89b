"""Install conda-forge's Redis in the given folder, unless a server is on PATH already."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

PACKAGE = "redis-server"
TIMEOUT = 300


def with_conda(prefix: Path) -> None:
    if tool := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None):
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        command = [tool, "create", *options, "--prefix", str(prefix), PACKAGE]
        subprocess.run(command, check=True, timeout=TIMEOUT)


def with_rattler(prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    async def run() -> None:
        packages = await solve(["conda-forge"], [PACKAGE], virtual_packages=VirtualPackage.detect())
        await install(packages, prefix, show_progress=False)

    asyncio.run(asyncio.wait_for(run(), TIMEOUT))


def main(prefix: Path) -> int:
    if shutil.which("redis-server") or shutil.which("valkey-server"):
        return 0
    print(f"No Redis on PATH. Installing conda-forge's build in {prefix}.", file=sys.stderr)
    for way in (with_conda, with_rattler):
        try:
            way(prefix.absolute())
        except Exception as error:  # each installer has errors of its own
            print(f"That did not work: {str(error).partition(chr(10))[0]}", file=sys.stderr)
        if (prefix / "bin" / PACKAGE).exists():
            return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
