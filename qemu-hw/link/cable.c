/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the name of a cable to its kind. */
#include "link/link.h"

#include <string.h>

#define CONNECTS "tcp:"
#define LISTENS "tcp-listen:"

HcaLink *hca_cable_new(HcaMachine *machine, const char *name, GError **error)
{
    bool listens = g_str_has_prefix(name, LISTENS);

    if (listens || g_str_has_prefix(name, CONNECTS)) {
        return hca_stream_link_new(machine, strchr(name, ':') + 1, listens,
                                   error);
    }
    return hca_shm_link_new(machine, name, error);
}
