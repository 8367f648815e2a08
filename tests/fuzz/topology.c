/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A file that is accepted can be written, read again, started and drawn. */
#include "base/text.h"
#include "fabric/fabric.h"
#include "fuzz.h"

#include <string.h>

/* A printed line has two names, whose bytes may each become an escape. */
#define SURELY_FITS 256

/* Such a one may take a printed line past the reader's limit. */
static bool has_long_name(const HcaTopology *topology)
{
    for (unsigned i = 0; i < topology->nodes->len; i++) {
        const HcaTopologyNode *node = topology->nodes->pdata[i];

        if (MAX(strlen(node->name), strlen(node->description)) > SURELY_FITS) {
            return true;
        }
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    g_autofree char *clean = hca_text_clean((const char *)input, size, NULL);
    g_autofree char *lower = g_ascii_strdown(clean ? clean : "", -1);
    g_autoptr(GError) error = NULL;
    g_autoptr(HcaTopology) topology = NULL;
    g_autoptr(HcaTopology) again = NULL;
    g_autofree char *written = NULL;
    g_autofree char *printed = NULL;
    HcaFabric *fabric;
    HcaMachine *m;

    /* It would read whatever file of this machine the input names. */
    if (strstr(lower, "include")) {
        return 0;
    }
    topology = hca_topology_parse("f", (const char *)input, size, &error);
    g_assert_true(!topology != !error);
    if (!topology) {
        return 0;
    }
    written = hca_topology_write(topology);
    /* As hca-switch prints it. */
    printed = hca_text_escape_controls(written);
    again = hca_topology_parse("f", printed, strlen(printed), &error);
    if (again) {
        g_assert_cmpuint(again->nodes->len, ==, topology->nodes->len);
    } else if (!has_long_name(topology) ||
               !strstr(error->message, "a line of over 4096 bytes")) {
        g_assert_no_error(error);
    }

    m = fake_machine_new();
    fabric = hca_fabric_new(m, topology);
    hca_fabric_start(fabric, NULL);
    fuzz_wait(m, 1000);
    g_free(hca_fabric_draw(fabric));
    hca_fabric_free(fabric);
    fake_machine_free(m);
    return 0;
}
