/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A cable whose far end is an ordinary Ethernet: it cuts bursts into whole
 * frames, and passes back-pressure on in both directions.
 */
#ifndef HCA_LINK_CONVERTER_H
#define HCA_LINK_CONVERTER_H

#include "link/link.h"

typedef struct HcaConverter HcaConverter;

typedef struct HcaConverterOps {
    /*
     * Always takes the frame. False says that it had to be queued, and that
     * hca_converter_sent() will follow for it. At most one burst is queued.
     */
    bool (*send)(void *opaque, const uint8_t *frame, size_t length);
    /* After a refusal by hca_converter_take(). */
    void (*has_room)(void *opaque);
} HcaConverterOps;

/*
 * It runs on `own`, and its link on `machine`. It starts without carrier, and
 * is freed with its link.
 */
HcaConverter *hca_converter_new(HcaMachine *machine, HcaMachine *own,
                                const HcaConverterOps *ops, void *opaque);
/* The end that a port plugs into. */
HcaLink *hca_converter_link(HcaConverter *converter);

void hca_converter_set_carrier(HcaConverter *converter, bool present);
/* A frame from the Ethernet. False if it must wait. */
bool hca_converter_take(HcaConverter *converter, const uint8_t *frame,
                        size_t length);
void hca_converter_sent(HcaConverter *converter);

/* A cable to an Ethernet that has carrier, and no other station. */
HcaLink *hca_empty_ethernet_new(HcaMachine *machine);

#endif
