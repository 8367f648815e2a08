/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UCP's tagged messages, expected and unexpected, with checked payloads. */
#ifndef UCX_TAGS_H
#define UCX_TAGS_H

#include <stdbool.h>

void test_tags(bool sends);

#endif
