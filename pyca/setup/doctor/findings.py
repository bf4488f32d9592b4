"""What a check found."""

from dataclasses import dataclass
from typing import Literal, Self

from pyca.errors import PycaError

Status = Literal["ok", "warn", "fail", "skip"]
SEND_A_RECORD = "add `--record FILE`, and send that file with a bug report"
REPORT_IT = f"try again; if it stays so, {SEND_A_RECORD}"


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    status: Status
    detail: str
    fix: str | None = None

    @classmethod
    def of_error(cls, name: str, error: PycaError | OSError, fix: str) -> Self:
        """`fix` serves when the error has none of its own."""
        if isinstance(error, OSError):
            return cls(name, "fail", str(error), fix)
        return cls(name, "fail", error.cause, error.fix or fix)
