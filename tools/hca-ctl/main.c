/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-ctl: injects faults into adapters, and shows what is inside them. */
#include "base/options.h"
#include "base/text.h"
#include "guest.h"
#include "power.h"
#include "rules.h"
#include "table.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_USAGE 2
#define VIEWS                                                               \
    "ports functions qps cqs srqs keys connections counters faults errors " \
    "findings waits refusals"

static const char summary[] =
    "  RULE                      Inject a fault, such as: link down, link up,\n"
    "                            drop rate=1%, fatal\n"
    "                            (see docs/reference/faults.md)\n"
    "  load FILE                 Inject the rules in a file, all or none\n"
    "  check FILE                Only check them\n"
    "  faults                    List the faults with their hits\n"
    "  clear [ID...]             Remove all faults, or these\n"
    "  show VIEW [COLUMN=VALUE...]\n"
    "                            Show " VIEWS "\n"
    "  why [COLUMN=VALUE...]     Explain the latest errors, the findings of\n"
    "                            strict mode, and what is stuck\n"
    "  power off|on|cycle        Switch the node that --node names";

static struct {
    char *node;
    char *rail;
    char *port;
    gboolean json;
    char *column;
    char *run_directory;
    char *qmp;
    char *device;
    GStrv words;
} given;

/* GLib leaves only file names unconverted, whatever the locale. */
#define TEXT G_OPTION_ARG_FILENAME
static const GOptionEntry entries[] = {
    { "node", 0, 0, TEXT, &given.node,
      "The node (by default your own, and 1 on the host)", "N|all" },
    { "rail", 0, 0, TEXT, &given.rail, "The rail (by default all)", "N" },
    { "port", 0, 0, TEXT, &given.port, "The same as port=N", "N" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &given.json, "Print JSON", NULL },
    { "column", 0, 0, TEXT, &given.column, "Print only this column's values",
      "NAME" },
    { "run-dir", 0, 0, TEXT, &given.run_directory,
      "On the host: the --run-dir of run-vm.sh (or set HCA_RUN_DIR)", "DIR" },
    { "qmp", 0, 0, TEXT, &given.qmp, "On the host: any QEMU's QMP socket",
      "SOCKET" },
    { "device", 0, 0, TEXT, &given.device,
      "One adapter, by QEMU's id or the guest's name", "ID" },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.words, NULL,
      "COMMAND" },
    { NULL, 0, 0, 0, NULL, NULL, NULL },
};

static bool parse_options(int argc, char **argv, GError **error)
{
    if (!hca_options_parse(summary, entries, argc, argv, error)) {
        return false;
    }
    if (guest_node() && (given.qmp || given.run_directory)) {
        return FAIL(error, CTL_USAGE,
                    "--qmp and --run-dir are for the host: leave them out");
    }
    if (given.qmp && given.run_directory) {
        return FAIL(error, CTL_USAGE, "give --qmp or --run-dir, not both");
    }
    if (given.rail && given.device) {
        return FAIL(error, CTL_USAGE, "give --rail or --device, not both");
    }
    if (given.json && given.column) {
        return FAIL(error, CTL_USAGE, "give --json or --column, not both");
    }
    return given.words ||
           FAIL(error, CTL_USAGE, "name a command or a rule (see --help)");
}

/* The launcher leaves a link to this program in its run directory. */
static char *directory_of_run(const char *program)
{
    g_autofree char *beside = g_path_get_dirname(program);
    g_autofree char *socket = g_build_filename(beside, "node1-qmp.sock", NULL);

    if (given.run_directory) {
        return g_strdup(given.run_directory);
    }
    return strchr(program, '/') && g_file_test(socket, G_FILE_TEST_EXISTS)
               ? g_steal_pointer(&beside)
               : g_strdup(getenv("HCA_RUN_DIR"));
}

static bool find_nodes(Nodes *nodes, const char *program, GError **error)
{
    g_autofree char *directory = directory_of_run(program);
    const char *node = given.node ? given.node : guest_node();
    unsigned rail;

    if (given.rail) {
        if (!rail_parse(given.rail, &rail, error)) {
            return false;
        }
        given.device = g_strdup_printf("hca%u", rail - 1);
    }
    nodes->device = given.device;
    if (given.qmp) {
        g_ptr_array_add(nodes->sockets, g_strdup(given.qmp));
    } else if (!directory) {
        return FAIL(error, CTL_USAGE,
                    "name the machines, with --run-dir DIR or --qmp SOCKET");
    } else if (!nodes_find(nodes, directory, error)) {
        return false;
    }
    return nodes_parse(nodes, node ? node : "1", &nodes->chosen, error);
}

static json_t *fetch_rows(const Nodes *nodes, const char *view,
                          char **conditions, GError **error)
{
    bool why = strcmp(view, "why") == 0;
    g_autoptr(json_t) table = why ? table_fetch_trouble(nodes, error)
                                  : table_fetch(nodes, view, error);
    g_autofree char *port = g_strconcat("port=", given.port, NULL);

    if (!table || (given.port && !table_filter(table, port, error))) {
        return NULL;
    }
    for (; *conditions; conditions++) {
        if (!table_filter(table, *conditions, error)) {
            return NULL;
        }
    }
    if (why || strcmp(view, "errors") == 0) {
        table_ask_peers(table, nodes);
    }
    return g_steal_pointer(&table);
}

static bool print_view(const Nodes *nodes, const char *view, char **conditions,
                       void (*print)(const json_t *table), GError **error)
{
    g_autoptr(json_t) table = fetch_rows(nodes, view, conditions, error);

    if (table && given.column) {
        return table_print_column(table, given.column, error);
    }
    if (table) {
        (given.json ? table_print_json : print)(table);
    }
    return table;
}

static bool show(const Nodes *nodes, char **words, GError **error)
{
    g_auto(GStrv) views = g_strsplit(VIEWS, " ", -1);

    if (!words[1] || !g_strv_contains((const char **)views, words[1])) {
        return FAIL(error, CTL_USAGE, "show needs one of: " VIEWS);
    }
    return print_view(nodes, words[1], words + 2, table_print, error);
}

static bool list_faults(const Nodes *nodes, char **words, GError **error)
{
    return print_view(nodes, "faults", words + 1, table_print, error);
}

static bool explain(const Nodes *nodes, char **words, GError **error)
{
    return print_view(nodes, "why", words + 1, table_print_errors, error);
}

static bool load(const Nodes *nodes, char **words, GError **error)
{
    g_autofree char *text = NULL;

    if (!words[1] || words[2] || given.port) {
        return FAIL(error, CTL_USAGE, "%s takes one file, and no --port",
                    words[0]);
    }
    /* A guest names a file of its own, which comes as our input. */
    text = rules_read(guest_node() ? "-" : words[1], error);
    if (!text ||
        !rules_apply(nodes, text, strcmp(words[0], "check") == 0, error)) {
        g_prefix_error(error, "%s: ", words[1]);
        return false;
    }
    return true;
}

static bool inject(const Nodes *nodes, char **words, GError **error)
{
    static const char only_line[] = "line 1: ";
    g_autofree char *joined = g_strjoinv(" ", words);
    g_autofree char *rule =
        g_strconcat(joined, given.port ? " port=" : NULL, given.port, NULL);
    g_autofree char *text = g_utf8_make_valid(rule, -1);
    char *message;

    if (rules_apply(nodes, text, false, error)) {
        return true;
    }
    message = (*error)->message;
    if (!strchr(text, '\n') && g_str_has_prefix(message, only_line)) {
        (*error)->message = g_strdup(message + strlen(only_line));
        g_free(message);
    }
    return false;
}

static bool power(const Nodes *nodes, char **words, GError **error)
{
    if (!given.node || given.qmp || given.port || given.device) {
        return FAIL(error, CTL_USAGE,
                    "power switches whole nodes of a run: give --node, and no "
                    "--qmp, --port or --device");
    }
    return power_switch(nodes, words, error);
}

static bool run(const Nodes *nodes, GError **error)
{
    static const struct {
        const char *name;
        bool (*run)(const Nodes *nodes, char **words, GError **error);
    } commands[] = {
        { "show", show }, { "faults", list_faults }, { "why", explain },
        { "load", load }, { "check", load },         { "power", power },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(given.words[0], commands[i].name) == 0) {
            return commands[i].run(nodes, given.words, error);
        }
    }
    return inject(nodes, given.words, error);
}

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) sockets = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    g_autofree char *message = NULL;
    Nodes nodes = { .sockets = sockets };

    (void)setlocale(LC_CTYPE, "C.UTF-8");
    if (guest_node()) {
        guest_set_limits();
    }
    if (parse_options(argc, argv, &error) &&
        find_nodes(&nodes, argv[0], &error) && run(&nodes, &error)) {
        return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    message = hca_text_printable(error->message);
    (void)fprintf(stderr, "hca-ctl: %s\n", message);
    return error->domain == G_OPTION_ERROR ||
                   g_error_matches(error, CTL_ERROR, CTL_USAGE)
               ? EXIT_USAGE
               : EXIT_FAILURE;
}
