# SPDX-License-Identifier: GPL-2.0-or-later
"""What QEMU takes of the host's memory."""

import re

TCG_ENTRY_BYTES = 64


def heap_kib(node):
    """Without its tables of translated code, which grow."""
    heap = node.vm.heap_bytes() // 1024
    jit = node.qmp("x-query-jit")["human-readable-text"]
    blocks = int(re.search(r"TB count +(\d+)", jit)[1])
    buckets = int(re.search(r"TB hash buckets +\d+/(\d+)", jit)[1])
    return heap - (blocks + buckets) * TCG_ENTRY_BYTES // 1024
