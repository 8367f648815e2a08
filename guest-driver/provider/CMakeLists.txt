# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
rdma_provider(hca
  ah.c
  context.c
  cq.c
  dm.c
  domain.c
  index.c
  key.c
  memory.c
  poll.c
  post.c
  qp.c
  raw.c
  srq.c
  strict.c
  wr.c
)
