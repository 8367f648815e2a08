/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Scenarios on plain libibverbs, in loopback on one port. Each runs in a
 * process of its own and leaves its objects for the kernel to destroy.
 */
#ifndef VERBS_SCENARIO_H
#define VERBS_SCENARIO_H

#include <sys/types.h>

#include "../common/adapter.h"
#include "../common/pattern.h"
#include "../common/util.h"

/* How long anything may take, even on a loaded host. */
extern int patience_seconds;

typedef struct Scenario {
    const char *name;
    void (*run)(void);
} Scenario;

/* Each table ends with an empty row. */
extern const Scenario card_scenarios[];
extern const Scenario cq_scenarios[];
extern const Scenario datagram_scenarios[];
extern const Scenario error_scenarios[];
extern const Scenario fault_scenarios[];
extern const Scenario loss_scenarios[];
extern const Scenario memory_scenarios[];
extern const Scenario paging_scenarios[];
extern const Scenario process_scenarios[];
extern const Scenario qp_scenarios[];
extern const Scenario raw_scenarios[];
extern const Scenario srq_scenarios[];
extern const Scenario tag_scenarios[];
extern const Scenario window_scenarios[];

/* Prints the limits and features that the adapter really grants. */
bool probe(void);

extern Adapter adapter;

/* Runs `body` in a new process, with a context of its own in `adapter`. */
pid_t spawn(void (*body)(void));
int reap(pid_t child);

/* Names the case that a loop is in, for the report of a failure. */
void in_case(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_case(const char *format, ...)
    __attribute__((format(printf, 1, 2)));

#define EXPECT(condition) \
    expect_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define EXPECT_EQ(actual, expected)                                         \
    expect_equal((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, \
                 __LINE__)

void expect_equal(int64_t actual, int64_t expected, const char *text,
                  const char *file, int line);

/* Yields the CPU; fails once it has been called for too long since `start`. */
void keep_waiting(double start, const char *what);

#endif
