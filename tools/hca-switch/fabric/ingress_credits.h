/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What came in at a switch's port and waits at others. Too much stops it. */
#ifndef HCA_FABRIC_INGRESS_CREDITS_H
#define HCA_FABRIC_INGRESS_CREDITS_H

#include "link/link.h"

#define HCA_INTAKE_BYTES (512 << 10)

typedef struct HcaIntake {
    size_t waiting;
    bool held;
} HcaIntake;

static inline void hca_intake_set(HcaIntake *intake, HcaLink *link,
                                  size_t waiting)
{
    bool held =
        waiting > (intake->held ? HCA_INTAKE_BYTES / 2 : HCA_INTAKE_BYTES);

    intake->waiting = waiting;
    if (held != intake->held) {
        intake->held = held;
        hca_link_set_held(link, held);
    }
}

#endif
