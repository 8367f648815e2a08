# SPDX-License-Identifier: GPL-2.0-or-later
"""Virtual functions of nodes that meet at a switch."""

import pytest
from functions import check, copy_over_ipoib, isolated, rping


@pytest.mark.cluster(vfs=2, switch=True)
def test_vfs_talk_through_a_switch(cluster):
    pairs = list(zip(*(isolated(node, 0, 1) for node in cluster)))
    copy_over_ipoib(*pairs)
    rping(*pairs)
    check(*pairs, options="--ops all")
