/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Looks up words and numbers in tables of names. */
#include "base/names.h"

static char plain(char letter)
{
    return (char)(letter == '_' ? '-' : g_ascii_tolower(letter));
}

bool hca_words_equal(const char *a, const char *b)
{
    while (*a && plain(*a) == plain(*b)) {
        a++;
        b++;
    }
    return !*a && !*b;
}

const HcaName *hca_name_find(const HcaName *table, const char *word)
{
    for (; table && table->name; table++) {
        if (hca_words_equal(table->name, word)) {
            return table;
        }
    }
    return NULL;
}

const char *hca_name_of(const HcaName *table, uint32_t value)
{
    for (; table->name; table++) {
        if (table->value == value) {
            return table->name;
        }
    }
    return "unknown";
}

char *hca_names_list(const HcaName *table)
{
    GString *list = g_string_new(table->name);

    while ((++table)->name) {
        g_string_append(list, table[1].name ? ", " : " or ");
        g_string_append(list, table->name);
    }
    return g_string_free(list, FALSE);
}
