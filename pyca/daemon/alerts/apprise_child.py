"""Sends one message through apprise, as a script of its own: apprise would double the daemon's memory.

The request comes on stdin. Stdout gets nothing on success, and otherwise one of the causes below.
"""

import io
import json
import logging
import re
import signal
import sys

BAD_URL = 3  # an exit status

# apprise's own words quote the URL, so they are only ever searched.
_CAUSES = {
    "timed out": "it did not answer in time",
    "Connection refused": "the connection was refused",
    "Failed to resolve|Name or service not known|name resolution": "its host name was not found",
    "CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted",
    "Connection error|Socket Exception": "the connection failed",
}


def _send(url: str, message: dict[str, str] | None) -> str:
    import apprise

    said = io.StringIO()
    logging.basicConfig(stream=said, level=logging.DEBUG)
    target = apprise.Apprise()
    if not target.add(url):
        sys.exit(BAD_URL)
    if "overflow=" not in url:
        # A service that refused a long message would refuse it for ever, and all that wait behind it.
        for service in target:
            service.overflow_mode = apprise.OverflowMode.SPLIT
    if message is None or target.notify(
        title=message["title"],
        body=message["body"],
        notify_type=apprise.NotifyType(message["tone"]),
        body_format=apprise.NotifyFormat.TEXT,
    ):
        return ""
    if status := re.search(r"error=([1-5]\d\d)\b", said.getvalue()):
        return f"it answered HTTP {status[1]}"
    causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, said.getvalue()))
    return next(causes, "it did not accept the message")


if __name__ == "__main__":
    request = json.load(sys.stdin)
    signal.alarm(request["time_limit"])  # holds even if the parent is killed
    answer, sys.stdout = sys.stdout, sys.stderr
    answer.write(_send(request["url"], request["message"]))
    answer.flush()
