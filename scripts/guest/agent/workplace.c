/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives a command the root, the variables and the working directory that the
 * steps of scripts/guest/workplace.sh have left for it.
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent.h"

static void load_environment(void)
{
    FILE *file = fopen("/run/hca/environment", "re");

    while (file) {
        char *variable = NULL;
        size_t size = 0;

        if (getdelim(&variable, &size, '\0', file) < 0) {
            free(variable);
            (void)fclose(file);
            return;
        }
        putenv(variable);
    }
}

void enter_workplace(void)
{
    load_environment();
    if (chroot("/run/hca/root") < 0 && errno != ENOENT) {
        err(EXIT_AGENT_FAILED, "cannot enter --root");
    }
    if (chdir("/share") < 0 && chdir("/root") < 0 && chdir("/") < 0) {
        err(EXIT_AGENT_FAILED, "no working directory");
    }
}
