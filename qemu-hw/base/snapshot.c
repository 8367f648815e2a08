/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The envelope of saved state, and what saving and loading share. */
#include "base/snapshot.h"

#include <string.h>
#include <zlib.h>

uint64_t hca_element_get(const void *element, size_t size)
{
    switch (size) {
    case sizeof(uint8_t):
        return *(const uint8_t *)element;
    case sizeof(uint16_t):
        return *(const uint16_t *)element;
    case sizeof(uint32_t):
        return *(const uint32_t *)element;
    default:
        g_assert(size == sizeof(uint64_t));
        return *(const uint64_t *)element;
    }
}

void hca_element_set(void *element, size_t size, uint64_t value)
{
    switch (size) {
    case sizeof(uint8_t):
        *(uint8_t *)element = (uint8_t)value;
        break;
    case sizeof(uint16_t):
        *(uint16_t *)element = (uint16_t)value;
        break;
    case sizeof(uint32_t):
        *(uint32_t *)element = (uint32_t)value;
        break;
    default:
        *(uint64_t *)element = value;
    }
}

size_t hca_trimmed_length(const void *bytes, size_t length)
{
    static const uint8_t zeroes[1024];
    const uint8_t *start = bytes;

    while (length >= sizeof(zeroes) &&
           !memcmp(start + length - sizeof(zeroes), zeroes, sizeof(zeroes))) {
        length -= sizeof(zeroes);
    }
    while (length && !start[length - 1]) {
        length--;
    }
    return length;
}

static uint32_t crc_of(const void *bytes, size_t length)
{
    return (uint32_t)crc32_z(0, bytes, length);
}

/* In either direction. Takes the reference. */
static GVariant *little_endian(GVariant *record)
{
    g_autoptr(GVariant) given = record;

    return G_BYTE_ORDER == G_LITTLE_ENDIAN ? g_variant_ref(given)
                                           : g_variant_byteswap(given);
}

GBytes *hca_snapshot_seal(GVariant *record)
{
    g_autoptr(GVariant) body = little_endian(g_variant_ref_sink(record));
    size_t length = g_variant_get_size(body);
    HcaSnapshotHeader *header = g_malloc(sizeof(*header) + length);

    g_variant_store(body, header + 1);
    memcpy(header->magic, HCA_SNAPSHOT_MAGIC, sizeof(header->magic));
    header->version = GUINT32_TO_LE(HCA_SNAPSHOT_VERSION);
    header->crc = GUINT32_TO_LE(crc_of(header + 1, length));
    return g_bytes_new_take(header, sizeof(*header) + length);
}

static GVariant *damaged(GError **error, const char *cause)
{
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                "the saved state is damaged: %s", cause);
    return NULL;
}

GVariant *hca_snapshot_open(GBytes *bytes, GError **error)
{
    size_t length;
    const uint8_t *data = g_bytes_get_data(bytes, &length);
    g_autoptr(GBytes) body = NULL;
    g_autoptr(GVariant) record = NULL;
    HcaSnapshotHeader header;

    if (length < sizeof(header) ||
        memcmp(data, HCA_SNAPSHOT_MAGIC, sizeof(header.magic)) != 0) {
        return damaged(error, "it lacks its header");
    }
    memcpy(&header, data, sizeof(header));
    length -= sizeof(header);
    if (GUINT32_FROM_LE(header.version) != HCA_SNAPSHOT_VERSION) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "the saved state has format %u, and this release reads "
                    "format %u: use the release that saved it, or a later one",
                    GUINT32_FROM_LE(header.version), HCA_SNAPSHOT_VERSION);
        return NULL;
    }
    if (GUINT32_FROM_LE(header.crc) != crc_of(data + sizeof(header), length)) {
        return damaged(error, "its checksum is wrong");
    }
    body = g_bytes_new_from_bytes(bytes, sizeof(header), length);
    record = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, body, false));
    return g_variant_is_normal_form(record)
               ? little_endian(g_steal_pointer(&record))
               : damaged(error, "it is malformed");
}
