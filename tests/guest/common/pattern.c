/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pattern.h"

#include <endian.h>
#include <string.h>

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL
#define WORD sizeof(uint64_t)

uint64_t random_next(uint64_t *state)
{
    uint64_t value = *state += GOLDEN_RATIO;

    for (int pass = 0; pass < 3; pass++) {
        value = (value ^ value >> 31) * GOLDEN_RATIO;
    }
    return value ^ value >> 32;
}

uint32_t random_below(uint64_t *state, uint32_t limit)
{
    return (uint32_t)(random_next(state) % limit);
}

static inline uint64_t pattern_word(uint64_t key, size_t position)
{
    uint64_t value = (key + position / WORD) * GOLDEN_RATIO;

    return value ^ value >> 32;
}

uint8_t pattern_byte(uint64_t key, size_t position)
{
    return (uint8_t)(pattern_word(key, position) >> position % WORD * 8);
}

void pattern_fill(uint8_t *data, size_t length, uint64_t key, size_t position)
{
    size_t done = 0;

    for (; done < length && (position + done) % WORD; done++) {
        data[done] = pattern_byte(key, position + done);
    }
    for (; done + WORD <= length; done += WORD) {
        uint64_t word = htole64(pattern_word(key, position + done));

        memcpy(data + done, &word, WORD);
    }
    for (; done < length; done++) {
        data[done] = pattern_byte(key, position + done);
    }
}

size_t pattern_match(const uint8_t *data, size_t length, uint64_t key,
                     size_t position)
{
    size_t done = 0;

    while (done < length && data[done] == pattern_byte(key, position + done)) {
        done++;
        if ((position + done) % WORD) {
            continue;
        }
        for (; done + WORD <= length; done += WORD) {
            uint64_t word;

            memcpy(&word, data + done, WORD);
            if (le64toh(word) != pattern_word(key, position + done)) {
                break;
            }
        }
    }
    return done;
}
