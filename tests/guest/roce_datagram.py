# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs in a guest: sends one datagram with the given address to no QP.

It takes: GID index, target GID, traffic class, hop limit, flow label and SL.
"""

import sys

from pyverbs import enums
from pyverbs.addr import AH, GID, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, SendWR

NO_QP = 0xabcdef

index, gid, *numbers = sys.argv[1:]
traffic_class, hop_limit, flow_label, sl = map(int, numbers)
context = Context(name="hca_0")
pd, cq = PD(context), CQ(context, 1)
qp = QP(pd, QPInitAttr(qp_type=enums.IBV_QPT_UD, scq=cq, rcq=cq, cap=QPCap()),
        QPAttr())
route = GlobalRoute(dgid=GID(gid), sgid_index=int(index), hop_limit=hop_limit,
                    flow_label=flow_label, traffic_class=traffic_class)
address = AH(pd, attr=AHAttr(gr=route, is_global=1, sl=sl))
request = SendWR(num_sge=1, sg=[SGE(0, 0, 0)])
request.set_wr_ud(address, NO_QP, 1)
qp.post_send(request)
while not (completions := cq.poll()[1]):
    pass
sys.exit(completions[0].status)
