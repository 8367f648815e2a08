/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of a cable's end, with the frames that are on their way. */
#ifndef HCA_LINK_RING_SNAPSHOT_H
#define HCA_LINK_RING_SNAPSHOT_H

#include "link/link.h"

void hca_ring_link_save(HcaLink *link, HcaSaver *saver);
bool hca_ring_link_load(HcaLink *link, HcaLoader *loader);

#endif
