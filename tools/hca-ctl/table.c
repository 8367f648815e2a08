/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "table.h"

#include <stdlib.h>
#include <string.h>

char *cell_text(const json_t *row, const char *column)
{
    const json_t *cell = json_object_get(row, column);

    if (json_is_integer(cell)) {
        return g_strdup_printf("%" JSON_INTEGER_FORMAT,
                               json_integer_value(cell));
    }
    return g_strdup(json_is_string(cell) ? json_string_value(cell) : "-");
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

static void merge(json_t *table, const json_t *part, unsigned node)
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
    for (size_t i = 0; i < json_array_size(ROWS(part)); i++) {
        json_t *row = json_array_get(ROWS(part), i);

        json_object_set_new(row, "node", json_integer(node));
        json_array_append(ROWS(table), row);
    }
}

static bool add_node(json_t *table, const Nodes *nodes, unsigned node,
                     const char *view, GError **error)
{
    g_autofree char *property = g_strconcat("show-", view, NULL);
    g_autoptr(Monitor) monitor = nodes_open(nodes, node, error);
    g_autoptr(json_t) part =
        monitor ? monitor_get(monitor, property, error) : NULL;

    merge(table, part, node);
    return part;
}

json_t *table_fetch(const Nodes *nodes, const char *view, GError **error)
{
    g_autoptr(json_t) table = json_pack("{s[]s[]}", "columns", "rows");
    bool all = nodes->chosen == ALL_NODES;

    if (all) {
        json_array_append_new(COLUMNS(table), json_string("node"));
    }
    for (unsigned node = 1; node <= nodes->sockets->len; node++) {
        g_autoptr(GError) failure = NULL;

        if (node_is_among(node, nodes->chosen) &&
            !add_node(table, nodes, node, view, &failure) &&
            !(all && failure->code == CTL_NO_ADAPTER)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
    return g_steal_pointer(&table);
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

static bool is_request(const json_t *row)
{
    const char *opcode = json_string_value(json_object_get(row, "opcode"));

    return opcode && strcmp(opcode, "recv") != 0;
}

static bool cells_equal(const json_t *a, const char *a_column, const json_t *b,
                        const char *b_column)
{
    return json_equal(json_object_get(a, a_column),
                      json_object_get(b, b_column));
}

static const json_t *find_refusal(const json_t *everyone, const json_t *request)
{
    for (size_t i = json_array_size(ROWS(everyone)); i--;) {
        const json_t *row = json_array_get(ROWS(everyone), i);
        g_autofree char *name = cell_text(row, "error");

        if (!is_request(row) && strcmp(name, "wr-flush-err") != 0 &&
            cells_equal(row, "qp", request, "peer-qp") &&
            cells_equal(row, "peer-qp", request, "qp") &&
            cells_equal(row, "psn", request, "psn")) {
            return row;
        }
    }
    return NULL;
}

static json_t *errors_of_all(const Nodes *nodes)
{
    json_t *everyone = json_pack("{s[]s[]}", "columns", "rows");

    /* A node that is out of reach just has nothing to add. */
    for (unsigned node = 1; node <= nodes->sockets->len; node++) {
        add_node(everyone, nodes, node, "errors", NULL);
    }
    return everyone;
}

static void quote_peer(json_t *request, const json_t *refusal)
{
    g_autofree char *own = cell_text(request, "why");
    g_autofree char *node = cell_text(refusal, "node");
    g_autofree char *theirs = cell_text(refusal, "why");

    json_object_set_new(request, "why",
                        json_sprintf("%s; node%s says: %s", own, node, theirs));
}

void table_ask_peers(json_t *errors, const Nodes *nodes)
{
    g_autoptr(json_t) everyone = NULL;

    for (size_t i = 0; i < json_array_size(ROWS(errors)); i++) {
        json_t *row = json_array_get(ROWS(errors), i);
        g_autofree char *name = cell_text(row, "error");
        const json_t *refusal;

        if (!is_request(row) || !g_str_has_prefix(name, "rem-")) {
            continue;
        }
        everyone = everyone ? everyone : errors_of_all(nodes);
        refusal = find_refusal(everyone, row);
        if (refusal) {
            quote_peer(row, refusal);
        }
    }
}
