/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "hex.h"

#include <glib.h>

size_t hex_read(const char *hex, uint8_t *bytes, size_t room)
{
    size_t length = 0;

    for (; *hex; hex++) {
        if (*hex != ' ') {
            g_assert_true(g_ascii_isxdigit(hex[0]) && g_ascii_isxdigit(hex[1]));
            g_assert_cmpuint(length, <, room);
            bytes[length++] = (uint8_t)(g_ascii_xdigit_value(hex[0]) << 4 |
                                        g_ascii_xdigit_value(hex[1]));
            hex++;
        }
    }
    return length;
}

void hex_assert(const uint8_t *bytes, size_t length, const char *hex)
{
    g_autofree uint8_t *expected = g_malloc0(length);

    hex_read(hex, expected, length);
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != expected[i]) {
            g_error("byte %zu is %02x, not %02x, of: %s", i, bytes[i],
                    expected[i], hex);
        }
    }
}
