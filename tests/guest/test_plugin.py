# SPDX-License-Identifier: GPL-2.0-or-later
"""The pytest plugin, in a project that is set up as its manual page says."""

import re
import subprocess
import sys

from hcavm.host import CHECKOUT
from launcher import TIMEOUT, processes_naming

INI, CONFTEST, EXAMPLE = re.findall(
    r"(?ms)^```\w+\n(.*?)^```",
    (CHECKOUT / "docs/reference/pytest.md").read_text())
MORE = """
@pytest.mark.parametrize("turn", [1, 2])
def test_fresh(cluster, turn):
    cluster[0].run("mkdir /mine")

def test_fails(cluster):
    cluster[1].run("echo my last words; false")

@pytest.mark.cluster("--nodes 0")
def test_refused(cluster):
    pass
"""


def test_users_project(no_cluster, scratch, tmp_path):
    (tmp_path / "hca").symlink_to(CHECKOUT)
    for name, text in (("pytest.ini", INI), ("conftest.py", CONFTEST),
                       ("test_it.py", EXAMPLE + MORE)):
        (tmp_path / name).write_text(text)
    output = subprocess.run(
        [sys.executable, "-BEsm", "pytest", "--strict-markers", "test_it.py"],
        cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT).stdout
    assert "1 failed, 4 passed, 1 error" in output, output
    assert "--nodes: '0' is not a number" in output
    logs, = scratch.iterdir()
    assert f"my last words\n\nthe logs are in {logs}" in output
    assert not processes_naming(scratch)
