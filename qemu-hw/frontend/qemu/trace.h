/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns what the library and the buses do into QEMU's trace events. */
#ifndef HCA_FRONTEND_QEMU_TRACE_H
#define HCA_FRONTEND_QEMU_TRACE_H

#include "base/trace.h"
#include "hw/pci/pci_device.h"

extern const HcaTracer hca_qemu_tracer;

void hca_trace_interrupt(PCIDevice *function, unsigned vector);

#endif
