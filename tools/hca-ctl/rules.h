/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes rules to their nodes. The adapters themselves understand them. */
#ifndef HCA_CTL_RULES_H
#define HCA_CTL_RULES_H

#include "nodes.h"

/* As UTF-8, for the caller to free. "-" is standard input. */
char *rules_read(const char *path, GError **error);

/*
 * A rule goes to the node that its node= names, or else to the chosen ones.
 * No adapter gets any unless all accept theirs.
 */
bool rules_apply(const Nodes *nodes, const char *text, bool only_check,
                 GError **error);

#endif
