/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-verbs: runs scenarios by name. */
#include <getopt.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

#define NAME_BYTES 160
#define USAGE                                                          \
    "Usage: hca-verbs [--device NAME] [--port N] [--timeout SECONDS] " \
    "[--probe | [--list] GROUP[/SCENARIO]...]"

static const struct {
    const char *name;
    const Scenario *scenarios;
    /* These need hca-ctl or a helper, and disturb others on the adapter. */
    bool only_if_named;
} groups[] = {
    { "card", card_scenarios, true },
    { "cq", cq_scenarios, false },
    { "datagram", datagram_scenarios, false },
    { "error", error_scenarios, false },
    { "fault", fault_scenarios, true },
    { "loss", loss_scenarios, true },
    { "memory", memory_scenarios, false },
    { "paging", paging_scenarios, false },
    { "process", process_scenarios, false },
    { "qp", qp_scenarios, false },
    { "raw", raw_scenarios, false },
    { "srq", srq_scenarios, false },
    { "tag", tag_scenarios, false },
    { "window", window_scenarios, false },
};

Adapter adapter;
int patience_seconds = 60;
static PortChoice port = { .port = 1, .gid_index = ANY_GID };
static char current_case[NAME_BYTES];

void in_case(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(current_case, sizeof(current_case), format, args);
    va_end(args);
}

void fail_case(const char *format, ...)
{
    char text[2 * NAME_BYTES];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    fail("%s%s%s", current_case, *current_case ? ": " : "", text);
}

void expect_equal(int64_t actual, int64_t expected, const char *text,
                  const char *file, int line)
{
    if (actual != expected) {
        fail_case("%s:%d: %s is %" PRId64 ", expected %" PRId64, file, line,
                  text, actual, expected);
    }
}

void keep_waiting(double start, const char *what)
{
    if (now_seconds() > start + patience_seconds) {
        fail_case("timed out waiting for %s", what);
    }
    sched_yield();
}

pid_t spawn(void (*body)(void))
{
    pid_t child;

    fflush(stdout);
    child = SYS(fork());
    if (!child) {
        SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
        alarm(4 * patience_seconds);
        adapter_open(&adapter, &port);
        body();
        exit(EXIT_SUCCESS);
    }
    return child;
}

int reap(pid_t child)
{
    int status = 0;

    SYS(waitpid(child, &status, 0));
    return status;
}

static bool run(const char *name, void (*body)(void))
{
    int status = reap(spawn(body));

    printf("%s %s", status ? "FAILED" : "ok", name);
    if (WIFSIGNALED(status)) {
        printf(": %s", strsignal(WTERMSIG(status)));
    }
    putchar('\n');
    return !status;
}

static void require_ethernet(void)
{
    exit(adapter.port.link_layer != IBV_LINK_LAYER_ETHERNET);
}

static bool runs_unnamed(size_t group)
{
    return !groups[group].only_if_named &&
           (groups[group].scenarios != raw_scenarios ||
            !reap(spawn(require_ethernet)));
}

/* Runs or lists a scenario, a group, or all for NULL; returns the failures. */
static int visit(const char *wanted, bool list)
{
    int found = 0;
    int failures = 0;

    for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
        if (!wanted && !list && !runs_unnamed(i)) {
            continue;
        }
        for (const Scenario *row = groups[i].scenarios; row->name; row++) {
            char name[NAME_BYTES];

            snprintf(name, sizeof(name), "%s/%s", groups[i].name, row->name);
            if (wanted && strcmp(wanted, name) != 0 &&
                strcmp(wanted, groups[i].name) != 0) {
                continue;
            }
            found++;
            if (list) {
                puts(name);
            } else {
                failures += !run(name, row->run);
            }
        }
    }
    if (!found) {
        fail_usage("no scenario or group is called '%s'; --list names them",
                   wanted);
    }
    return failures;
}

int main(int argc, char **argv)
{
    static const struct option known[] = {
        { "device", required_argument, NULL, 'd' },
        { "port", required_argument, NULL, 'p' },
        { "timeout", required_argument, NULL, 't' },
        { "list", no_argument, NULL, 'l' },
        { "probe", no_argument, NULL, 'r' },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };
    bool list = false;
    bool probing = false;
    int failures = 0;
    int found;

    while ((found = getopt_long(argc, argv, "", known, NULL)) != -1) {
        switch (found) {
        case 'd':
            port.device = optarg;
            break;
        case 'p':
            port.port = parse_number("port", optarg, 1, UINT8_MAX);
            break;
        case 't':
            patience_seconds = (int)parse_number("timeout", optarg, 1, 3600);
            break;
        case 'l':
            list = true;
            break;
        case 'r':
            probing = true;
            break;
        case 'h':
            puts(USAGE);
            return 0;
        default:
            fail_usage(USAGE);
        }
    }
    if (probing) {
        return !probe();
    }
    do {
        failures += visit(argv[optind], list);
    } while (++optind < argc);
    return failures != 0;
}
