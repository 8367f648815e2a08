# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'diagnosis.c',
  'doorbell.c',
  'page_fault.c',
  'qp.c',
  'qp_counters.c',
  'qp_errors.c',
  'qp_faults.c',
  'qp_modify.c',
  'qp_snapshot.c',
  'recv_queue.c',
  'recv_queue_snapshot.c',
  'send_queue.c',
  'send_queue_snapshot.c',
  'send_work.c',
  'srq.c',
)
