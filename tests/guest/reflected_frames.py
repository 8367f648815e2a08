# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs in a guest: sends frames to a MAC, which must send each one back.

Its arguments are that MAC and the number of bursts.
"""

import random
import socket
import sys

ETHER_TYPE = 0x88b5  # for local experiments
BURST = 40
PAYLOADS = range(46, 1501)
TIMEOUT = 120


def main():
    theirs = bytes.fromhex(sys.argv[1].replace(":", ""))
    wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    wire.bind(("eth0", ETHER_TYPE))
    wire.settimeout(TIMEOUT)
    ours = wire.getsockname()[4]
    chance = random.Random(1)
    count = 0
    for _ in range(int(sys.argv[2])):
        bodies = [ETHER_TYPE.to_bytes(2)
                  + chance.randbytes(chance.choice(PAYLOADS))
                  for _ in range(chance.randint(1, BURST))]
        for body in bodies:
            wire.send(theirs + ours + body)
        for body in bodies:
            if wire.recv(2 * PAYLOADS.stop) != ours + theirs + body:
                sys.exit(f"frame {count} came back changed, or out of order")
            count += 1
    print(f"{count} frames came back")


if __name__ == "__main__":
    main()
