/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The limits under which hca-ctl serves a guest, whose words are untrusted. */
#ifndef HCA_CTL_GUEST_H
#define HCA_CTL_GUEST_H

/* For each adapter. QEMU keeps the rules, and stands still while it reads. */
#define GUEST_MAX_RULES 2048
#define GUEST_MAX_RULE_BYTES 8192

/* The number of the node for which the launcher runs us, or NULL. */
const char *guest_node(void);
/* From here on, too much time or memory ends the process with a message. */
void guest_set_limits(void);

#endif
