/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fetches a view from the chosen nodes, and filters its rows. */
#include "table.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

char *cell_text(const json_t *row, const char *column)
{
    const json_t *cell = json_object_get(row, column);

    if (json_is_integer(cell)) {
        return g_strdup_printf("%" JSON_INTEGER_FORMAT,
                               json_integer_value(cell));
    }
    return hca_text_printable(json_is_string(cell) ? json_string_value(cell)
                                                   : "-");
}

/* The number of columns, if it is absent. */
static size_t find_column(const json_t *table, const char *column)
{
    size_t at = 0;

    while (at < json_array_size(COLUMNS(table)) &&
           g_strcmp0(json_string_value(json_array_get(COLUMNS(table), at)),
                     column) != 0) {
        at++;
    }
    return at;
}

void table_append(json_t *table, const json_t *part)
{
    size_t next = json_array_size(COLUMNS(table));

    for (size_t i = 0; i < json_array_size(COLUMNS(part)); i++) {
        json_t *column = json_array_get(COLUMNS(part), i);
        size_t at = find_column(table, json_string_value(column));

        if (at == json_array_size(COLUMNS(table))) {
            at = next;
            json_array_insert(COLUMNS(table), at, column);
        }
        next = at + 1;
    }
    json_array_extend(ROWS(table), ROWS(part));
}

static void merge(json_t *table, const json_t *part, unsigned node,
                  unsigned rail)
{
    for (size_t i = 0; i < json_array_size(ROWS(part)); i++) {
        json_t *row = json_array_get(ROWS(part), i);

        json_object_set_new(row, "node", json_integer(node));
        if (rail != NO_RAIL) {
            json_object_set_new(row, "rail", json_integer(rail));
        }
    }
    table_append(table, part);
}

bool table_add_node(json_t *table, const Nodes *nodes, unsigned node,
                    const char *view, GError **error)
{
    g_autofree char *property = g_strconcat("show-", view, NULL);
    g_autoptr(Monitor) monitor = nodes_open(nodes, node, error);
    unsigned rails[MAX_RAILS + 1];
    unsigned count = 0;

    for (unsigned rail = 0; monitor && rail <= MAX_RAILS; rail++) {
        if (rail_is_among(rail, nodes->device) &&
            monitor_choose(monitor, rail)) {
            rails[count++] = rail;
        }
    }
    if (count > 1 &&
        find_column(table, "rail") == json_array_size(COLUMNS(table))) {
        json_array_insert_new(COLUMNS(table),
                              json_array_size(COLUMNS(table)) > 0,
                              json_string("rail"));
    }
    for (unsigned i = 0; i < count; i++) {
        g_autoptr(json_t) part = NULL;

        monitor_choose(monitor, rails[i]);
        part = monitor_get(monitor, property, error);
        if (!part) {
            return false;
        }
        merge(table, part, node, count > 1 ? rails[i] : NO_RAIL);
    }
    return monitor;
}

json_t *table_fetch(const Nodes *nodes, const char *view, GError **error)
{
    g_autoptr(json_t) table = json_pack("{s[]s[]}", "columns", "rows");
    bool all = nodes->chosen == ALL_NODES;
    RollCall call = { 0 };

    if (all) {
        json_array_append_new(COLUMNS(table), json_string("node"));
    }
    for (unsigned node = 1; node <= nodes->sockets->len; node++) {
        GError *failure = NULL;

        if (node_is_among(node, nodes->chosen)) {
            table_add_node(table, nodes, node, view, &failure);
            if (!roll_call_note(&call, failure, !all, error)) {
                return NULL;
            }
        }
    }
    return roll_call_end(&call, error) ? g_steal_pointer(&table) : NULL;
}

bool table_has_column(const json_t *table, const char *column, GError **error)
{
    g_autofree char *known = NULL;

    if (!json_array_size(ROWS(table)) ||
        find_column(table, column) < json_array_size(COLUMNS(table))) {
        return true;
    }
    known = json_dumps(COLUMNS(table), 0);
    return FAIL(error, CTL_USAGE, "no row has a '%.40s': the columns are %s",
                column, known);
}

/* As 0x1a and 26 do. */
static bool mean_the_same(const char *a, const char *b)
{
    char *a_end;
    char *b_end;
    bool same_number =
        strtoull(a, &a_end, g_str_has_prefix(a, "0x") ? 16 : 10) ==
        strtoull(b, &b_end, g_str_has_prefix(b, "0x") ? 16 : 10);

    return *a && *b && !*a_end && !*b_end ? same_number
                                          : g_ascii_strcasecmp(a, b) == 0;
}

bool table_filter(json_t *table, const char *condition, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(condition, "=", 2);
    g_autoptr(json_t) kept = json_array();

    if (!parts[0] || !parts[1]) {
        return FAIL(error, CTL_USAGE,
                    "'%.40s' selects no rows: write COLUMN=VALUE", condition);
    }
    if (!table_has_column(table, parts[0], error)) {
        return false;
    }
    for (size_t i = 0; i < json_array_size(ROWS(table)); i++) {
        json_t *row = json_array_get(ROWS(table), i);
        g_autofree char *cell = cell_text(row, parts[0]);

        if (mean_the_same(cell, parts[1])) {
            json_array_append(kept, row);
        }
    }
    json_object_set(table, "rows", kept);
    return true;
}
