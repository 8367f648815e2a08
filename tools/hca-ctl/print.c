/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways to print a table. */
#include "table.h"

#include <stdio.h>
#include <string.h>

static const char *column_at(const json_t *table, size_t index)
{
    return json_string_value(json_array_get(COLUMNS(table), index));
}

/* Line 0 is the heading. */
static char *text_at(const json_t *table, size_t line, size_t column)
{
    const char *name = column_at(table, column);

    return line ? cell_text(json_array_get(ROWS(table), line - 1), name)
                : g_ascii_strup(name, -1);
}

void table_print(const json_t *table)
{
    size_t rows = json_array_size(ROWS(table));
    size_t columns = rows ? json_array_size(COLUMNS(table)) : 0;
    g_autofree int *widths = g_new0(int, columns);

    for (size_t line = 0; line <= rows; line++) {
        for (size_t i = 0; i < columns; i++) {
            g_autofree char *text = text_at(table, line, i);

            widths[i] = MAX(widths[i], (int)strlen(text));
        }
    }
    for (size_t line = 0; line <= rows; line++) {
        for (size_t i = 0; i < columns; i++) {
            g_autofree char *text = text_at(table, line, i);

            if (i + 1 < columns) {
                printf("%-*s  ", widths[i], text);
            } else {
                puts(text);
            }
        }
    }
}

void table_print_json(const json_t *table)
{
    g_autoptr(json_t) rows = json_array();

    for (size_t i = 0; i < json_array_size(ROWS(table)); i++) {
        const json_t *row = json_array_get(ROWS(table), i);
        json_t *ordered = json_object();

        for (size_t j = 0; j < json_array_size(COLUMNS(table)); j++) {
            json_t *cell = json_object_get(row, column_at(table, j));

            if (cell) {
                json_object_set(ordered, column_at(table, j), cell);
            }
        }
        json_array_append_new(rows, ordered);
    }
    json_dumpf(rows, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}

bool table_print_column(const json_t *table, const char *column, GError **error)
{
    if (!table_has_column(table, column, error)) {
        return false;
    }
    for (size_t i = 0; i < json_array_size(ROWS(table)); i++) {
        g_autofree char *text =
            cell_text(json_array_get(ROWS(table), i), column);

        puts(text);
    }
    return true;
}
