/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raw packet QPs, which send and receive whole Ethernet frames. */
#ifndef HCA_CORE_RAW_H
#define HCA_CORE_RAW_H

#include "core/requester.h"
#include "wire/flow.h"

#define HCA_MAX_RSS_QUEUES 512

/* An indirection table. It names QPs by handle, and does not hold them. */
typedef struct HcaRss {
    unsigned fields; /* HCA_HASH_ bits */
    uint8_t key[HCA_TOEPLITZ_KEY];
    uint32_t count;
    uint32_t qps[];
} HcaRss;

/* It outlives the QP's resets. */
typedef struct HcaRaw {
    bool strip_vlan;
    uint64_t drops;
    HcaRss *rss;
    GSList *flows;
    bool chosen; /* for the frame that is being steered */
} HcaRaw;

/* Here and for a flow rule, the QP must be a raw one. */
HcaResult hca_raw_set_strip_vlan(HcaQp *qp, bool strip);
/* Copies the table. */
HcaResult hca_raw_set_rss(HcaQp *qp, const HcaRss *rss);

/* The rest is for the core itself. */

void hca_raw_fini(HcaQp *qp);
HcaWorkStatus hca_raw_check(HcaQp *qp, const HcaSendWork *work);
/* Sends frame `index` of a request. Returns 1, or 0 if it cannot. */
uint32_t hca_raw_send(HcaQp *qp, HcaRequest *request, const HcaSendWork *work,
                      uint32_t index);
/* Gives it to the QPs that the interface chooses. Returns whether there were
 * any. */
bool hca_raw_steer(HcaFunction *function, const HcaQp *sender,
                   const uint8_t *frame, uint32_t length);
/* Gives the frame to the QP, or to the one that its RSS table chooses. */
void hca_raw_receive(HcaQp *qp, const HcaFlowFields *fields,
                     const uint8_t *frame, uint32_t length);

static inline size_t hca_rss_size(uint32_t count)
{
    return sizeof(HcaRss) + count * sizeof(uint32_t);
}

#endif
