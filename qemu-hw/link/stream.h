/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a TCP cable carries after the greetings. */
#ifndef HCA_LINK_STREAM_H
#define HCA_LINK_STREAM_H

#include "link/link.h"

/*
 * The sender's fields of both rings. A record of `length` bytes may follow.
 * The fields apply before the record does.
 */
typedef struct HcaStreamMessage {
    uint32_t length;
    uint32_t epoch;
    uint32_t abilities;
    uint32_t paused;
    uint64_t tail;
    HcaPausedPeers absence;
} HcaStreamMessage;

#endif
