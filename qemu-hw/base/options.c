/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command lines of the host's tools. */
#include "base/options.h"

#include <string.h>

static bool takes_one_value(const GOptionEntry *entry)
{
    return entry->arg != G_OPTION_ARG_NONE &&
           entry->arg != G_OPTION_ARG_FILENAME_ARRAY;
}

static bool check_repeats(const GOptionEntry *entry, char **words,
                          GError **error)
{
    g_autofree char *option = g_strconcat("--", entry->long_name, NULL);
    const char *first = NULL;

    for (; *words && strcmp(*words, "--") != 0; words++) {
        const char *rest =
            g_str_has_prefix(*words, option) ? *words + strlen(option) : "?";
        const char *value = *rest == '=' ? rest + 1 : *rest ? NULL : words[1];

        if (first && value && strcmp(first, value) != 0) {
            g_set_error(
                error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                "%s is given twice, with different values: leave one out",
                option);
            return false;
        }
        first = first ? first : value;
    }
    return true;
}

bool hca_options_parse(const char *summary, const GOptionEntry *entries,
                       int argc, char **argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);

    for (const GOptionEntry *entry = entries; entry->long_name; entry++) {
        if (takes_one_value(entry) && !check_repeats(entry, argv, error)) {
            return false;
        }
    }
    g_option_context_set_summary(context, summary);
    g_option_context_add_main_entries(context, entries, NULL);
    return g_option_context_parse(context, &argc, &argv, error);
}
