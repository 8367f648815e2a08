/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that differs between the releases of QEMU that we are tested on. */
#ifndef HCA_FRONTEND_QEMU_COMPAT_H
#define HCA_FRONTEND_QEMU_COMPAT_H

#if QEMU_VERSION_MAJOR >= 11

#include "hw/core/boards.h"
#include "hw/core/qdev-properties-system.h"
#include "hw/core/qdev-properties.h"
#include "system/accel-irq.h"
#include "system/address-spaces.h"
#include "system/memory_cached.h"

typedef const void HcaClassData;
typedef AccelRouteChange HcaRouteChange;
#define hca_begin_route_changes accel_irqchip_begin_route_changes
#define hca_pcie_fill_link(pci, width, speed) \
    pcie_cap_fill_link_ep_usp(pci, width, speed, false)
/* Otherwise QEMU pads short frames, and the port could not count runts. */
#define HCA_REFUSES_PADDING true

#else

#include "exec/address-spaces.h"
#include "hw/boards.h"
#include "hw/qdev-properties-system.h"
#include "hw/qdev-properties.h"
#include "system/kvm.h"

typedef void HcaClassData;
typedef KVMRouteChange HcaRouteChange;
#define hca_begin_route_changes() kvm_irqchip_begin_route_changes(kvm_state)
#define hca_pcie_fill_link pcie_cap_fill_link_ep_usp
#define HCA_REFUSES_PADDING false

#endif

#endif
