/* Contexts and prepared weights: the part of a library that is the same for every function. */

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 64, PAGE = 4096, HUGE_PAGE = 2 << 20 };

typedef struct {
  int rank, element_bytes;
  bool is_scalar, is_written, is_constant;
  int32_t wrong_shape;
} parameter;

/* Prepared weights. Contexts share them, and only a sole user may write to them. */
typedef struct {
  atomic_int users;
  bool is_ready;
  char *memory;
  void **constants;
  int64_t *scalars; /* the values of the constants that came by value */
} prepared;

typedef struct context {
  prepared *weights;
  char *workspace, *scratch;
  struct context *next_idle;
  int64_t limits[];
} context;

typedef struct {
  double workspace, scratch;
} needs;

typedef int32_t steps(void *const *buffers, void *const *constants, const int64_t *s,
                      char *weights, char *workspace, char *scratch);

/* What is generated for each function. Every `s` holds s0, s1, ... */
typedef struct {
  int symbols, parameter_count, constant_count;
  double weights_bytes;
  const parameter *parameters;
  const int64_t *typical_sizes;
  const int (*symbol_sources)[2]; /* a parameter and a dimension */
  int dimension_count;
  void (*dimensions)(const int64_t *s, int64_t *all);
  needs (*bind_needs)(const int64_t *s), (*run_needs)(const int64_t *s);
  int32_t (*check)(const int64_t *s);
  steps *bind, *run;
  /* The contexts behind the _mlir_ciface_ wrapper. */
  pthread_mutex_t lock;
  context *origin, *idle;
} function;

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

/* Aligned memory whose pages are already mapped, so that no call waits for a page fault. */
static char *allocate(double bytes) {
  if (bytes > 0x1p46) return NULL;
  size_t alignment = bytes >= HUGE_PAGE / 2 ? HUGE_PAGE : ALIGNMENT;
  size_t size = round_up(larger(bytes, 1), alignment);
  char *memory = aligned_alloc(alignment, size);
  if (!memory) return NULL;
#ifdef MADV_HUGEPAGE
  if (alignment == HUGE_PAGE) madvise(memory, size, MADV_HUGEPAGE); /* only a hint */
#endif
  for (size_t at = 0; at < size; at += PAGE) ((volatile char *)memory)[at] = 0;
  return memory;
}

/* One allocation, which `*workspace` owns. */
static bool allocate_areas(needs bytes, char **workspace, char **scratch) {
  *workspace = allocate(bytes.workspace + ALIGNMENT + bytes.scratch);
  if (*workspace) *scratch = *workspace + round_up(bytes.workspace, ALIGNMENT);
  return *workspace;
}

static prepared *new_weights(const function *f) {
  size_t words = 2 * f->constant_count;
  prepared *weights = calloc(1, sizeof(prepared) + words * sizeof(int64_t));
  if (!weights || !(weights->memory = allocate(f->weights_bytes))) {
    free(weights);
    return NULL;
  }
  atomic_init(&weights->users, 1);
  weights->scalars = (int64_t *)(weights + 1);
  weights->constants = (void **)(weights->scalars + f->constant_count);
  return weights;
}

static void release_weights(prepared *weights) {
  if (weights && atomic_fetch_sub(&weights->users, 1) == 1) {
    free(weights->memory);
    free(weights);
  }
}

static void context_destroy(context *c) {
  if (!c) return;
  release_weights(c->weights);
  free(c->workspace);
  free(c);
}

static int32_t context_bind(const function *f, context *c, void *const *constants) {
  const int64_t *s = f->typical_sizes; /* constants are static, so any valid sizes will do */
  if (!c->weights || atomic_load(&c->weights->users) > 1) {
    release_weights(c->weights);
    if (!(c->weights = new_weights(f))) return TW_OUT_OF_MEMORY;
  }
  prepared *weights = c->weights;
  weights->is_ready = false;
  for (int i = 0, n = 0; i < f->parameter_count; i++) {
    const parameter *p = &f->parameters[i];
    if (!p->is_constant) continue;
    weights->constants[n] =
        p->is_scalar ? memcpy(&weights->scalars[n], constants[n], p->element_bytes) : constants[n];
    n++;
  }

  needs bytes = f->bind_needs(s), held = f->run_needs(c->limits);
  bool fits = bytes.workspace <= held.workspace && bytes.scratch <= held.scratch;
  char *workspace = c->workspace, *scratch = c->scratch;
  if (!fits && !allocate_areas(bytes, &workspace, &scratch)) return TW_OUT_OF_MEMORY;
  int32_t status = f->bind(NULL, weights->constants, s, weights->memory, workspace, scratch);
  if (!fits) free(workspace);
  weights->is_ready = status == TW_OK;
  return status;
}

static int32_t context_create(const function *f, context **created, const context *origin,
                              const int64_t *limits) {
  *created = NULL;
  for (int i = 0; i < f->symbols; i++)
    if (limits[i] < 0) return TW_NEGATIVE_SIZE;
  context *c = calloc(1, sizeof(context) + f->symbols * sizeof *limits);
  if (!c) return TW_OUT_OF_MEMORY;
  for (int i = 0; i < f->symbols; i++) c->limits[i] = limits[i];

  int32_t status = TW_OK;
  if (!allocate_areas(f->run_needs(limits), &c->workspace, &c->scratch))
    status = TW_OUT_OF_MEMORY;
  else if (origin && (c->weights = origin->weights))
    atomic_fetch_add(&c->weights->users, 1);
  else if (!f->constant_count)
    status = context_bind(f, c, NULL);
  if (status)
    context_destroy(c);
  else
    *created = c;
  return status;
}

static bool context_holds(const function *f, const context *c, const int64_t *s) {
  for (int i = 0; i < f->symbols; i++)
    if (s[i] > c->limits[i]) return false;
  return true;
}

static int32_t context_run(const function *f, context *c, void *const *buffers, const int64_t *s) {
  const prepared *weights = c->weights;
  if (!weights || !weights->is_ready) return TW_NOT_BOUND;
  for (int i = 0; i < f->symbols; i++)
    if (s[i] < 0) return TW_NEGATIVE_SIZE;
  if (!context_holds(f, c, s)) return TW_SIZE_EXCEEDS_CONTEXT;
  int32_t status = f->check(s);
  if (status) return status;
  return f->run(buffers, weights->constants, s, weights->memory, c->workspace, c->scratch);
}

static const char *common_message(int32_t status) {
  switch (status) {
    case TW_OK: return "success";
    case TW_OUT_OF_MEMORY: return "out of memory";
    case TW_NEGATIVE_SIZE: return "a size is negative";
    case TW_SIZE_EXCEEDS_CONTEXT: return "a size exceeds the one that the context was created for";
    case TW_NOT_BOUND: return "the constant arguments are missing: call bind first";
    default: return "unknown status";
  }
}
