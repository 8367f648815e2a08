/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads fault rules, and takes each to its nodes and rails. */
#include "rules.h"

#include "base/text.h"
#include "guest.h"

#include <string.h>

#define MAX_FILE_BYTES (1 << 20)
#define SETTING(name) "(?<![\\w-])(" name ")\\s*=\\s*(\\S*)"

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
    GString *texts[MAX_RAILS + 1]; /* by rail */
    unsigned rails_named;          /* a bit for each that it must have */
    unsigned rules;
    bool named; /* so it must have an adapter */
    Monitor *monitor;
} Share;

typedef struct Dealer {
    const Nodes *nodes;
    GRegex *node_setting;
    GRegex *rail_setting;
    Share *shares; /* node N's is at N - 1 */
} Dealer;

/* Blanks the setting out. The value stays NULL if the rule has none. */
static bool take_setting(const GRegex *setting, char *rule, char **value,
                         GError **error)
{
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *name = NULL;
    int start;
    int end;

    if (!g_regex_match(setting, rule, 0, &match)) {
        return true;
    }
    name = g_match_info_fetch(match, 1);
    *value = g_match_info_fetch(match, 2);
    g_match_info_fetch_pos(match, 0, &start, &end);
    if (g_match_info_next(match, NULL)) {
        return FAIL(error, CTL_REFUSED, "%s= is given twice: keep one", name);
    }
    memset(rule + start, ' ', (size_t)(end - start));
    return true;
}

static bool deal_rule(Dealer *dealer, char *rule, GError **error)
{
    g_autofree char *node = NULL;
    g_autofree char *rail = NULL;
    unsigned choice = dealer->nodes->chosen;
    unsigned own_rail = NO_RAIL;

    if (!take_setting(dealer->node_setting, rule, &node, error) ||
        !take_setting(dealer->rail_setting, rule, &rail, error) ||
        (node && !nodes_parse(dealer->nodes, node, &choice, error)) ||
        (rail && !rail_parse(rail, &own_rail, error))) {
        return false;
    }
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
        for (unsigned each = 0; each <= MAX_RAILS; each++) {
            if (rail ? each == own_rail
                     : rail_is_among(each, dealer->nodes->device)) {
                g_string_append_printf(share->texts[each], "%s;", rule);
            }
        }
        share->rails_named |= rail ? 1U << own_rail : 0;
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
            for (unsigned rail = 0; rail <= MAX_RAILS; rail++) {
                g_string_append_c(dealer->shares[i].texts[rail], '\n');
            }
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

        for (unsigned rail = 0; share->monitor && rail <= MAX_RAILS; rail++) {
            const char *text = share->texts[rail]->str;
            bool present = monitor_choose(share->monitor, rail);

            if (!present && share->rails_named & 1U << rail) {
                return FAIL(error, CTL_REFUSED,
                            "node%u has no adapter on rail %u", i + 1, rail);
            }
            if (present && strchr(text, ';') &&
                !monitor_set(share->monitor, property, text, error)) {
                return false;
            }
        }
    }
    return true;
}

bool rules_apply(const Nodes *nodes, const char *text, bool only_check,
                 GError **error)
{
    g_autoptr(GRegex) node_setting =
        g_regex_new(SETTING("node"), G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GRegex) rail_setting =
        g_regex_new(SETTING("rail"), G_REGEX_CASELESS, 0, NULL);
    g_autofree Share *shares = g_new0(Share, nodes->sockets->len);
    Dealer dealer = { nodes, node_setting, rail_setting, shares };
    bool done;

    for (guint i = 0; i < nodes->sockets->len; i++) {
        for (unsigned rail = 0; rail <= MAX_RAILS; rail++) {
            shares[i].texts[rail] = g_string_new(NULL);
        }
    }
    done = deal(&dealer, text, error) && open_monitors(&dealer, error) &&
           hand_out(&dealer, "check-rules", error) &&
           (only_check || hand_out(&dealer, "inject", error));
    for (guint i = 0; i < nodes->sockets->len; i++) {
        for (unsigned rail = 0; rail <= MAX_RAILS; rail++) {
            g_string_free(shares[i].texts[rail], TRUE);
        }
        g_clear_pointer(&shares[i].monitor, monitor_close);
    }
    return done;
}
