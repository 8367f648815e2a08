# SPDX-License-Identifier: GPL-2.0-or-later
"""Clusters for tests in pytest: see docs/reference/pytest.md."""
