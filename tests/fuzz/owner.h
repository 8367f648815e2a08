/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The honest owner of a cable's end, which does what a script says. */
#ifndef HCA_FUZZ_OWNER_H
#define HCA_FUZZ_OWNER_H

#include "fuzz.h"
#include "link/link.h"

/* It parses what it receives. */
extern const HcaLinkOwner fuzz_owner;

/* A step that has no other meaning for it sends a frame. */
void owner_act(HcaMachine *m, HcaLink *link, const Step *step,
               const uint8_t *data);

#endif
