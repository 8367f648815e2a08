/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A switch's part in telling requesters whose VMs are stopped. */
#ifndef HCA_LINK_ABSENCE_H
#define HCA_LINK_ABSENCE_H

#include "link/link.h"

/* Tells each cable of one process what all of its other cables say. */
typedef struct HcaAbsenceRelay HcaAbsenceRelay;

HcaAbsenceRelay *hca_absence_relay_new(void);
void hca_absence_relay_add(HcaAbsenceRelay *relay, HcaLink *cable);
/* Once the machine has stopped, or the cables are gone. */
void hca_absence_relay_free(HcaAbsenceRelay *relay);

#endif
