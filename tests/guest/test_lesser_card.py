# SPDX-License-Identifier: GPL-2.0-or-later
"""Lowered limits and switched-off features, as a program meets them."""

import pytest

FEATURES = [
    "uc", "srq", "srq-resize", "xrc", "atomics", "atomic-write", "flush",
    "windows", "reregistration", "device-memory", "path-migration",
    "multicast", "block-loopback", "cq-resize", "cq-moderation", "timestamps",
    "on-demand-paging", "tag-matching"]
COUNTS = {"qps": 40, "cqs": 50, "mrs": 60}
# IPoIB and the management QPs take their share.
KERNEL_SHARE = 10

lesser = pytest.mark.cluster(nodes=1, hca={
    **{feature: "off" for feature in FEATURES},
    **{f"max-{kind}": str(count) for kind, count in COUNTS.items()},
    "max-sges": "3", "max-inline": "20", "mtu": "1024"})


def probe(node):
    """For each name: what works, then what is advertised, if anything is."""
    lines = map(str.split, node.run("hca-verbs --probe").splitlines())
    return {name: [int(value) for value in values] for name, *values in lines}


@pytest.mark.cluster(nodes=1, cpus=2)
def test_every_feature_is_on_by_default(cluster):
    found = probe(cluster[0])
    assert [name for name in FEATURES if set(found[name]) != {1}] == []


@lesser
def test_features_are_refused(cluster):
    found = probe(cluster[0])
    assert [name for name in FEATURES if set(found[name]) != {0}] == []


@lesser
def test_limits_are_enforced(cluster):
    found = probe(cluster[0])
    assert found["send-sges"] == found["receive-sges"] == [3, 3]
    assert found["inline"] == [20]
    assert found["mtu"] == [1024, 1024]
    for kind, limit in COUNTS.items():
        created, advertised = found[kind]
        assert limit - KERNEL_SHARE <= created <= advertised == limit, kind


@lesser
@pytest.mark.parametrize("options", [
    "--ops send,send-imm,write,write-imm,read,fence", "--transport ud --wr"])
def test_the_rest_still_works(cluster, options):
    assert cluster[0].run(f"hca-check --rounds 4 {options}").startswith("ok")


@pytest.mark.cluster(hca={"mtu": "512"})
def test_ipoib_follows_a_small_mtu(cluster):
    assert cluster[1].run("cat /sys/class/net/ib0/mtu") == "508\n"
    cluster[1].run("ping -c 1 -w 120 -s 3000 node1")
