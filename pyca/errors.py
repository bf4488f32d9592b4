"""Failures that a user can act on. The command line prints them without a traceback."""


class PycaError(Exception):
    """Its message names the cause and, where there is one, the fix."""

    exit_code = 1

    def __init__(self, cause: str = "", *, fix: str | None = None) -> None:
        """A `fix` that is given apart can be shown apart, as `doctor` does."""
        super().__init__(f"{cause}; {fix}" if fix else cause)
        self.cause = cause
        self.fix = fix


class UsageError(PycaError):
    exit_code = 2


class ConfigError(PycaError):
    exit_code = 78  # EX_CONFIG: the systemd unit does not restart on it
