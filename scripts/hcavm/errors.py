# SPDX-License-Identifier: GPL-2.0-or-later
"""The failure that every command reports in the same way."""

EXIT_FINDINGS = 123
EXIT_SETUP = 125


class SetupError(Exception):
    """A failure whose message names the cause, for the user to read."""
