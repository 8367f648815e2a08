/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the name of a cable to its kind. */
#include "link/link.h"

#include <string.h>

#define CONNECTS "tcp:"
#define LISTENS "tcp-listen:"

static bool is_tcp(const char *name)
{
    return g_str_has_prefix(name, LISTENS) || g_str_has_prefix(name, CONNECTS);
}

HcaLink *hca_cable_new(HcaMachine *machine, const char *name, GError **error)
{
    return is_tcp(name)
               ? hca_stream_link_new(machine, strchr(name, ':') + 1,
                                     g_str_has_prefix(name, LISTENS), error)
               : hca_shm_link_new(machine, name, error);
}

HcaLink *hca_cable_prepare(HcaMachine *machine, const char *name,
                           GError **error)
{
    return is_tcp(name)
               ? hca_stream_link_prepare(machine, strchr(name, ':') + 1,
                                         g_str_has_prefix(name, LISTENS), error)
               : hca_shm_link_prepare(machine, name, error);
}
