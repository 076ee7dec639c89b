"""The ValidationAgent's check that a quotation is in the record."""

from indexing.text import BREAK, STOP, Text, fold


def is_quoted(quote: str, text: Text) -> bool:
    """Case and punctuation do not count, and the limit on its length may have cut the last word."""
    wanted = Text.of(quote)
    if not (wanted.flags & (STOP | BREAK) == 0).any():
        return False
    words = _words(wanted)
    ending = "" if words.count(" ") > 2 else " "
    return words + ending in _words(text) + " "


def _words(text: Text) -> str:
    pairs = zip(text.words, text.flags.tolist(), strict=True)
    return "".join(f" {fold(word)}" for word, flags in pairs if not flags & BREAK)
