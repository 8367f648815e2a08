/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the vital product data, as the PCI specification's appendix has it. */
#include "model/common/vpd.h"

#include "model/common/pci.h"

#include <inttypes.h>

enum {
    TAG_NAME = 0x82,
    TAG_READ_ONLY = 0x90,
    TAG_END = 0x78,
};

#define TAG_SIZE 3

char *hca_serial_number(const HcaConfig *config)
{
    return g_strdup_printf("HC%010" PRIX64,
                           (config->guid ^ config->guid >> 40) & 0xffffffffff);
}

static void add_tag(GByteArray *vpd, uint8_t tag, size_t length)
{
    const uint8_t bytes[TAG_SIZE] = { tag, (uint8_t)length,
                                      (uint8_t)(length >> 8) };

    g_byte_array_append(vpd, bytes, sizeof(bytes));
}

static void add_text(GByteArray *vpd, const char *text)
{
    g_byte_array_append(vpd, (const uint8_t *)text, (guint)strlen(text));
}

static void add_keyword(GString *keywords, const char *name, const char *value)
{
    g_string_append_printf(keywords, "%s%c%s", name, (int)strlen(value), value);
}

GByteArray *hca_vpd_new(const HcaConfig *config)
{
    const HcaPciDescription *pci = config->model->pci;
    g_autofree char *serial_number = hca_serial_number(config);
    g_autoptr(GString) keywords = g_string_new(NULL);
    GByteArray *vpd = g_byte_array_new();
    uint8_t end[] = { 0, TAG_END };

    add_keyword(keywords, "PN", pci->part_number);
    add_keyword(keywords, "EC", "A1");
    add_keyword(keywords, "SN", serial_number);
    /* Its one byte makes all up to it add up to 0. */
    g_string_append(keywords, "RV\1");
    add_tag(vpd, TAG_NAME, strlen(pci->product));
    add_text(vpd, pci->product);
    add_tag(vpd, TAG_READ_ONLY, keywords->len + 1);
    add_text(vpd, keywords->str);
    for (guint i = 0; i < vpd->len; i++) {
        end[0] -= vpd->data[i];
    }
    return g_byte_array_append(vpd, end, sizeof(end));
}
