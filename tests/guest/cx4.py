# SPDX-License-Identifier: GPL-2.0-or-later
"""The clusters in which node 1 has a stock mlx5 driver."""

import pytest
from protocols import guests

INFINIBAND = guests(models=("cx4",), vfs="2")
ROCE_WITH_NATIVE = guests(link="roce", models=("cx4", "native"))
ROCE = guests(link="roce", models=("cx4",))
_INFINIBAND_WITH_NATIVE = guests(models=("cx4", "native"))
_SOFT_ROCE = guests(models=("cx4", "rxe"))


def _on(*kinds):
    return pytest.mark.parametrize("kind", [
        pytest.param(name, marks=marks) for name, *marks in kinds])


_LINKS = (("infiniband", INFINIBAND), ("roce-with-native", ROCE_WITH_NATIVE))
_OTHERS = (("roce", ROCE, pytest.mark.full),
           ("infiniband-with-native", _INFINIBAND_WITH_NATIVE,
            pytest.mark.full),
           ("soft-roce", _SOFT_ROCE, pytest.mark.full))

on_each_link = _on(*_LINKS)
with_each_peer = _on(*_LINKS, *_OTHERS)
