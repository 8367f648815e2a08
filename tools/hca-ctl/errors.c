/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of errors: what the other end knows of each, and its prose. */
#include "table.h"

#include <stdio.h>
#include <string.h>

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

static json_t *errors_of_all(const Nodes *nodes)
{
    json_t *everyone = json_pack("{s[]s[]}", "columns", "rows");

    /* A node that is out of reach just has nothing to add. */
    for (unsigned node = 1; node <= nodes->sockets->len; node++) {
        table_add_node(everyone, nodes, node, "errors", NULL);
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
        print_cell(row, " error ", "id", ":");
        print_cell(row, " ", "function", "");
        print_cell(row, " QP ", "qp", ",");
        print_cell(row, " ", "opcode", ",");
        print_cell(row, " ", "error", "");
        if (json_integer_value(json_object_get(row, "count")) > 1) {
            print_cell(row, ", ", "count", " times");
        }
        print_cell(row, ": ", "why", "\n");
    }
}
