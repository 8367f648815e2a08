/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lets hca-ctl take the guest's own name for an adapter, whatever udev or the
 * user has made of it. The adapter's slot tells its rail, and so QEMU's id.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent.h"

/* From 0, or -1 if this is no device of a rail. */
static int find_rail(const char *class, const char *name)
{
    const char *slots = getenv("HCA_SLOTS");
    char link[PATH_MAX], slot[PATH_MAX];
    const char *address, *found;

    (void)snprintf(link, sizeof(link), "/sys/class/%s/%s/device/..", class,
                   name);
    if (!slots || !realpath(link, slot)) {
        return -1;
    }
    address = strrchr(slot, '/') + 1;
    found = strstr(slots, address);
    /* The addresses are of one length, with commas between them. */
    return found ? (int)((found - slots) / (strlen(address) + 1)) : -1;
}

static void translate(char **word, const char *prefix)
{
    const char *name = *word + strlen(prefix);
    int rail = find_rail("infiniband", name);
    char *id;

    rail = rail < 0 ? find_rail("net", name) : rail;
    if (rail >= 0 && asprintf(&id, "%shca%d", prefix, rail) > 0) {
        *word = id;
    }
}

void translate_device_names(char **words)
{
    static const char joined[] = "--device=";

    for (; *words; words++) {
        if (strcmp(*words, "--device") == 0 && words[1]) {
            translate(++words, "");
        } else if (strncmp(*words, joined, strlen(joined)) == 0) {
            translate(words, joined);
        }
    }
}
