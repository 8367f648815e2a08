# SPDX-License-Identifier: GPL-2.0-or-later
"""Virtual functions behind an Intel IOMMU."""

import re

import pytest
from functions import (DRIVER, Background, Function, active, check,
                       copy_over_ipoib, isolated, leave_namespaces, rping)

pytestmark = pytest.mark.cluster(nodes=1, vfs=3, iommu=True)


@pytest.fixture
def node(cluster):
    yield cluster[0]
    cluster.end_jobs()
    leave_namespaces(cluster[0])


def test_each_function_is_translated_by_itself(node):
    paths = [Function(node, index).path for index in (None, 0, 1, 2)]
    groups = {node.run(f"realpath {path}/iommu_group") for path in paths}
    assert len(groups) == len(paths)
    for path in paths:
        assert node.run(f"cat {path}/iommu_group/type").startswith("DMA")


def test_traffic_passes(node):
    first, second, third = isolated(node, 0, 1, 2)
    pairs = (first, second), (third, Function(node))
    copy_over_ipoib(*pairs)
    rping(*pairs)
    check(*pairs, options="--ops all")


@pytest.mark.breaks("dma-reach")
def test_unmapped_dma_fails_for_one_function(node):
    vf = Function(node, 0)
    others = Background(*isolated(node, 1), Function(node))
    node.run(f"modprobe -a vfio-pci vfio_iommu_type1 && "
             f"echo vfio-pci >{vf.path}/driver_override && "
             f"echo {vf.pci} >{DRIVER}/unbind && "
             f"echo {vf.pci} >/sys/bus/pci/drivers_probe")
    assert node.run(f"hca-vfio {vf.pci}").splitlines() == [
        "ok: mapped memory is copied",
        "ok: an unmapped source fails",
        "ok: an unmapped target fails",
        "ok: other queues still work",
        "ok: an unmapped command queue fails the function",
        "ok: a reset revives it"]
    blamed = re.findall(r"Request device \[(\S+)\] fault", node.run("dmesg"))
    assert set(blamed) == {vf.pci.removeprefix("0000:")}
    others.assert_intact()

    node.run(f"echo >{vf.path}/driver_override && "
             f"echo {vf.pci} >{vf.path}/driver/unbind && "
             f"echo {vf.pci} >{DRIVER}/bind")
    node.run("hca-check --events --rounds 1 --max-size 100000 "
             f"--device {active(node, 0).device}")
