/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Flow control of a switch's port: it stops receiving while too many of its
 * packets wait at other ports.
 */
#ifndef HCA_FABRIC_INGRESS_CREDITS_H
#define HCA_FABRIC_INGRESS_CREDITS_H

#include "link/link.h"

/* Eight bursts of 64 KiB. The port receives again at half of it. */
#define HCA_INGRESS_BYTES (512 << 10)

typedef struct HcaIngressCredits {
    size_t waiting;
    bool held;
} HcaIngressCredits;

static inline void hca_ingress_set_backlog(HcaIngressCredits *ingress,
                                           HcaLink *link, size_t waiting)
{
    bool held =
        waiting > (ingress->held ? HCA_INGRESS_BYTES / 2 : HCA_INGRESS_BYTES);

    ingress->waiting = waiting;
    if (held != ingress->held) {
        ingress->held = held;
        hca_link_set_held(link, held);
    }
}

#endif
