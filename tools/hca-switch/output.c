/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways by which text from files and arguments leaves hca-switch. */
#include "output.h"

#include "base/text.h"

#include <stdio.h>

void print_message(const char *message)
{
    g_autofree char *printable = hca_text_printable(message);

    fprintf(stderr, "hca-switch: %s\n", printable);
}

void print_data(const char *text)
{
    g_autofree char *escaped = hca_text_escape_controls(text);

    fputs(escaped, stdout);
}
