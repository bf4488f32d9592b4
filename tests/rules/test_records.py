import dataclasses

import pytest

from pyca.rules.book import Control
from pyca.rules.records import replace


def test_a_copy_is_the_standard_librarys_and_as_frozen():
    control = Control(paused=True, last_command="a")
    copy = replace(control, halted=True, last_command="b")
    assert copy == dataclasses.replace(control, halted=True, last_command="b")
    assert control == Control(paused=True, last_command="a")
    with pytest.raises(dataclasses.FrozenInstanceError):
        copy.halted = False


def test_a_record_that_checks_itself_is_refused():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Checked:
        name: str
        amount: int

        def __post_init__(self):
            assert self.amount > 0

    with pytest.raises(TypeError, match="not just some slots"):
        replace(Checked("a", 1), amount=0)
