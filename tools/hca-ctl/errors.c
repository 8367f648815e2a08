/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of `why`: what the other end knows of each row, and its prose. */
#include "table.h"

#include <stdio.h>
#include <string.h>

/* A QP that has not moved for this long is stuck, and not just busy. */
#define STUCK_AFTER_US 300000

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
            (!json_object_get(request, "rail") ||
             cells_equal(row, "rail", request, "rail")) &&
            cells_equal(row, "qp", request, "peer-qp") &&
            cells_equal(row, "peer-qp", request, "qp") &&
            cells_equal(row, "psn", request, "psn")) {
            return row;
        }
    }
    return NULL;
}

static const json_t *find_drop(const json_t *everyone, const json_t *request)
{
    for (size_t i = 0; i < json_array_size(ROWS(everyone)); i++) {
        const json_t *row = json_array_get(ROWS(everyone), i);

        if (cells_equal(row, "qp", request, "peer-qp") &&
            cells_equal(row, "psn", request, "psn")) {
            return row;
        }
    }
    return NULL;
}

static json_t *view_of_all(const Nodes *nodes, const char *view)
{
    json_t *everyone = json_pack("{s[]s[]}", "columns", "rows");

    /* A node that is out of reach just has nothing to add. */
    for (unsigned node = 1; node <= nodes->sockets->len; node++) {
        table_add_node(everyone, nodes, node, view, NULL);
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
    g_autoptr(json_t) failures = NULL;
    g_autoptr(json_t) drops = NULL;

    for (size_t i = 0; i < json_array_size(ROWS(errors)); i++) {
        json_t *row = json_array_get(ROWS(errors), i);
        g_autofree char *name = cell_text(row, "error");
        const json_t *refusal = NULL;

        if (!is_request(row)) {
            continue;
        }
        if (g_str_has_prefix(name, "rem-")) {
            failures = failures ? failures : view_of_all(nodes, "errors");
            refusal = find_refusal(failures, row);
        } else if (g_str_has_suffix(name, "retry-exc-err") ||
                   strcmp(name, "stuck") == 0) {
            drops = drops ? drops : view_of_all(nodes, "refusals");
            refusal = find_drop(drops, row);
        }
        if (refusal) {
            quote_peer(row, refusal);
        }
    }
}

static char *place_of(const json_t *wait)
{
    g_autofree char *node = cell_text(wait, "node");
    g_autofree char *rail = cell_text(wait, "rail");
    g_autofree char *qp = cell_text(wait, "qp");
    g_autofree char *psn = cell_text(wait, "psn");

    return g_strjoin(" ", node, rail, qp, psn, NULL);
}

static json_t *fetch_stuck(const Nodes *nodes, GError **error)
{
    g_autoptr(json_t) before = table_fetch(nodes, "waits", error);
    g_autoptr(GHashTable) places =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_t) stuck = json_array();
    json_t *after;

    if (!json_array_size(ROWS(before))) {
        return g_steal_pointer(&before);
    }
    for (size_t i = 0; i < json_array_size(ROWS(before)); i++) {
        g_hash_table_add(places, place_of(json_array_get(ROWS(before), i)));
    }
    g_usleep(STUCK_AFTER_US);
    after = table_fetch(nodes, "waits", error);
    for (size_t i = 0; i < json_array_size(ROWS(after)); i++) {
        json_t *row = json_array_get(ROWS(after), i);
        g_autofree char *place = place_of(row);

        if (g_hash_table_contains(places, place)) {
            json_array_append(stuck, row);
        }
    }
    json_object_set(after, "rows", stuck);
    return after;
}

/* Gives each row an "error", for those who read that column of any row. */
static void append_as_errors(json_t *table, json_t *part, const char *column,
                             const char *otherwise)
{
    if (!json_array_size(ROWS(part))) {
        return;
    }
    for (size_t i = 0; i < json_array_size(ROWS(part)); i++) {
        json_t *row = json_array_get(ROWS(part), i);
        const char *name = json_string_value(json_object_get(row, column));

        json_object_set_new(row, "error", json_string(name ? name : otherwise));
    }
    json_array_append_new(COLUMNS(part), json_string("error"));
    table_append(table, part);
}

json_t *table_fetch_trouble(const Nodes *nodes, GError **error)
{
    g_autoptr(json_t) errors = table_fetch(nodes, "errors", error);
    g_autoptr(json_t) findings =
        errors ? table_fetch(nodes, "findings", error) : NULL;
    g_autoptr(json_t) stuck = findings ? fetch_stuck(nodes, error) : NULL;

    if (!stuck) {
        return NULL;
    }
    append_as_errors(errors, findings, "finding", "finding");
    append_as_errors(errors, stuck, "error", "stuck");
    return g_steal_pointer(&errors);
}

static void print_cell(const json_t *row, const char *before,
                       const char *column, const char *after)
{
    g_autofree char *text = cell_text(row, column);

    if (json_object_get(row, column)) {
        printf("%s%s%s", before, text, after);
    }
}

void table_print_errors(const json_t *errors)
{
    for (size_t i = 0; i < json_array_size(ROWS(errors)); i++) {
        const json_t *row = json_array_get(ROWS(errors), i);

        print_cell(row, "node", "node", "");
        print_cell(row, " rail ", "rail", "");
        print_cell(row,
                   json_object_get(row, "finding") ? " finding " : " error ",
                   "id", "");
        putchar(':');
        print_cell(row, " ", "function", "");
        print_cell(row, " QP ", "qp", ",");
        print_cell(row, " ", "opcode", ",");
        print_cell(row, " ", "error", "");
        if (json_integer_value(json_object_get(row, "count")) > 1) {
            print_cell(row, ", ", "count", " times");
        }
        print_cell(row, ": ", "why", "");
        print_cell(row, ". ", "remedy", ".");
        putchar('\n');
    }
}
