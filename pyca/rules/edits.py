"""Which of the ledger's books each rule of a config continues, and the edits that are refused."""

from collections.abc import Mapping

from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.errors import ConfigError
from pyca.rules.book import Book, Standing


def match_books(config: Config, books_by_name: Mapping[str, Book]) -> dict[str, Book | None]:
    """Map each rule's name to its book, or to None when it is new. `books_by_name` has former names too."""
    try:
        matches = {rule.name: _book_of(rule, books_by_name) for rule in config.rules}
        continued: dict[int, str] = {}
        for name, book in matches.items():
            if book and continued.setdefault(book.id, name) != name:
                raise ConfigError(
                    f'"{continued[book.id]}" and "{name}" are two names of one rule in the ledger',
                    fix="give the new rule a name that has not been used",
                )
        dropped = [book for book in books_by_name.values() if book.id not in continued]
        for rule in config.rules:
            if matches[rule.name] is None:
                _refuse_silent_rename(rule, dropped)
    except ConfigError as error:
        raise ConfigError(f"{config.path or 'config'}: {error.cause}", fix=error.fix) from None
    return matches


def _book_of(rule: Rule, books_by_name: Mapping[str, Book]) -> Book | None:
    found = {book.id: book for name in (rule.name, *rule.was) if (book := books_by_name.get(name))}
    if not found:
        return None
    book, *others = found.values()
    if others:
        raise ConfigError(
            f'rule "{rule.name}": `was` would merge the books of "{book.name}" and "{others[0].name}"',
            fix="remove it",
        )
    if rule.basket and not book.basket and not any(books_by_name.get(name) is book for name in rule.was):
        raise ConfigError(
            f'basket "{rule.basket}" trades {rule.symbol} as "{rule.name}", which is the name of an earlier rule',
            fix=f"to carry on its books, add {rule.was_line(book.name)}; if not, rename the basket",
        )
    if (book.side, book.symbol) != (rule.side, rule.symbol):
        raise ConfigError(
            f'rule "{rule.name}" is a {book.side} of {book.symbol} in the ledger, and its side and `symbol` '
            "cannot change",
            fix="give the new rule a new name",
        )
    if book.in_coins != bool(rule.amount.coin):
        raise ConfigError(
            f'rule "{rule.name}": its books are in {"coins" if book.in_coins else "cash"}, so `amount` must stay '
            "so",
            fix="keep it with enabled = false, and add a rule with a new name",
        )
    return book


def _refuse_silent_rename(rule: Rule, dropped: list[Book]) -> None:
    for book in dropped:
        if (
            book.calendar.standing is not Standing.REMOVED
            and book.sums.granted
            and (book.side, book.symbol) == (rule.side, rule.symbol)
        ):
            raise ConfigError(
                f'rule "{rule.name}" looks like "{book.name}" renamed, which would trade its slot twice',
                fix=f"if it is, add {rule.was_line(book.name)}. "
                f'If not, keep "{book.name}" with enabled = false for one start',
            )
