# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'command.c',
  'command_queue.c',
  'cq.c',
  'domain.c',
  'doorbell.c',
  'eq.c',
  'host.c',
  'lifecycle.c',
  'pages.c',
  'qp.c',
  'ring.c',
  'rules.c',
  'snapshot.c',
  'srq.c',
  'work_queue.c',
)
