# SPDX-License-Identifier: GPL-2.0-or-later
hca_qtest_sources = files(
  'driver/card.c',
  'driver/command.c',
  'driver/harness.c',
  'driver/port.c',
  'driver/qp.c',
  'driver/queues.c',
  'driver/region.c',
  'driver/vm.c',
  'driver/work.c',
  'bring-up-test.c',
  'command-test.c',
  'pci-test.c',
)
