# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher: boots nodes and switches, and runs commands on the nodes."""
