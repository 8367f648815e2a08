/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints text that may quote a file, without passing on its control codes. */
#ifndef HCA_SWITCH_OUTPUT_H
#define HCA_SWITCH_OUTPUT_H

/* As one line on standard error. */
void print_message(const char *message);
void print_data(const char *text);

#endif
