/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frames that an end has sent and its peer has yet to take. */
#ifndef HCA_LINK_BACKLOG_H
#define HCA_LINK_BACKLOG_H

#include "link/ring.h"

/* Appends them. False if the peer corrupted them. */
bool hca_backlog_copy(HcaRingLink *end, GByteArray *backlog);
/* Whether these bytes are whole records of possible sizes. */
bool hca_backlog_is_sound(const uint8_t *bytes, size_t length);
/* Moves to empty rings, taking along the last `length` bytes that were sent. */
void hca_backlog_move(HcaRingLink *end, HcaCableRing *out, HcaCableRing *in,
                      const uint8_t *backlog, size_t length);
/* The same, to new rings that nobody reads. */
void hca_backlog_park(HcaRingLink *end, const uint8_t *backlog, size_t length);

#endif
