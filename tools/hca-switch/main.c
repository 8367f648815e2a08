/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-switch: holds one switch, or a whole topology, for VMs to plug into. */
#include "base/main_loop.h"
#include "base/options.h"
#include "fabric/bridge.h"
#include "link/paused_peers.h"
#include "link/capture.h"
#include "output.h"
#include "picture.h"
#include "state.h"

#include <glib-unix.h>
#include <inttypes.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_PORTS 36
#define KEPT_HEAP (16 << 20)
/* Of the main loop, for the packets within the fabric to come out. */
#define DRAINING_TURNS 10000
/* A packet takes a task for each hop, and need not wait for poll() at each. */
#define TASKS_PER_TURN 256
#define GUID_LOCAL (0x02ULL << 56)

static struct {
    char *topology;
    int ports;
    GStrv cables; /* of the one switch */
    GStrv plugs;
    GStrv adapters;
    char *capture;
    char *draw;
    char *save;
    char *load;
    gboolean ethernet;
    gboolean ecn;
    gboolean lossy;
    gboolean check;
    gboolean print;
    gboolean list;
    gboolean includes;
} given = { .ports = -1 };

/* Names from a file are bytes, and GLib leaves only file names unconverted. */
static const GOptionEntry entries[] = {
    { "topology", 0, 0, G_OPTION_ARG_FILENAME, &given.topology,
      "Hold the fabric in this ibnetdiscover output or ibsim net file",
      "FILE" },
    { "ethernet", 0, 0, G_OPTION_ARG_NONE, &given.ethernet,
      "Be a learning Ethernet switch, for RoCE and iWARP ports", NULL },
    { "ecn", 0, 0, G_OPTION_ARG_NONE, &given.ecn,
      "With --ethernet, mark frames that join a long queue", NULL },
    { "lossy", 0, 0, G_OPTION_ARG_NONE, &given.lossy,
      "With --ethernet, drop frames instead of pausing their senders", NULL },
    { "ports", 0, 0, G_OPTION_ARG_INT, &given.ports,
      "Ports of the one switch (36, or as many as there are cables)", "N" },
    { "cable", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.plugs,
      "Let a VM take an adapter's place, or a switch's free port",
      "NODE:PORT=CABLE" },
    { "adapter", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.adapters,
      "Leave this adapter out; with --list, list only these", "NODE" },
    { "capture", 0, 0, G_OPTION_ARG_FILENAME, &given.capture,
      "Write the cables' packets to a pcap file; SIGUSR1 stops it and SIGUSR2 goes on",
      "FILE" },
    { "draw", 0, 0, G_OPTION_ARG_FILENAME, &given.draw,
      "Keep a drawing of the links and their states (.svg, .png, .dot)",
      "FILE" },
    { "save", 0, 0, G_OPTION_ARG_FILENAME, &given.save,
      "On SIGINT or SIGTERM, write the switches' state to this file", "FILE" },
    { "load", 0, 0, G_OPTION_ARG_FILENAME, &given.load,
      "Go on from a saved state; the other options must be as they were",
      "FILE" },
    { "check", 0, 0, G_OPTION_ARG_NONE, &given.check,
      "Read the topology, draw it if asked, and exit", NULL },
    { "print", 0, 0, G_OPTION_ARG_NONE, &given.print,
      "Print the topology as it was understood, and exit", NULL },
    { "list", 0, 0, G_OPTION_ARG_NONE, &given.list,
      "List the linked ports of the hosts' adapters, and exit", NULL },
    { "includes", 0, 0, G_OPTION_ARG_NONE, &given.includes,
      "List where included files were looked for, and exit", NULL },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.cables,
      NULL, "[CABLE...]" },
    { NULL, 0, 0, 0, NULL, NULL, NULL },
};

typedef struct Program {
    HcaMachine *machine;
    HcaPauseRelay *absences;
    GPtrArray *cables;
    HcaTopology *topology;
    HcaFabric *fabric;
    HcaBridge *bridge;
    HcaCapture *capture;
    HcaTap tap;
    bool capturing;
    Picture *picture;
    bool stopping;
} Program;

#define MISUSE(error, ...)                                                   \
    (g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, __VA_ARGS__), \
     false)

static unsigned length_of(GStrv words)
{
    return words ? g_strv_length(words) : 0;
}

static bool only_reads(void)
{
    return given.check || given.print || given.list || given.includes;
}

static bool parse_options(int argc, char **argv, GError **error)
{
    static const char summary[] =
        "Holds one switch, with a CABLE on each port, or a topology.\n"
        "A CABLE is the path of a socket, tcp-listen:[HOST:]PORT or tcp:HOST:PORT.\n"
        "TCP listens on loopback unless HOST is given. On any other address, both ends\n"
        "must add :secret=FILE.";
    int cables;

    if (!hca_options_parse(summary, entries, argc, argv, error)) {
        return false;
    }
    cables = (int)length_of(given.cables);
    if (given.ethernet) {
        return (cables && given.ports == -1 && !given.topology &&
                !given.plugs && !given.adapters && !given.draw &&
                !only_reads()) ||
               MISUSE(
                   error,
                   "--ethernet takes some cables, and no other option but --ecn, --lossy, --capture, --save and --load");
    }
    if (given.ecn || given.lossy) {
        return MISUSE(error, "--ecn and --lossy need --ethernet");
    }
    if (given.topology) {
        return (!cables && given.ports == -1) ||
               MISUSE(
                   error,
                   "--topology takes neither --ports nor plain cables: use --cable NODE:PORT=CABLE");
    }
    if (!cables && !given.plugs) {
        return MISUSE(error, "name some cables, or a --topology (see --help)");
    }
    if (given.ports == -1) {
        given.ports = MAX(cables, DEFAULT_PORTS);
    }
    return (given.ports >= MAX(cables, 1) &&
            given.ports <= HCA_MAX_SWITCH_PORTS) ||
           MISUSE(
               error,
               "cannot make a switch of %d ports for %d cables: --ports goes up to %d, and each cable needs one",
               given.ports, cables, HCA_MAX_SWITCH_PORTS);
}

/* Its GUID is random, as it may be cabled to another of its kind. */
static HcaTopology *one_switch(GError **error)
{
    uint64_t guid = GUID_LOCAL | (uint64_t)g_random_int() << 16;
    g_autofree char *text = g_strdup_printf(
        "switchguid=%" PRIx64 "\nSwitch %d \"switch\" # \"hca-switch\"", guid,
        given.ports);

    return hca_topology_parse("switch", text, strlen(text), error);
}

static const HcaTopologyNode *find_adapter(const Program *program,
                                           const char *name, GError **error)
{
    const HcaTopologyNode *node =
        hca_topology_find(program->topology, name, error);

    if (node && node->type != HCA_NODE_ADAPTER) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                    "'%s' is not an adapter: name a Ca or Hca", name);
        return NULL;
    }
    return node;
}

static void list_adapter(const HcaTopologyNode *node)
{
    for (unsigned number = 1; number <= node->port_count; number++) {
        const HcaTopologyPort *port = &node->ports[number];

        if (port->peer) {
            printf("0x%016" PRIx64 "\t%u\t%u\t0x%016" PRIx64
                   "\t%u\t0x%016" PRIx64 "\t%u\t",
                   node->guid, node->port_count, number, port->guid,
                   port->subnet, port->peer->guid, port->peer_port);
            print_data(node->description);
            putchar('\n');
        }
    }
}

static void list_includes(const GPtrArray *paths)
{
    for (unsigned i = 0; i < paths->len; i++) {
        g_autofree char *encoded =
            g_uri_escape_string(paths->pdata[i], "/", false);

        puts(encoded);
    }
}

static bool list_adapters(const Program *program, GError **error)
{
    const GPtrArray *nodes = program->topology->nodes;

    for (unsigned i = 0; i < length_of(given.adapters); i++) {
        const HcaTopologyNode *node =
            find_adapter(program, given.adapters[i], error);

        if (!node) {
            return false;
        }
        if (hca_is_aggregation_node(node)) {
            return MISUSE(
                error,
                "'%s' is a switch's aggregation node: name the adapter of a host",
                given.adapters[i]);
        }
        list_adapter(node);
    }
    for (unsigned i = 0; !given.adapters && i < nodes->len; i++) {
        const HcaTopologyNode *node = nodes->pdata[i];

        if (node->type == HCA_NODE_ADAPTER && !hca_is_aggregation_node(node)) {
            list_adapter(node);
        }
    }
    return true;
}

static HcaLink *open_cable(Program *program, const char *name, GError **error)
{
    HcaLink *link = (given.load ? hca_cable_prepare
                                : hca_cable_new)(program->machine, name, error);

    if (link) {
        hca_pause_relay_add(program->absences, link);
        g_ptr_array_add(program->cables, link);
    }
    return link;
}

static bool plug(Program *program, const HcaTopologyNode *node, unsigned port,
                 const char *cable, GError **error)
{
    HcaLink *link = node ? open_cable(program, cable, error) : NULL;

    return link && hca_fabric_plug(program->fabric, node, port, link, error);
}

static bool plug_as_told(Program *program, const char *text, GError **error)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("^(.+?):(\\d{1,3})=(.+)$", text, G_REGEX_RAW, 0);

    if (g_strv_length(parts) < 4) {
        return MISUSE(error, "--cable %s: write NODE:PORT=CABLE", text);
    }
    return plug(program, hca_topology_find(program->topology, parts[1], error),
                (unsigned)g_ascii_strtoull(parts[2], NULL, 10), parts[3],
                error);
}

static bool plug_all(Program *program, GError **error)
{
    for (unsigned i = 0; i < length_of(given.adapters); i++) {
        const HcaTopologyNode *node =
            find_adapter(program, given.adapters[i], error);

        if (!node) {
            return false;
        }
        hca_fabric_omit_adapter(program->fabric, node);
    }
    for (unsigned i = 0; i < length_of(given.cables); i++) {
        if (!plug(program, program->topology->nodes->pdata[0], i + 1,
                  given.cables[i], error)) {
            return false;
        }
    }
    for (unsigned i = 0; i < length_of(given.plugs); i++) {
        if (!plug_as_told(program, given.plugs[i], error)) {
            return false;
        }
    }
    return true;
}

static void record(HcaTap *tap, unsigned port, const HcaPacket *packet,
                   bool sent)
{
    Program *program = HCA_CONTAINER(tap, Program, tap);

    if (program->capturing) {
        hca_capture_packet(program->capture, 0, packet);
    }
}

static void record_frame(void *opaque, const HcaFrame *frame)
{
    Program *program = opaque;

    if (program->capturing) {
        hca_capture_frame(program->capture, 0, frame);
    }
}

static gboolean set_flag(void *flag)
{
    *(bool *)flag = true;
    return G_SOURCE_CONTINUE;
}

static HcaShortcuts *shortcuts_of(Program *program)
{
    return program->bridge ? hca_bridge_shortcuts(program->bridge)
                           : hca_fabric_shortcuts(program->fabric);
}

static gboolean set_capturing(Program *program, bool capturing)
{
    program->capturing = program->capture && capturing;
    hca_shortcuts_forbid(shortcuts_of(program), program->capturing);
    return G_SOURCE_CONTINUE;
}

static gboolean start_capturing(void *program)
{
    return set_capturing(program, true);
}

static gboolean stop_capturing(void *program)
{
    return set_capturing(program, false);
}

static bool draw(Program *program, GError **error)
{
    return !given.draw ||
           (program->picture = picture_new(program->fabric, given.draw, error));
}

static void set_cables_paused(Program *program, bool paused)
{
    for (unsigned i = 0; i < program->cables->len; i++) {
        hca_link_set_paused(program->cables->pdata[i], paused);
    }
}

static bool load(Program *program, const HcaStateField *fields, void *owner,
                 GError **error)
{
    if (given.load &&
        !state_load(given.load, program->machine, fields, owner, error)) {
        return false;
    }
    set_cables_paused(program, false);
    return true;
}

static bool save(Program *program, GError **error)
{
    unsigned turns = 0;

    hca_shortcuts_forbid(shortcuts_of(program), true);
    set_cables_paused(program, true);
    while (turns < DRAINING_TURNS && g_main_context_iteration(NULL, false)) {
        turns++;
    }
    return given.ethernet
               ? state_save(given.save, program->machine, hca_bridge_fields,
                            program->bridge, error)
               : state_save(given.save, program->machine, hca_fabric_fields,
                            program->fabric, error);
}

static bool start_fabric(Program *program, GError **error)
{
    if (!plug_all(program, error) ||
        (given.capture && !(program->capture = hca_capture_open(
                                program->machine, given.capture, error)))) {
        return false;
    }
    hca_fabric_start(program->fabric, program->capture ? &program->tap : NULL);
    return load(program, hca_fabric_fields, program->fabric, error) &&
           draw(program, error);
}

static bool start_bridge(Program *program, GError **error)
{
    program->bridge = hca_bridge_new(
        program->machine, (HcaBridgePolicy){ given.ecn, given.lossy },
        record_frame, program);
    for (GStrv cable = given.cables; *cable; cable++) {
        HcaLink *link = open_cable(program, *cable, error);

        if (!link) {
            return false;
        }
        hca_bridge_plug(program->bridge, link);
    }
    return (!given.capture || (program->capture = hca_capture_open_ethernet(
                                   program->machine, given.capture, error))) &&
           load(program, hca_bridge_fields, program->bridge, error);
}

static bool serve(Program *program, GError **error)
{
    g_unix_signal_add(SIGINT, set_flag, &program->stopping);
    g_unix_signal_add(SIGTERM, set_flag, &program->stopping);
    g_unix_signal_add(SIGUSR1, stop_capturing, program);
    g_unix_signal_add(SIGUSR2, start_capturing, program);
    signal(SIGPIPE, SIG_IGN);
    if (!(given.ethernet ? start_bridge : start_fabric)(program, error)) {
        return false;
    }
    start_capturing(program);
    puts("ready");
    fflush(stdout);
    while (!program->stopping) {
        g_main_context_iteration(NULL, true);
    }
    return !given.save || save(program, error);
}

static bool run(Program *program, GError **error)
{
    if (given.ethernet) {
        return serve(program, error);
    }
    program->topology = given.topology
                            ? hca_topology_load(given.topology, error)
                            : one_switch(error);
    if (!program->topology) {
        return false;
    }
    for (unsigned i = 0; i < program->topology->warnings->len; i++) {
        program->machine->log(program->machine, HCA_LOG_WARNING,
                              program->topology->warnings->pdata[i]);
    }
    program->fabric = hca_fabric_new(program->machine, program->topology);
    if (!only_reads()) {
        return serve(program, error);
    }
    if (given.print) {
        g_autofree char *text = hca_topology_write(program->topology);

        print_data(text);
    }
    if (given.includes) {
        list_includes(program->topology->includes);
    }
    return (!given.list || list_adapters(program, error)) &&
           draw(program, error) &&
           ((fflush(stdout) == 0 && !ferror(stdout)) ||
            MISUSE(error, "cannot write the output"));
}

static void log_line(HcaMachine *machine, HcaLogKind kind, const char *line)
{
    print_message(line);
}

int main(int argc, char **argv)
{
    HcaMachine machine = hca_main_loop_machine();
    Program program = { .machine = &machine,
                        .absences = hca_pause_relay_new(),
                        .cables = g_ptr_array_new(),
                        .tap = { record } };
    g_autoptr(GError) error = NULL;

    hca_main_loop_init(TASKS_PER_TURN);
    machine.log = log_line;
    setlocale(LC_CTYPE, "");
    /* Or each waiting burst would be faulted in, and given back. */
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP);
    if (!parse_options(argc, argv, &error) || !run(&program, &error)) {
        print_message(error->message);
    }
    g_clear_pointer(&program.picture, picture_free);
    g_clear_pointer(&program.fabric, hca_fabric_free);
    g_clear_pointer(&program.bridge, hca_bridge_free);
    g_clear_pointer(&program.capture, hca_capture_close);
    g_clear_pointer(&program.topology, hca_topology_free);
    hca_pause_relay_free(program.absences);
    g_ptr_array_unref(program.cables);
    hca_main_loop_fini();
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
