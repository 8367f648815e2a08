# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'counters.c',
  'device.c',
  'eth_vport.c',
  'function.c',
  'object.c',
  'snapshot.c',
  'vport.c',
  'work.c',
)
