"""Runs a command with a pseudo-terminal as its controlling terminal, and its three streams as they are.

    terminal.py SOCKET COMMAND...

Whoever listens on the Unix socket reads the screen and types on the keyboard.
"""

import os
import pty
import select
import socket
import sys


def main(address: str, command: list[str]) -> None:
    streams = [os.dup(stream) for stream in range(3)]
    child, terminal = pty.fork()
    if child == 0:
        # A terminal that nobody holds open hangs up.
        os.set_inheritable(os.dup(0), True)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.execv(command[0], command)
    with socket.socket(socket.AF_UNIX) as person:
        person.connect(address)
        other_end = {terminal: person.fileno(), person.fileno(): terminal}
        while True:
            for ready in select.select(list(other_end), [], [])[0]:
                data = os.read(ready, 4096)
                if not data:
                    return
                os.write(other_end[ready], data)


main(sys.argv[1], sys.argv[2:])
