"""How the parts of the reader say what is wrong. The reader adds the file's name."""

from pyca.errors import PycaError

_MOST_CHARACTERS = 40


class BadPriceFile(PycaError):
    pass


def quoted(cell: object) -> str:
    """A cell for a message: short, and with no control characters to reach the terminal."""
    text = "".join(each if each.isprintable() else "?" for each in str(cell).strip()[: _MOST_CHARACTERS + 1])
    return f'"{text[:_MOST_CHARACTERS]}..."' if len(text) > _MOST_CHARACTERS else f'"{text}"'
