# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'egress.c',
  'eswitch.c',
  'fault_lane.c',
  'fault_link.c',
  'fdb.c',
  'ingress.c',
  'mac.c',
  'paused_peers.c',
)
