# SPDX-License-Identifier: GPL-2.0-or-later
hca_pci_sources = files(
  'bus.c',
  'capture.c',
  'control.c',
  'device.c',
  'function.c',
  'machine.c',
  'migration.c',
  'netdev.c',
  'properties.c',
  'trace.c',
  'vf.c',
)
hca_share_sources = files('share_guard.c')
