/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The patterns of the lines in a topology file, and of their parts. */
#ifndef HCA_FABRIC_TOPOLOGY_SYNTAX_H
#define HCA_FABRIC_TOPOLOGY_SYNTAX_H

#include <glib.h>
#include <stdbool.h>

/* A line is of the first kind that it matches. */
typedef enum HcaPattern {
    HCA_LINE_IGNORED,
    HCA_LINE_SETTING,
    HCA_LINE_NODE,
    HCA_LINE_PORT,
    HCA_LINE_INCLUDE,
    HCA_LINE_COMMAND,
    HCA_LINE_PORTS_REPORT,
    HCA_LINE_MISTYPED,
    HCA_LINE_OTHER,
    HCA_SWITCH_COMMENT,
    HCA_NODE_COMMENT,
    HCA_LID_COMMENT,
    HCA_RATE_AFTER_LID,
    HCA_RATE_AT_END,
    HCA_RATE,
    HCA_RATE_MISTYPED,
    HCA_LINK_OPTION,
    HCA_PATTERNS,
} HcaPattern;

typedef struct HcaSyntax {
    GRegex *patterns[HCA_PATTERNS];
} HcaSyntax;

void hca_syntax_init(HcaSyntax *syntax);
void hca_syntax_fini(HcaSyntax *syntax);
/* All of the pattern's groups, with "" for those that took no part; or NULL. */
GStrv hca_syntax_match(const HcaSyntax *syntax, HcaPattern pattern,
                       const char *text);

#endif
