/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The operations that a link may lack. */
#include "link/link.h"

void hca_link_set_absence(HcaLink *link, const HcaAbsence *absence)
{
    link = hca_link_innermost(link);
    if (link->ops->set_absence) {
        link->ops->set_absence(link, absence);
    }
}

void hca_link_peer_absence(HcaLink *link, HcaAbsence *absence)
{
    link = hca_link_innermost(link);
    *absence = (HcaAbsence){ 0 };
    if (link->ops->peer_absence) {
        link->ops->peer_absence(link, absence);
    }
}

bool hca_link_peer_is_absent(HcaLink *link, uint64_t address_bit)
{
    bool absent = hca_link_peer_is_paused(link);
    HcaAbsence absence;

    hca_link_peer_absence(link, &absence);
    for (unsigned hops = 1; hops < HCA_ABSENCE_HOPS; hops++) {
        absent |= !!(absence.addresses[hops] & address_bit);
    }
    return absent;
}

void hca_link_save(HcaLink *link, HcaSaver *saver)
{
    link = hca_link_innermost(link);
    if (link->ops->save) {
        link->ops->save(link, saver);
    }
}

bool hca_link_load(HcaLink *link, HcaLoader *loader)
{
    link = hca_link_innermost(link);
    return !link->ops->load || link->ops->load(link, loader);
}
