"""Marks the sentences of results and errors that the web pages translate."""


def message(message_id: str, /, **values: object) -> str:
    """Fills in an English message id. Without values it returns the id, for `str.format`.

    Results are stored in English, and the pages find the id again from the finished text. So an id
    is a string literal with named placeholders, and those of numbers and dates have a format, as
    in `{count:d}`. Those in `NESTED` hold further messages, and all others stay as they are.
    `make translations` adds new ids to the catalogue.
    """
    return message_id.format_map(values) if values else message_id


NESTED = ("cause", "remedy", "part", "names")

# Names and texts that reach a message as values, where they cannot be marked.
_SEARCHES = (
    *(message("lexical"), message("catalogue"), message("learned"), message("embedding")),
    *(message("names"), message("library"), message("widening"), message("semantic")),
    *(message("labels"), message("existing"), message("neighbours")),
)
_KINDS_OF_RECORDS = (
    *(message("authority"), message("classification"), message("holdings")),
    *(message("deleted"), message("stray")),
)
_SYSTEM_ERRORS = (
    *(message("No such file or directory"), message("Permission denied")),
    *(message("No space left on device"), message("Read-only file system")),
)
_WRONG_SETTINGS = (
    message("It should be greater than or equal to {limit}."),
    message("It should be less than or equal to {limit}."),
)
