/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bounds the host's time and memory that one call of a guest can take. */
#include "guest.h"

#include <glib.h>
#include <jansson.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_SECONDS 90
/* All that is printed is first held as JSON, so this bounds the output too. */
#define MAX_JSON_MIB 512

static size_t json_bytes;

static void give_up(const char *message)
{
    G_GNUC_UNUSED ssize_t written =
        write(STDERR_FILENO, message, strlen(message));

    _exit(EXIT_FAILURE);
}

static void time_is_up(G_GNUC_UNUSED int signal_number)
{
    give_up("hca-ctl: a guest's call may take " G_STRINGIFY(
        MAX_SECONDS) " s: ask for less, or ask on the host\n");
}

static void *allocate_json(size_t size)
{
    void *block =
        json_bytes + size <= (size_t)MAX_JSON_MIB << 20 ? malloc(size) : NULL;

    if (!block) {
        give_up("hca-ctl: a guest's call may take " G_STRINGIFY(
            MAX_JSON_MIB) " MiB: ask for less, or ask on the host\n");
    }
    json_bytes += malloc_usable_size(block);
    return block;
}

static void free_json(void *block)
{
    json_bytes -= malloc_usable_size(block);
    free(block);
}

const char *guest_node(void)
{
    return getenv("HCA_CTL_GUEST");
}

void guest_set_limits(void)
{
    json_set_alloc_funcs(allocate_json, free_json);
    (void)signal(SIGALRM, time_is_up);
    alarm(MAX_SECONDS);
}
