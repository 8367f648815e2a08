/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A clock that stands still while the guest waits for a CPU of the host. */
#ifndef HCA_FRONTEND_QEMU_GUEST_CLOCK_H
#define HCA_FRONTEND_QEMU_GUEST_CLOCK_H

#include <stdint.h>

/* It follows the vCPU that last read it, and starts zeroed. */
typedef struct HcaGuestClock {
    int64_t time;
    int cpu_index;
    int64_t read_at;
    int64_t cpu_time; /* of that vCPU's thread, at that moment */
} HcaGuestClock;

int64_t hca_guest_clock_read(HcaGuestClock *clock);

#endif
