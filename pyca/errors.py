"""Failures that a user can act on. The command line prints them without a traceback."""


class PycaError(Exception):
    """Its message names the cause and, where there is one, the fix."""

    exit_code = 1


class UsageError(PycaError):
    exit_code = 2


class ConfigError(PycaError):
    exit_code = 78  # EX_CONFIG: the systemd unit does not restart on it
