/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A frame in one line, for traces. */
#ifndef HCA_CONTROL_SUMMARY_H
#define HCA_CONTROL_SUMMARY_H

#include "wire/packet.h"

/* The caller frees it. */
char *hca_frame_summary(const HcaFrame *frame, bool ethernet);

#endif
