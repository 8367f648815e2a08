/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A view of the chosen nodes: {"columns": [NAME...], "rows": [{...}...]}. */
#ifndef HCA_CTL_TABLE_H
#define HCA_CTL_TABLE_H

#include "nodes.h"

/* Its rows have a "node", which is a column only if all nodes are chosen. */
json_t *table_fetch(const Nodes *nodes, const char *view, GError **error);
bool table_add_node(json_t *table, const Nodes *nodes, unsigned node,
                    const char *view, GError **error);
/* Keeps the rows that have this value, given as COLUMN=VALUE. */
bool table_filter(json_t *table, const char *condition, GError **error);
/* The rows of both. Those of `part` are not copied. */
void table_append(json_t *table, const json_t *part);
/* The errors, the findings, and the waits that do not end by themselves. */
json_t *table_fetch_trouble(const Nodes *nodes, GError **error);
/* Adds to each remote error or wait what the other end knows of it. */
void table_ask_peers(json_t *errors, const Nodes *nodes);

void table_print(const json_t *table);
void table_print_json(const json_t *table);
bool table_print_column(const json_t *table, const char *column,
                        GError **error);
void table_print_errors(const json_t *errors);

/* A cell as text, for the caller to free. */
char *cell_text(const json_t *row, const char *column);
/* Fails unless the column exists, or there is no row to tell by. */
bool table_has_column(const json_t *table, const char *column, GError **error);

#define ROWS(table) json_object_get(table, "rows")
#define COLUMNS(table) json_object_get(table, "columns")

#endif
