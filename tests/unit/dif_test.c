/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Guards and tuples of T10 protection information. */
#include "base/bytes.h"
#include "wire/dif.h"

#include <glib.h>
#include <string.h>

#define CHECK_ALL 0xff

static uint16_t crc(const uint8_t *data, uint32_t length)
{
    return hca_dif_guard(HCA_DIF_CRC, 0, data, length);
}

/* The test cases of SBC-3, and the check value of CRC catalogues. */
static void test_published_crcs(void)
{
    uint8_t data[32] = { 0 };

    g_assert_cmphex(crc(data, 32), ==, 0x0000);
    data[0] = data[1] = 0xff;
    g_assert_cmphex(crc(data, 32), ==, 0x21b8);
    memset(data, 0xff, 32);
    g_assert_cmphex(crc(data, 32), ==, 0xa293);
    for (unsigned i = 0; i < 32; i++) {
        data[i] = (uint8_t)i;
    }
    g_assert_cmphex(crc(data, 32), ==, 0x0224);
    for (unsigned i = 0; i < 32; i++) {
        data[i] = (uint8_t)~i;
    }
    g_assert_cmphex(crc(data, 32), ==, 0xa0b7);
    g_assert_cmphex(crc((const uint8_t *)"123456789", 9), ==, 0xd0db);
}

/* The example of RFC 1071, whose sum is ddf2. */
static void test_published_ip_checksum(void)
{
    static const uint8_t data[] = { 0x00, 0x01, 0xf2, 0x03,
                                    0xf4, 0xf5, 0xf6, 0xf7 };

    g_assert_cmphex(hca_dif_guard(HCA_DIF_IP_CHECKSUM, 0, data, 8), ==, 0x220d);
    g_assert_cmphex(hca_dif_guard(HCA_DIF_IP_CHECKSUM, 1, data + 2, 6), ==,
                    0x220d);
}

static const uint8_t block[HCA_DIF_SMALL_BLOCK] = { 1, 2, 3 };
static const HcaDifDomain type_1 = {
    .guard = HCA_DIF_CRC,
    .block_size = sizeof(block),
    .application_tag = 0x1234,
    .application_mask = 0xffff,
    .reference_tag = 0xfffffffe,
    .counts = true,
};

static uint64_t tuple_of(const HcaDifDomain *domain, uint32_t number)
{
    uint8_t tuple[HCA_DIF_TUPLE];

    hca_dif_generate(domain, number, block, tuple);
    return hca_get64(tuple);
}

static bool passes(const HcaDifDomain *domain, uint8_t mask, uint64_t value)
{
    uint8_t tuple[HCA_DIF_TUPLE];
    HcaDifError error;

    hca_put64(tuple, value);
    return hca_dif_verify(domain, mask, 0, block, tuple, &error);
}

static void test_reference_tags(void)
{
    HcaDifDomain type_3 = type_1;

    type_3.counts = false;
    g_assert_cmphex(tuple_of(&type_1, 3), ==,
                    (uint64_t)crc(block, sizeof(block)) << 48 | 0x123400000001);
    g_assert_cmphex((uint32_t)tuple_of(&type_3, 3), ==, 0xfffffffe);
}

static void test_masks(void)
{
    HcaDifDomain lenient = type_1;
    uint64_t good = tuple_of(&type_1, 0);

    for (unsigned bit = 0; bit < 64; bit++) {
        uint8_t its_byte = (uint8_t)(1 << bit / 8);

        g_assert_false(passes(&type_1, its_byte, good ^ 1ULL << bit));
        g_assert_true(passes(&type_1, ~its_byte, good ^ 1ULL << bit));
    }
    lenient.application_mask = 0xfffe;
    g_assert_true(passes(&lenient, CHECK_ALL, good ^ 1ULL << 32));
    g_assert_false(passes(&lenient, CHECK_ALL, good ^ 1ULL << 33));
}

static void test_escapes(void)
{
    const uint64_t application = 0xffff00000000, reference = 0xffffffff;
    HcaDifDomain domain = type_1;

    g_assert_false(passes(&domain, CHECK_ALL, application | reference));
    domain.application_escape = true;
    g_assert_true(passes(&domain, CHECK_ALL, application));
    g_assert_false(passes(&domain, CHECK_ALL, reference));
    domain.reference_escape = true;
    g_assert_false(passes(&domain, CHECK_ALL, application));
    g_assert_true(passes(&domain, CHECK_ALL, application | reference));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dif/published_crcs", test_published_crcs);
    g_test_add_func("/dif/published_ip_checksum", test_published_ip_checksum);
    g_test_add_func("/dif/reference_tags", test_reference_tags);
    g_test_add_func("/dif/masks", test_masks);
    g_test_add_func("/dif/escapes", test_escapes);
    return g_test_run();
}
