# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds QEMU and the guest, launches virtual machines, and runs tests."""
