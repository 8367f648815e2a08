# SPDX-License-Identifier: GPL-2.0-or-later
hca_pci_sources = files(
  'bus.c',
  'capture.c',
  'control.c',
  'cx4.c',
  'device.c',
  'function.c',
  'machine.c',
  'migration.c',
  'native.c',
  'netdev.c',
  'port_type.c',
  'properties.c',
  'trace.c',
  'vf.c',
)
hca_share_sources = files('share_guard.c')
