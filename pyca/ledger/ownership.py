"""A ledger serves one config. With two, each would see the other's rules as removed, and skip their slots."""

import os

from pyca.config.settings import Config
from pyca.errors import ConfigError
from pyca.ledger.reader import LedgerReader
from pyca.ledger.working import WorkingLedger
from pyca.rules.book import Book, Standing
from pyca.rules.edits import match_books

_CONFIG_PATH = "config_path"


def claim(ledger: WorkingLedger, config: Config) -> None:
    if config.path and ledger.fact(_CONFIG_PATH) != _stored(config):
        ledger.set_fact(_CONFIG_PATH, _stored(config))


def books_of(config: Config, ledger: WorkingLedger | LedgerReader) -> dict[str, Book | None]:
    """Each rule's book, or None for a new rule. It refuses another config, and an unsafe edit of this one."""
    books = ledger.books_by_name() if isinstance(ledger, WorkingLedger) else ledger.read_books_by_name()
    owner = ledger.fact(_CONFIG_PATH)
    listed = {book.name for book in books.values() if book.calendar.standing is not Standing.REMOVED}
    if (
        config.path
        and owner
        and os.path.exists(owner)
        and os.path.realpath(owner) != os.path.realpath(config.path)
        and listed != {rule.name for rule in config.rules}
    ):
        raise ConfigError(
            f"{config.path} cannot use this state folder, which belongs to {owner}",
            fix=f"put all the rules in one file, or give {config.path.name} a `state_dir` of its own. "
            f"If it replaces {owner}, delete or rename that file",
        )
    all_books = ledger.books if isinstance(ledger, WorkingLedger) else ledger.read_books()
    labels = {book.label for book in all_books.values() if book.is_request}
    for rule in config.rules:
        if taken := labels.intersection((rule.name, *rule.was)):
            raise ConfigError(
                f'{config.path or "config"}: "{min(taken)}" is the name of trades made with `pyca {rule.side}`',
                fix="give the rule another name",
            )
    return match_books(config, books)


def _stored(config: Config) -> str:
    # SQLite takes only valid text, and a file's name need not be.
    return os.fsencode(os.path.abspath(config.path or "")).decode(errors="replace")
