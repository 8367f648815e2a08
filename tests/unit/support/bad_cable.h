/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A cable that cuts bursts apart, and loses, repeats and reorders packets. */
#ifndef HCA_TEST_BAD_CABLE_H
#define HCA_TEST_BAD_CABLE_H

#include "link/link.h"

typedef struct BadCable BadCable;

/* In percent of the pieces that cross it. A test may change them at any time.
 */
typedef struct Faults {
    int loss;
    int duplication;
    int reordering;
    bool stalled; /* frames stay on the cable */
} Faults;

/* It goes when both of its ends have been freed. */
BadCable *bad_cable_new(HcaMachine *m, guint32 seed, HcaLink *ends[2]);
Faults *bad_cable_faults(BadCable *cable);
/* The payload bytes that end 0 or 1 has sent. */
uint64_t bad_cable_sent(const BadCable *cable, unsigned end);
/* Sends a packet from end 0 or 1, as if its owner had. */
void bad_cable_inject(BadCable *cable, unsigned end, const HcaPacket *packet);

#endif
