/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The cable between two nodes of one fabric. It costs no memory while it is
 * empty, and SMPs pass a held end. Switches and nodes without a host never
 * pause or poll a link or mark its frames, so it cannot do those.
 */
#ifndef HCA_FABRIC_PATCH_H
#define HCA_FABRIC_PATCH_H

#include "link/link.h"

/* An end that leads nowhere until it is joined to another. */
HcaLink *hca_patch_new(HcaMachine *machine);
/* Both must be disabled. */
void hca_patch_join(HcaLink *first, HcaLink *second);

#endif
