# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs in the guests as two MPI ranks, which check all that they receive.

Its arguments are the sizes of the messages.
"""

import random
import sys

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
PEER = 1 - WORLD.rank


def payload(rank, size):
    return random.Random(2 * size + rank).randbytes(size)


def exchange(sent, received):
    WORLD.Sendrecv(sent, PEER, recvbuf=received, source=PEER)


def all_gather(sent, received):
    both = bytearray(2 * len(sent))
    WORLD.Allgather(sent, both)
    received[:] = both[PEER * len(sent):][:len(sent)]


def main():
    for size in map(int, sys.argv[1:]):
        sent, expected = payload(WORLD.rank, size), payload(PEER, size)
        for transfer in (exchange, all_gather):
            received = bytearray(size)
            transfer(sent, received)
            if received != expected:
                print(f"{transfer.__name__} of {size} bytes: wrong data")
                WORLD.Abort(1)
    print(f"rank {WORLD.rank} on {MPI.Get_processor_name()}: all equal")


if __name__ == "__main__":
    main()
