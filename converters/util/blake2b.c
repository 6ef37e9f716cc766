#include "converters/util/blake2b.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    BLOCK_BYTES = 128,
    ROUNDS = 12,
};

static const uint64_t initial[8] = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                                    0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                                    0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};

// The order in which each round takes the block's words: one hex digit each, from the left.
static const uint64_t orders[10] = {
    0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8, 0x905724afe1bc683d,
    0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a, 0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0};

static inline uint64_t rotate(uint64_t word, unsigned bits)
{
    return word >> bits | word << (64 - bits);
}

static void compress(uint64_t state[8], const uint64_t block[16], uint64_t bytes_so_far, bool is_last)
{
    uint64_t v[16];
    memcpy(v, state, sizeof initial);
    memcpy(v + 8, initial, sizeof initial);
    v[12] ^= bytes_so_far;
    v[14] = is_last ? ~v[14] : v[14];
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint64_t order = orders[round % 10];
        // The four columns of a 4 by 4 matrix, then its four diagonals.
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++) {
            unsigned slant = i / 4;
            uint64_t *a = &v[i % 4], *b = &v[4 + (i + slant) % 4];
            uint64_t *c = &v[8 + (i + 2 * slant) % 4], *d = &v[12 + (i + 3 * slant) % 4];
            for (unsigned half = 0; half < 2; half++, order <<= 4) {
                *a += *b + block[order >> 60];
                *d = rotate(*d ^ *a, half ? 16 : 32);
                *c += *d;
                *b = rotate(*b ^ *c, half ? 63 : 24);
            }
        }
    }
    for (unsigned i = 0; i < 8; i++)
        state[i] ^= v[i] ^ v[8 + i];
}

void tp_blake2b(const void *data, size_t size, char hex[static TP_BLAKE2B_DIGITS + 1])
{
    uint64_t state[8];
    memcpy(state, initial, sizeof state);
    // The parameters: the digest's length, no key, a fanout of 1 and a depth of 1.
    state[0] ^= 0x01010040;
    size_t done = 0;
    do {
        uint64_t block[16] = {0};
        size_t length = size - done < BLOCK_BYTES ? size - done : BLOCK_BYTES;
        memcpy(block, (const char *)data + done, length);
        done += length;
        compress(state, block, done, done == size);
    } while (done < size);
    for (size_t i = 0; i < sizeof state; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)state)[i]);
}
