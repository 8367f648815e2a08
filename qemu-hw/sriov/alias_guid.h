/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps the subnet administrator up to date for a port's VFs: it registers the
 * GUID of each running one, and when one stops, it leaves that one's multicast
 * groups and deletes its GUID.
 */
#ifndef HCA_SRIOV_ALIAS_GUID_H
#define HCA_SRIOV_ALIAS_GUID_H

#include "function/vport.h"
#include "mad/administration.h"

/* The top byte of the device's own transaction IDs. */
#define HCA_OWN_TRANSACTION 0xff

HcaAliases *hca_aliases_new(HcaPort *port);
void hca_aliases_free(HcaAliases *aliases);
void hca_aliases_port_changed(HcaPort *port, unsigned changes);
void hca_aliases_take_reply(HcaPort *port, const HcaPacket *packet);

/* The VF has started or stopped, or has a new GUID. */
void hca_alias_renew(HcaVport *vport);

/* Notes what a VF does itself. False if it is in too many groups to join. */
bool hca_alias_joins(HcaVport *vport, const HcaMembership *membership);
/* The join state is the one that remains. */
void hca_alias_left(HcaVport *vport, const HcaMembership *membership);

extern const HcaStateField hca_aliases_fields[];

#endif
