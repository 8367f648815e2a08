/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../common/pattern.h"
#include "../common/util.h"

#define GID_UNSET UINT64_MAX

typedef enum Kind {
    KIND_SWITCH,
    KIND_NUMBER,
    KIND_TEXT,
    KIND_CHOICE
} Kind;

typedef struct Flag {
    const char *name;
    const char *help;
    Kind kind;
    size_t offset;
    const char *value; /* for KIND_CHOICE, the choices in the enum's order */
    uint64_t min;
    uint64_t max;
} Flag;

#define SWITCH(field) KIND_SWITCH, offsetof(Options, field), "", 0, 0
#define NUMBER(field, min, max) \
    KIND_NUMBER, offsetof(Options, field), "N", min, max
#define TEXT(field, value) KIND_TEXT, offsetof(Options, field), value, 0, 0
#define CHOICE(field, list) KIND_CHOICE, offsetof(Options, field), list, 0, 0

static const Flag flags[] = {
    { "listen", "wait for the peer on this host's address",
      TEXT(listen, "HOST") },
    { "connect", "meet the peer that listens there", TEXT(connect, "HOST") },
    { "tcp-port", "where the two meet (18600)",
      NUMBER(tcp_port, 1, UINT16_MAX) },
    { "device", "RDMA device (the first)", TEXT(device, "NAME") },
    { "port", "its port (1)", NUMBER(port, 1, UINT8_MAX) },
    { "gid-index", "source GID (0, or IPv4 on RoCE)",
      NUMBER(gid_index, 0, UINT8_MAX) },
    { "timeout", "seconds to wait for progress (120)",
      NUMBER(timeout, 1, 86400) },
    { "ack-timeout", "the QPs' timeout code (19)", NUMBER(ack_timeout, 1, 31) },
    { "transport", "QP type (rc) *", CHOICE(transport, "rc|uc|ud|xrc") },
    { "ops", "operations, 'basic' or 'all' (basic) *",
      TEXT(op_names, "OP,...") },
    { "seed", "chooses all traffic (1) *", NUMBER(seed, 0, UINT64_MAX) },
    { "rounds", "batches of messages each way (16) *",
      NUMBER(rounds, 1, UINT32_MAX) },
    { "until", "count the rounds, and go on until either end has this file *",
      TEXT(until, "PATH") },
    { "max-size", "longest message (3 MiB + 1) *",
      NUMBER(max_size, 1, 256 * MIB) },
    { "exact", "make every message the longest *", SWITCH(exact) },
    { "no-empty", "send no message of 0 bytes *", SWITCH(no_empty) },
    { "spare-siw", "avoid what Linux's siw gets wrong *", SWITCH(spare_siw) },
    { "mtu", "highest path MTU (4096)", NUMBER(mtu, 256, 4096) },
    { "qps", "QPs in each thread (2) *", NUMBER(links, 1, MAX_LINKS) },
    { "threads", "threads at each end (1) *", NUMBER(threads, 1, MAX_THREADS) },
    { "srq", "receive through a shared queue", SWITCH(srq) },
    { "grh", "send global route headers *", SWITCH(grh) },
    { "multicast", "send UD to groups, without asking the SA *",
      SWITCH(multicast) },
    { "group-lid", "give the groups this LID, which switches must know *",
      NUMBER(group_lid, 0xc000, 0xfffe) },
    { "wr", "post with ibv_wr_*, not ibv_post_send", SWITCH(wr_interface) },
    { "cq-ex", "poll with ibv_start_poll, not ibv_poll_cq",
      SWITCH(extended_cq) },
    { "events", "sleep on completion events", SWITCH(events) },
    { "watch", "end at once if the adapter fails", SWITCH(watch) },
    { "iova", "register memory away from its address", SWITCH(iova) },
    { "huge-pages", "use reserved 2 MiB pages", SWITCH(huge_pages) },
    { "paging", "pin memory, or page it on demand (pinned)",
      CHOICE(paging, "pinned|explicit|implicit") },
    { "churn", "keep remapping, discarding and evicting its pages",
      SWITCH(churn) },
    { "swap", "let --churn evict to swap space, not to a file", SWITCH(swap) },
    { "sabotage", "make a fault that the check must find",
      CHOICE(sabotage, "none|payload|guard|drop") },
};

static _Noreturn void show_help(void)
{
    puts(
        "Usage: hca-check [--listen HOST | --connect HOST] [OPTION...]\n"
        "Exchanges seeded RDMA traffic with a peer, or in loopback, and checks\n"
        "every byte and completion. Both ends must agree on options with *.\n");
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
        printf("  --%s %-*s %s\n", flags[i].name,
               31 - (int)strlen(flags[i].name), flags[i].value, flags[i].help);
    }
    puts("\nOperations:");
    for (int id = 0; id < OP_COUNT; id++) {
        printf("  %s%s\n", operations[id].name,
               operations[id].optional ? "" : " (basic)");
    }
    exit(EXIT_SUCCESS);
}

/* Returns the place of `word` in a list with the given separator, or -1. */
static int find_word(const char *list, const char *separator, const char *word)
{
    for (int place = 0; *list; place++) {
        size_t length = strcspn(list, separator);

        if (length == strlen(word) && strncmp(list, word, length) == 0) {
            return place;
        }
        list += length + (list[length] != '\0');
    }
    return -1;
}

static void set_flag(Options *options, const Flag *flag, const char *text)
{
    void *field = (char *)options + flag->offset;
    int choice;

    switch (flag->kind) {
    case KIND_SWITCH:
        *(bool *)field = true;
        break;
    case KIND_NUMBER:
        *(uint64_t *)field =
            parse_number(flag->name, text, flag->min, flag->max);
        break;
    case KIND_TEXT:
        *(const char **)field = text;
        break;
    case KIND_CHOICE:
        choice = find_word(flag->value, "|", text);
        if (choice < 0) {
            fail_usage("--%s takes %s, not '%s'", flag->name, flag->value,
                       text);
        }
        *(unsigned *)field = choice;
        break;
    }
}

static bool is_possible(const Options *options, const Operation *op)
{
    return op->transports & BIT(options->transport) &&
           (options->wr_interface || !op->needs_wr_interface);
}

static unsigned ops_named(const Options *options, const char *name)
{
    bool all = strcmp(name, "all") == 0;
    bool basic = strcmp(name, "basic") == 0;
    unsigned set = 0;

    for (int id = 0; id < OP_COUNT; id++) {
        const Operation *op = &operations[id];

        if (is_possible(options, op) &&
            (all || (basic && !op->optional) || strcmp(name, op->name) == 0)) {
            set |= BIT(id);
        }
    }
    if (!set) {
        fail_usage("--ops: '%s' is unknown, or needs another --transport or "
                   "--wr; see --help",
                   name);
    }
    return set;
}

static void resolve(Options *options)
{
    char *names = NEED(strdup(options->op_names));

    for (char *rest = names; rest;) {
        options->ops |= ops_named(options, strsep(&rest, ","));
    }
    free(names);
    if (options->listen && options->connect) {
        fail_usage("give --listen at one end and --connect at the other");
    }
    if (options->multicast && options->transport != TRANSPORT_UD) {
        fail_usage("--multicast needs --transport ud");
    }
    if (options->churn && options->paging == PAGING_PINNED) {
        fail_usage("--churn needs --paging explicit or implicit");
    }
    if (options->iova && options->paging == PAGING_IMPLICIT) {
        fail_usage("--iova needs --paging pinned or explicit");
    }
    if (options->paging != PAGING_PINNED &&
        options->transport == TRANSPORT_UC) {
        fail_usage("UC loses a message at a page fault: leave --paging out");
    }
    if (!powerof2(options->mtu)) {
        fail_usage("--mtu takes 256, 512, 1024, 2048 or 4096");
    }
    options->grh |= options->multicast;
    options->srq |= options->transport == TRANSPORT_XRC;
}

void options_parse(Options *options, int argc, char **argv)
{
    struct option known[ARRAY_SIZE(flags) + 2] = {
        [ARRAY_SIZE(flags)] = { "help", no_argument, NULL, 'h' },
    };
    int found;
    int index;

    *options = (Options){
        .op_names = "basic",
        .tcp_port = 18600,
        .port = 1,
        .gid_index = GID_UNSET,
        .timeout = 120,
        .seed = 1,
        .rounds = 16,
        .max_size = 3 * MIB + 1,
        .mtu = 4096,
        .links = 2,
        .threads = 1,
    };
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
        known[i].name = flags[i].name;
        known[i].has_arg = flags[i].kind != KIND_SWITCH;
    }
    while ((found = getopt_long(argc, argv, "h", known, &index)) != -1) {
        if (found == 'h') {
            show_help();
        }
        if (found != 0) {
            fail_usage("--help lists the options");
        }
        set_flag(options, &flags[index], optarg);
    }
    if (optind < argc) {
        fail_usage("unexpected argument '%s'; see --help", argv[optind]);
    }
    resolve(options);
}

PortChoice options_port(const Options *options)
{
    return (PortChoice){
        .device = options->device,
        .port = options->port,
        .gid_index =
            options->gid_index == GID_UNSET ? ANY_GID : (int)options->gid_index,
    };
}

uint64_t options_digest(const Options *options)
{
    const uint64_t agreed[] = {
        options->transport,     options->ops,       options->seed,
        options->rounds,        options->max_size,  options->links,
        options->threads,       options->grh,       options->multicast,
        options->group_lid,     options->no_empty,  options->exact,
        options->until != NULL, options->spare_siw,
    };
    uint64_t digest = 0;

    for (size_t i = 0; i < ARRAY_SIZE(agreed); i++) {
        uint64_t state = digest ^ agreed[i];

        digest = random_next(&state);
    }
    return digest;
}
