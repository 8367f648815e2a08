/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The requests and completions of tag matching. */
#ifndef HCA_NATIVE_TAG_MATCHING_H
#define HCA_NATIVE_TAG_MATCHING_H

#include "queue/qp.h"

#include <hca/tag_matching.h>

/* `work` has its opcode and flags already. False if it is malformed. */
bool hca_native_decode_tag_operation(const struct hca_wqe_tag *segment,
                                     HcaSendWork *work);
/* Adds the completion's HcaTagReport to its CQE. */
void hca_native_describe_tag(const HcaCompletion *completion,
                             struct hca_cqe *cqe);

#endif
