# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'egress.c',
  'eswitch.c',
  'fault_lane.c',
  'fault_link.c',
  'ingress.c',
  'paused_peers.c',
)
