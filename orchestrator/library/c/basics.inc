/* Arithmetic on sizes, and what else every part of a library uses. */

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };

#define MOST_BYTES 0x1p46

#define TRY(attempt)             \
  do {                           \
    int32_t failure = attempt;   \
    if (failure) return failure; \
  } while (0)

static inline int64_t floor_div(int64_t a, int64_t b) { return b <= 0 ? 0 : a / b - (a % b < 0); }

static inline int64_t floor_mod(int64_t a, int64_t b) { return a - floor_div(a, b) * b; }

static inline double larger(double a, double b) { return a > b ? a : b; }

/* The row of `tuned` at the least distance from `sizes`; on a tie, the first. Not by ratio: what
   suits one row suits seven, as both wait for memory, and what suits 32 does not. */
static inline int nearest(const int64_t *sizes, int symbols, const int64_t *tuned, int rows) {
  int best = 0;
  int64_t least = 0;
  for (int row = 0; row < rows; row++) {
    int64_t distance = 0;
    for (int i = 0; i < symbols; i++) distance += llabs(sizes[i] - tuned[row * symbols + i]);
    if (row == 0 || distance < least) best = row, least = distance;
  }
  return best;
}

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }
