"""What a check found."""

from dataclasses import dataclass
from typing import Literal, Self

from pyca.errors import PycaError

Status = Literal["ok", "warn", "fail", "skip"]


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    status: Status
    detail: str
    fix: str | None = None

    @classmethod
    def of_error(cls, name: str, error: PycaError, fix: str) -> Self:
        """For errors whose own message goes on from the cause to the fix. `fix` serves when it does not."""
        cause, _, advice = str(error).partition("; ")
        return cls(name, "fail", cause, advice or fix)
