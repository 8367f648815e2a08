/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * hca-rping: runs rping, and judges it by the pings that it has checked.
 *
 * rping's own status is wrong both ways. At its end it closes the event channel
 * under a thread that still reads it, which may then exit with 255. And it
 * exits with 0 if the peer leaves before all pings are done.
 */
#include "../common/util.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define RPING_OPTIONS "+a:I:Pp:C:S:t:scvVdq"
#define USAGE "usage: hca-rping -C COUNT {-s | -c} [rping's options, but -P]"

typedef struct Options {
    uint64_t count;
    bool server;
    bool verbose;
} Options;

static Options parse_options(int argc, char **argv)
{
    Options options = { 0 };
    int letter;

    while ((letter = getopt(argc, argv, RPING_OPTIONS)) != -1) {
        if (letter == '?' || letter == 'P') {
            fail_usage(USAGE);
        }
        if (letter == 'C') {
            options.count = parse_number("-C", optarg, 1, INT32_MAX);
        }
        options.server |= letter == 's';
        options.verbose |= letter == 'v';
    }
    if (!options.count || optind < argc) {
        fail_usage(USAGE);
    }
    return options;
}

/* Returns its output. With -V, a client prints a ping after comparing it. */
static FILE *start_rping(int argc, char **argv)
{
    char *first[] = { "stdbuf", "-oL", "rping", "-V", "-v" };
    char **words = NEED(calloc(ARRAY_SIZE(first) + argc, sizeof(*words)));
    int ends[2];

    memcpy(words, first, sizeof(first));
    memcpy(words + ARRAY_SIZE(first), argv + 1, argc * sizeof(*words));
    SYS(pipe(ends));
    if (SYS(fork()) == 0) {
        SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
        SYS(dup2(ends[1], STDOUT_FILENO));
        SYS(execvp(words[0], words));
    }
    free(words);
    close(ends[1]);
    return NEED(fdopen(ends[0], "r"));
}

/* Only those that come in their order count. */
static uint64_t count_pings(FILE *output, const Options *options)
{
    uint64_t pings = 0;
    char *line = NULL;
    size_t size = 0;

    while (getline(&line, &size, output) > 0) {
        char next[64];
        int length =
            snprintf(next, sizeof(next), "%sping data: rdma-ping-%" PRIu64 ":",
                     options->server ? "server " : "", pings);
        bool is_next = strncmp(line, next, length) == 0;

        pings += is_next;
        if (!is_next || options->verbose) {
            fputs(line, stdout);
            fflush(stdout);
        }
    }
    free(line);
    fclose(output);
    return pings;
}

int main(int argc, char **argv)
{
    Options options = parse_options(argc, argv);
    uint64_t pings = count_pings(start_rping(argc, argv), &options);
    int status;

    SYS(wait(&status));
    if (WIFSIGNALED(status)) {
        fail("rping died: %s", strsignal(WTERMSIG(status)));
    }
    if (pings != options.count) {
        fail("%" PRIu64 " of %" PRIu64 " pings passed", pings, options.count);
    }
    printf("ok: pings=%" PRIu64 "\n", pings);
    return 0;
}
