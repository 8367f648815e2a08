# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the recipes of docs/guide/cookbook.md, exactly as they are printed."""

import re
import subprocess

import pytest
from hcavm.host import CHECKOUT
from launcher import TIMEOUT

TEXT = (CHECKOUT / "docs/guide/cookbook.md").read_text()
BLOCK = r"^```(bash|sh)\n(.*?)^```"
PREAMBLE = re.search(BLOCK, TEXT, re.MULTILINE | re.DOTALL)[2]
RECIPES = re.findall(rf"^### (.*?)\n.*?{BLOCK}", TEXT,
                     re.MULTILINE | re.DOTALL)


def recipes(shell):
    return [pytest.param(script, id=re.sub(r"\W+", "-", title.lower()))
            for title, language, script in RECIPES if language == shell]


def test_every_block_is_run():
    assert len(re.findall(r"^```\w", TEXT, re.MULTILINE)) == len(RECIPES) + 1


@pytest.mark.parametrize("script", recipes("bash"))
def test_in_a_guest(cluster, script):
    cluster[0].write("/tmp/recipe.sh", PREAMBLE + script)
    cluster[0].run("bash -ex /tmp/recipe.sh")
    cluster[0].wait_until("ping -c 1 -W 1 node2")


@pytest.mark.parametrize("script", recipes("sh"))
def test_on_the_host(no_cluster, scratch, script):
    (scratch / "scripts").symlink_to(CHECKOUT / "scripts")
    # timeout ends the whole process group, with the launcher in it.
    done = subprocess.run(["timeout", str(TIMEOUT), "sh", "-ec", script],
                          cwd=scratch, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
