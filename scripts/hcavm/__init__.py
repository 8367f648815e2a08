# SPDX-License-Identifier: GPL-2.0-or-later
"""The Python behind scripts/*.sh. Imports point down this list.

dev/    tests, linters, fuzzers and the benchmark, for the project's developers
run/    the launcher: options, machines, and the channels to the guests
build/  QEMU, the tools, the guests and the packages, built into the cache
here    the host, the cache and the command line, which all of those use
"""
