"""Runs inside the virtual machine, which has no network: a shell command for each line on the second serial port."""

import json
import os
import pty
import subprocess
import tty
from contextlib import suppress


def run(command, typed):
    words = ["runuser", "--login", "saver", "--command", command]
    if typed is None:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return done.returncode, done.stdout
    words[3] = "--session-command"  # which keeps the terminal
    child, terminal = pty.fork()
    if not child:
        os.execvp(words[0], words)
    output = b""
    with suppress(OSError):  # the terminal has closed
        while chunk := os.read(terminal, 4096):
            output += chunk
            if typed and b":" in chunk:
                subprocess.run(["sleep", "3"])  # a person is slower than the rest of a pipeline
                os.write(terminal, f"{typed}\r".encode())
                typed = None
    os.close(terminal)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), output


with open("/dev/ttyS1", "rb") as requests, open("/dev/ttyS1", "w", buffering=1) as replies:
    tty.setraw(requests)
    print(json.dumps([0, "ready"]), file=replies)
    for line in requests:
        code, output = run(*json.loads(line))
        print(json.dumps([code, output.decode(errors="replace")]), file=replies)
