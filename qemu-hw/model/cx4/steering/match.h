/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A frame in the form that flow table entries compare. */
#ifndef HCA_CX4_MATCH_H
#define HCA_CX4_MATCH_H

#include "model/cx4/steering/object.h"

#define CX4_UPLINK 0xffff
/* Tables that one frame may pass, as entries can fan out. */
#define CX4_MAX_VISITS 128
#define CX4_GIVEN_MATCH_SIZE 0x200

/* From a command's. Returns whether it has no bits beyond those of `allowed`.
 */
bool hca_cx4_decode_match(const uint8_t *given, const uint8_t *allowed,
                          uint8_t match[CX4_MATCH_SIZE]);
/* Both need it zeroed. This one sets the bits that the model can compare. */
void hca_cx4_supported_match_mask(uint8_t mask[CX4_MATCH_SIZE]);
void hca_cx4_fill_match(const HcaSwitchFrame *frame,
                        uint8_t match[CX4_MATCH_SIZE]);
/* Only a customer tag counts. */
HcaTagging hca_cx4_match_tagging(const uint8_t match[CX4_MATCH_SIZE]);
void hca_cx4_retag_match(uint8_t match[CX4_MATCH_SIZE],
                         const HcaTagging *tagging);
/* `passed` gets the number of entries before that one. */
const HcaCx4FlowEntry *hca_cx4_matching_entry(const HcaCx4FlowTable *table,
                                              const uint8_t *match,
                                              unsigned *passed);

#endif
