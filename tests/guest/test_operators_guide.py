# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the recipes of docs/guide/operators.md, exactly as they are printed."""

import re

import pytest
from hcavm.host import CHECKOUT
from launcher import run_vm

TEXT = (CHECKOUT / "docs/guide/operators.md").read_text()
BLOCKS = re.findall(r"^```bash\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL)
HELPERS = "".join(block for block in BLOCKS if not block.startswith("# --"))
RECIPES = re.findall(r"^### (.*?)\n.*?^```bash\n# (--.*?)\n(.*?)^```", TEXT,
                     re.MULTILINE | re.DOTALL)
COMMAND = re.search(r"run-vm.sh OPTIONS (.*?) --share", TEXT, re.DOTALL)[1]
SLOW = re.compile(r"--debug-kernel|--nodes 4|--allow-reboot")


def test_every_block_is_run():
    assert len(BLOCKS) == len(RECIPES) + 2


@pytest.mark.parametrize("options, script", [
    pytest.param(options, script, id=re.sub(r"\W+", "-", title.lower()),
                 marks=[pytest.mark.full] * bool(SLOW.search(options)))
    for title, options, script in RECIPES])
def test_recipe(no_cluster, scratch, options, script):
    (scratch / "share").mkdir()
    (scratch / "share/recipe.sh").write_text(HELPERS + script)
    done = run_vm(*options.split(), *COMMAND.replace("\\", "").split(),
                  "--share", scratch / "share", "--timeout", 600, "--",
                  "bash", "-ex", "recipe.sh")
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)
