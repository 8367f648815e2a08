/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What lwIP wants to know of its platform. */
#ifndef HCA_TCP_ARCH_CC_H
#define HCA_TCP_ARCH_CC_H

#include <endian.h>

/* A peer must not be able to stop the VM: only the connection ends. */
#define LWIP_PLATFORM_ASSERT(complaint) hca_lwip_complain(complaint)
#define LWIP_PLATFORM_DIAG(arguments)

#endif
