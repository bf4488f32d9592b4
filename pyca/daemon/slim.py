"""Keeping the trading process small."""

import sys
import warnings

_GUESSER = "charset_normalizer"


def import_requests_alone() -> None:
    """It would load 3.6 MiB for guessing a reply's encoding, and pyca reads replies as bytes."""
    if _GUESSER not in sys.modules:
        sys.modules[_GUESSER] = None  # type: ignore[assignment]  # which makes its import fail
        with warnings.catch_warnings(action="ignore"):  # requests works without it, and says so
            import requests  # noqa: F401
        del sys.modules[_GUESSER]
