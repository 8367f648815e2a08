/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The requests and completions of tag matching. srq.c has its commands. */
#ifndef HCA_CX4_TAG_MATCHING_H
#define HCA_CX4_TAG_MATCHING_H

#include "queue/qp.h"

/* Of a request that changes the list of its QP's SRQ. False if malformed. */
bool hca_cx4_decode_tag_operation(const HcaQp *qp, const uint8_t *segments,
                                  size_t room, HcaSendWork *work);
/* Adds the completion's HcaTagReport to its CQE. */
void hca_cx4_describe_tag(const HcaCompletion *completion, uint8_t *entry);

#endif
