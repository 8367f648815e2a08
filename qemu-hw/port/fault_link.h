/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A link around a port's cable or loopback. All of the port's frames pass it,
 * whatever they hold, so link and packet faults happen here.
 */
#ifndef HCA_PORT_FAULT_LINK_H
#define HCA_PORT_FAULT_LINK_H

#include "function/device.h"

/* It owns `inner`. */
HcaLink *hca_fault_link_new(HcaPort *port, HcaLink *inner, bool on_cable);
/* Pulls, restores or retrains the cables, as the active faults demand. */
void hca_fault_links_refresh(HcaAdapter *adapter);
/* Frees the link that it wraps, and leaves it disabled around another. */
void hca_fault_link_replace(HcaLink *link, HcaLink *inner);

#endif
