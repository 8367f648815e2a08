# SPDX-License-Identifier: GPL-2.0-or-later
# Makes PROGRAM of the C files in src/ and common/.
CPPFLAGS = -D_GNU_SOURCE= -MMD -MP
CFLAGS = -std=gnu11 -O2 -g -pthread -Wall -Wextra -Werror -Wno-unused-parameter
LDLIBS = -Wl,--as-needed -libverbs -lrdmacm -libumad -lm
OBJECTS = $(notdir $(patsubst %.c,%.o,$(wildcard src/*.c common/*.c)))
vpath %.c src common

# The directory's own time changes when a file is removed from it.
$(PROGRAM): $(OBJECTS) src
	$(CC) $(CFLAGS) -o $@ $(OBJECTS) $(LDLIBS)

%.o: %.c Makefile
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

-include $(OBJECTS:.o=.d)
