# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads captures with tshark."""

import subprocess

from harness import TIMEOUT
from hcavm import host


def run_tshark(capture, *arguments):
    host.install(["tshark"])
    done = subprocess.run(["tshark", "-n", "-r", capture, *arguments],
                          capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr
    return done.stdout


def tshark(capture, display_filter, *names, options=()):
    """These fields of each packet that passes the filter."""
    output = run_tshark(
        capture, "-Y", display_filter, "-T", "fields", *options,
        *(f"-e{name}" for name in names or ["frame.number"]))
    return [line.split("\t") for line in output.splitlines()]
