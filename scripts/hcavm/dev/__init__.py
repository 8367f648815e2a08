# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests, linters, fuzzers and the benchmark. Users do not need these."""
