/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command lines of the host's tools. */
#ifndef HCA_BASE_OPTIONS_H
#define HCA_BASE_OPTIONS_H

#include <glib.h>
#include <stdbool.h>

/* As GLib does, but no second value may replace an option's first. */
bool hca_options_parse(const char *summary, const GOptionEntry *entries,
                       int argc, char **argv, GError **error);

#endif
