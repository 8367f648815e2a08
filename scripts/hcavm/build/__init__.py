# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds QEMU, the tools, the guests and the packages, into the cache."""
