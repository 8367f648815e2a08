# SPDX-License-Identifier: GPL-2.0-or-later
# Not among hca_sources, as QEMU has no use for it.
hca_fabric_sources = files(
  'bridge.c',
  'drawing.c',
  'fabric.c',
  'outlet.c',
  'patch.c',
  'relay.c',
  'topology.c',
  'topology_read.c',
  'topology_syntax.c',
  'topology_write.c',
)
