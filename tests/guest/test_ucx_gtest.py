# SPDX-License-Identifier: GPL-2.0-or-later
"""UCX's own tests of RC, UD and DC, unmodified, judge hca-cx4."""

import re

import pytest
from hcavm.dev import ucx_gtest
from programs import install

pytestmark = pytest.mark.full

# These repeat others with different settings, and take half of the time.
SLOW = ("*_rma_test_inlresp.*", "*_test_alloc_methods.*")
TIMEOUT = 3600
PASSED = re.compile(r"^\[ RUN .*\n(?:(?!\[ +(?:RUN|SKIP) ).*\n)*?\[ +OK \]",
                    re.MULTILINE)


def on(link, prefix, least):
    # The tests of registration by several threads fail on one CPU.
    return pytest.param(
        prefix, least, id=f"{link}-{prefix}", marks=pytest.mark.cluster(
            nodes=1, models=("cx4",), link=link, cpus=2, memory=4096,
            packages=("ucx-utils",)))


# Two fewer than usual may pass: some skip themselves on a slow machine.
@pytest.mark.parametrize("prefix, least", [
    on("infiniband", "ib", 16),
    on("infiniband", "rc_mlx5", 203),
    on("infiniband", "dc_mlx5", 222),
    on("infiniband", "ud_mlx5", 121),
    on("roce", "rc_mlx5", 201),
    on("roce", "ud_mlx5", 119),
])
def test_ucx_gtest(cluster, prefix, least):
    install(cluster, ucx_gtest.binary())
    output = cluster[0].run(
        f"ucx-gtest --gtest_filter='{prefix}/*-{':'.join(SLOW)}'", TIMEOUT)
    # UCX counts a skipped test as passed.
    passed = len(PASSED.findall(output))
    print(f"{passed} passed, {output.count('[     SKIP ]')} skipped")
    assert passed >= least
