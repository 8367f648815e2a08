/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The syntax of topology files. Descriptions are bytes, of any encoding. */
#include "fabric/topology_syntax.h"

/* A space in a pattern stands for any blanks, those of web pages among them. */
#define BLANKS "(?:\\s|\\xc2?\\xa0|\\xe2\\x80[\\x80-\\x8b\\xaf])*+"
#define HEX "(?:0x)?([0-9a-f]{1,16})"
#define GUID " (?:\\( " HEX " \\))?"
#define PORT " \\[ (\\d{1,9}) \\] (?:\\[ ext \\d+ \\])?" GUID
#define NAME " \"([^\"]+)\""
#define COMMENT " (?:# (.*))?$"
#define NODE_TYPE "switch|h?ca|rt|router"
#define ANY_QUOTE "(?:[\"'\\x93]|\\xe2\\x80[\\x98-\\x9e])"

/* What is left of a record's shape after a slip. No title looks like these. */
#define MISTYPED_NODE \
    "[a-z]* \\d+ " ANY_QUOTE "|(?:" NODE_TYPE ") (?:\\d|\\S*? " ANY_QUOTE ")"
#define MISTYPED_SETTING \
    "\\w+ =(?!=)|\\w*(?:guid|vendid|devid)\\b|\\w+\\W*0x|[^=]*= 0x"
#define MISTYPED_INCLUDE "(?:in\\w{2,5}e|incl\\w{0,4}|\\w{0,4}lude)\\b \\S* $"

static const char *const patterns[HCA_PATTERNS] = {
    /* With the headings of `ibnetdiscover -g`, and warnings saved by 2>&1. */
    [HCA_LINE_IGNORED] =
        "^ (?:$|#|\\x1a|chassis \\d|non-chassis nodes|hostname:|ibwarn:|\\S+\\.c:\\d+;)",
    [HCA_LINE_SETTING] =
        "^ (vendid|devid|sysimgguid|(?:" NODE_TYPE ")guid) = " HEX GUID COMMENT,
    [HCA_LINE_NODE] = "^ (" NODE_TYPE ") (\\d{1,9})" NAME COMMENT,
    [HCA_LINE_PORT] = "^" PORT NAME PORT "((?: [wse] = \\d+)*)" COMMENT,
    [HCA_LINE_INCLUDE] = "^ include\\s \"?([^\"#]*[^\"#\\s])\"?" COMMENT,
    [HCA_LINE_COMMAND] = "^ do\\s",
    [HCA_LINE_PORTS_REPORT] =
        "^ (?:sw|ca|rt|\\?\\?) \\d++ \\d++ 0x[0-9a-f]{16}",
    [HCA_LINE_MISTYPED] = "^ (?:\\[ \\d+ \\]|" MISTYPED_NODE
                          "|" MISTYPED_SETTING "|" MISTYPED_INCLUDE ")",
    [HCA_LINE_OTHER] = "^",
    [HCA_SWITCH_COMMENT] = "^\"(.*)\" (base|enhanced) port 0 lid (\\d{1,9})",
    [HCA_NODE_COMMENT] = "^\"(.*)\"",
    [HCA_LID_COMMENT] = "^lid (\\d{1,9}) lmc",
    [HCA_RATE_AFTER_LID] = "^.*\" lid \\d++(?!x) (.*)",
    [HCA_RATE_AT_END] =
        "^(?:.*(?:\"|\\blid(?: \\d++\\s)?))? (\\d++x\\w*DR\\w*) $",
    [HCA_RATE] = "^(\\d++) (?:x|\\xc3\\x97) ([a-z0-9]*)",
    /* As opposed to a remark, or to what ibnetdiscover prints after a rate. */
    [HCA_RATE_MISTYPED] =
        "^(?:[\\d.]++ (?:[x*g]|\\xc3\\x97|$)|\\S*?(?:\\?|\\dx|(?<![a-wyz])[a-z]DR)|.*\\dx[a-z]DR)",
    [HCA_LINK_OPTION] = "([wse]) = (\\d+)",
};

void hca_syntax_init(HcaSyntax *syntax)
{
    for (HcaPattern i = 0; i < HCA_PATTERNS; i++) {
        g_auto(GStrv) words = g_strsplit(patterns[i], " ", -1);
        g_autofree char *pattern = g_strjoinv(BLANKS, words);

        syntax->patterns[i] = g_regex_new(
            pattern, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOTALL, 0, NULL);
    }
}

void hca_syntax_fini(HcaSyntax *syntax)
{
    for (HcaPattern i = 0; i < HCA_PATTERNS; i++) {
        g_regex_unref(syntax->patterns[i]);
    }
}

GStrv hca_syntax_match(const HcaSyntax *syntax, HcaPattern pattern,
                       const char *text)
{
    g_autoptr(GMatchInfo) info = NULL;
    int count = g_regex_get_capture_count(syntax->patterns[pattern]) + 1;
    GStrv groups;

    if (!g_regex_match(syntax->patterns[pattern], text, 0, &info)) {
        return NULL;
    }
    groups = g_new0(char *, count + 1U);
    for (int i = 0; i < count; i++) {
        char *group = g_match_info_fetch(info, i);

        groups[i] = group ? group : g_strdup("");
    }
    return groups;
}
