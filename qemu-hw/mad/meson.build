# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'administration.c',
  'mad.c',
  'mkey.c',
  'neighbour.c',
  'node.c',
  'performance.c',
  'port.c',
  'port_info.c',
  'snapshot.c',
  'subnet.c',
  'switch.c',
  'traffic.c',
  'transaction.c',
  'trap.c',
)
