/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads fault rules, and takes each to its nodes. */
#include "rules.h"

#include "base/text.h"
#include "guest.h"

#include <string.h>

#define MAX_FILE_BYTES (1 << 20)

char *rules_read(const char *path, GError **error)
{
    size_t room = MAX_FILE_BYTES;
    g_autofree char *text = hca_text_read(path, &room, error);

    /* A test would pass without its faults. */
    if (text && room == MAX_FILE_BYTES) {
        g_set_error(error, CTL_ERROR, CTL_REFUSED,
                    "it is empty: write a rule, or a comment");
        return NULL;
    }
    return text ? g_utf8_make_valid(text, -1) : NULL;
}

/* What one node is to get. It keeps all line ends, for the sake of messages. */
typedef struct Share {
    GString *text;
    unsigned rules;
    bool named; /* so it must have an adapter */
    Monitor *monitor;
} Share;

typedef struct Dealer {
    const Nodes *nodes;
    GRegex *node_setting;
    Share *shares; /* node N's is at N - 1 */
} Dealer;

static bool deal_rule(Dealer *dealer, char *rule, GError **error)
{
    g_autoptr(GMatchInfo) match = NULL;
    unsigned choice = dealer->nodes->chosen;
    int start = 0;
    int end = 0;

    if (g_regex_match(dealer->node_setting, rule, 0, &match)) {
        g_autofree char *value = g_match_info_fetch(match, 1);

        g_match_info_fetch_pos(match, 0, &start, &end);
        if (!nodes_parse(dealer->nodes, value, &choice, error)) {
            return false;
        }
        if (g_match_info_next(match, NULL)) {
            return FAIL(error, CTL_REFUSED, "node= is given twice: keep one");
        }
    }
    memset(rule + start, ' ', (size_t)(end - start));
    g_strstrip(rule);
    for (guint i = 0; *rule && i < dealer->nodes->sockets->len; i++) {
        Share *share = &dealer->shares[i];

        if (!node_is_among(i + 1, choice)) {
            continue;
        }
        if (guest_node() && (share->rules == GUEST_MAX_RULES ||
                             strlen(rule) > GUEST_MAX_RULE_BYTES)) {
            return FAIL(
                error, CTL_REFUSED,
                "a guest may give an adapter %u rules at once, of %u bytes each",
                GUEST_MAX_RULES, GUEST_MAX_RULE_BYTES);
        }
        g_string_append_printf(share->text, "%s;", rule);
        share->rules++;
        share->named |= choice != ALL_NODES;
    }
    return true;
}

static bool deal(Dealer *dealer, const char *text, GError **error)
{
    for (unsigned number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        g_autofree char *line = g_strndup(text, strcspn(text, "#\r\n"));

        for (char *rest = line; rest;) {
            if (!deal_rule(dealer, strsep(&rest, ";"), error)) {
                g_prefix_error(error, "line %u: ", number);
                return false;
            }
        }
        for (guint i = 0; i < dealer->nodes->sockets->len; i++) {
            g_string_append_c(dealer->shares[i].text, '\n');
        }
        text += length + (text[length] != '\0');
    }
    return true;
}

static bool open_monitors(Dealer *dealer, GError **error)
{
    RollCall call = { 0 };

    for (guint i = 0; i < dealer->nodes->sockets->len; i++) {
        Share *share = &dealer->shares[i];
        GError *failure = NULL;

        if (share->rules) {
            share->monitor = nodes_open(dealer->nodes, i + 1, &failure);
            if (!roll_call_note(&call, failure, share->named, error)) {
                return false;
            }
        }
    }
    return roll_call_end(&call, error);
}

static bool hand_out(const Dealer *dealer, const char *property, GError **error)
{
    for (guint i = 0; i < dealer->nodes->sockets->len; i++) {
        const Share *share = &dealer->shares[i];

        if (share->monitor &&
            !monitor_set(share->monitor, property, share->text->str, error)) {
            return false;
        }
    }
    return true;
}

bool rules_apply(const Nodes *nodes, const char *text, bool only_check,
                 GError **error)
{
    g_autoptr(GRegex) node_setting = g_regex_new(
        "(?<![\\w-])node\\s*=\\s*(\\S*)", G_REGEX_CASELESS, 0, NULL);
    g_autofree Share *shares = g_new0(Share, nodes->sockets->len);
    Dealer dealer = { nodes, node_setting, shares };
    bool done;

    for (guint i = 0; i < nodes->sockets->len; i++) {
        shares[i].text = g_string_new(NULL);
    }
    done = deal(&dealer, text, error) && open_monitors(&dealer, error) &&
           hand_out(&dealer, "check-rules", error) &&
           (only_check || hand_out(&dealer, "inject", error));
    for (guint i = 0; i < nodes->sockets->len; i++) {
        g_string_free(shares[i].text, TRUE);
        g_clear_pointer(&shares[i].monitor, monitor_close);
    }
    return done;
}
