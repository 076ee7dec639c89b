"""The help lists the commands by what they are for."""

from collections.abc import Mapping, Sequence
from typing import Any

import click


class Sections(click.Group):
    def __init__(self, sections: Mapping[str, Sequence[click.Command]], **options: Any) -> None:
        super().__init__(commands=[own for some in sections.values() for own in some], **options)
        self._sections = sections

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in self._sections.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{own.name:<{width}}", own.get_short_help_str(100)) for own in commands]
                )
