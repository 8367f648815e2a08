# SPDX-License-Identifier: GPL-2.0-or-later
hca_pci_sources = files(
  'control.c',
  'device.c',
  'dma/bus.c',
  'dma/iotlb.c',
  'event_loop.c',
  'function.c',
  'guest_clock.c',
  'identity.c',
  'interrupts.c',
  'kvm/ioeventfd.c',
  'lock.c',
  'machine.c',
  'migration.c',
  'mmio.c',
  'netdev.c',
  'properties.c',
  'siblings.c',
  'threading.c',
  'trace.c',
)
hca_share_sources = files(
  'share/device.c',
  'share/operations.c',
  'share/protection.c',
)
hca_kvm_sources = files('kvm/avx_store.c', 'kvm/vector_store.c')
