# SPDX-License-Identifier: GPL-2.0-or-later
"""scripts/bench.sh: the adapter's speed and scale, against its targets."""
