"""A quicker `dataclasses.replace`, for the books' records: a replay spent a fifth of its time in that one.

A frozen class sets each field through a call. So the copy is made in an unfrozen class with the same slots,
and then takes the record's class.
"""

from dataclasses import fields, make_dataclass
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any

__all__ = ["replace"]


@cache
def _unfrozen(kind: Any) -> tuple[Any, Any]:
    names = [field.name for field in fields(kind)]
    if "__slots__" not in vars(kind) or hasattr(kind, "__post_init__") or len(names) < 2:
        raise TypeError(f"{kind.__name__} is not just some slots; use dataclasses.replace")
    return make_dataclass(kind.__name__, names, slots=True), attrgetter(*names)


if TYPE_CHECKING:
    from dataclasses import replace  # whose arguments mypy checks against the fields
else:

    def replace(record, /, **changes):
        unfrozen, values = _unfrozen(type(record))
        copy = unfrozen(*values(record))
        for name, value in changes.items():
            setattr(copy, name, value)
        copy.__class__ = type(record)
        return copy
