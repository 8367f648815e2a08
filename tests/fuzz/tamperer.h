/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes one end of a cable a peer that sends wrong frames. */
#ifndef HCA_FUZZ_TAMPERER_H
#define HCA_FUZZ_TAMPERER_H

#include "fuzz.h"
#include "link/link.h"

void tamperer_attach(HcaLink *link);
/* By a STEP_TAMPER, whose data must outlive the link. */
void tamperer_arm(HcaLink *link, const Step *step, const uint8_t *data);

#endif
