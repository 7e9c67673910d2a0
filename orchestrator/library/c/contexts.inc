/* Contexts and prepared weights: the part of a library that is the same for every function.

   cpu.inc or cuda.inc supplies the device's memory, and the `queue` that takes a context's work.
   Both may be used only between `enter` and `leave`. */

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
  queue queue;
  prepared *weights;
  char *workspace, *scratch;
  struct context *next_idle;
  int64_t limits[];
} context;

typedef struct {
  double workspace, scratch;
} needs;

typedef int32_t steps(queue *q, void *const *buffers, void *const *constants, const int64_t *s,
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
  resources resources;
  /* The contexts behind the _mlir_ciface_ wrapper. */
  pthread_mutex_t lock;
  context *origin, *idle;
} function;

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
    release(weights->memory);
    free(weights);
  }
}

static void dismantle(context *c) {
  release_weights(c->weights);
  release(c->workspace);
  close_queue(&c->queue);
}

static void context_destroy(context *c) {
  if (c && !enter(&c->queue, NULL)) {
    dismantle(c);
    leave(&c->queue);
  }
  free(c);
}

/* A GPU's bind returns before its work is done, and so cannot borrow memory for that time. */
static needs held_needs(const function *f, const int64_t *limits) {
  needs bytes = f->run_needs(limits);
  if (IS_ASYNCHRONOUS) bytes.scratch = larger(bytes.scratch, f->bind_needs(f->typical_sizes).scratch);
  return bytes;
}

/* `pointers` are those of the constant parameters, or of all the others. */
static int32_t check_alignment(const function *f, void *const *pointers, bool are_constant) {
  for (int i = 0; ARRAY_ALIGNMENT > 1 && i < f->parameter_count; i++) {
    const parameter *p = &f->parameters[i];
    if (p->is_constant == are_constant && (uintptr_t)*pointers++ % ARRAY_ALIGNMENT && !p->is_scalar)
      return TW_MISALIGNED;
  }
  return TW_OK;
}

static int32_t prepare(const function *f, context *c, void *const *constants) {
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

  needs bytes = f->bind_needs(s), held = held_needs(f, c->limits);
  bool fits = bytes.workspace <= held.workspace && bytes.scratch <= held.scratch;
  char *workspace = c->workspace, *scratch = c->scratch;
  if (!fits && !allocate_areas(bytes, &workspace, &scratch)) return TW_OUT_OF_MEMORY;
  int32_t status =
      f->bind(&c->queue, NULL, weights->constants, s, weights->memory, workspace, scratch);
  if (!fits) release(workspace);
  weights->is_ready = status == TW_OK;
  return status;
}

static int32_t context_bind(const function *f, context *c, void *const *constants, void *stream) {
  TRY(check_alignment(f, constants, true));
  TRY(enter(&c->queue, stream));
  int32_t status = prepare(f, c, constants);
  leave(&c->queue);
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

  int32_t status = open_queue(&c->queue, &f->resources, origin ? &origin->queue : NULL);
  if (status) {
    free(c);
    return status;
  }
  if (!allocate_areas(held_needs(f, limits), &c->workspace, &c->scratch))
    status = TW_OUT_OF_MEMORY;
  else if (origin && (c->weights = origin->weights))
    atomic_fetch_add(&c->weights->users, 1);
  else if (!f->constant_count && !(status = prepare(f, c, NULL)))
    status = wait_for(&c->queue);
  if (status) dismantle(c);
  leave(&c->queue);
  if (status)
    free(c);
  else
    *created = c;
  return status;
}

static bool context_holds(const function *f, const context *c, const int64_t *s) {
  for (int i = 0; i < f->symbols; i++)
    if (s[i] > c->limits[i]) return false;
  return true;
}

static int32_t context_run(const function *f, context *c, void *const *buffers, const int64_t *s,
                           void *stream) {
  const prepared *weights = c->weights;
  if (!weights || !weights->is_ready) return TW_NOT_BOUND;
  for (int i = 0; i < f->symbols; i++)
    if (s[i] < 0) return TW_NEGATIVE_SIZE;
  if (!context_holds(f, c, s)) return TW_SIZE_EXCEEDS_CONTEXT;
  TRY(f->check(s));
  TRY(check_alignment(f, buffers, false));
  TRY(enter(&c->queue, stream));
  int32_t status =
      f->run(&c->queue, buffers, weights->constants, s, weights->memory, c->workspace, c->scratch);
  leave(&c->queue);
  return status;
}

static int32_t context_wait(context *c, void *stream) {
  TRY(enter(&c->queue, stream));
  int32_t status = wait_for(&c->queue);
  leave(&c->queue);
  return status;
}

static const char *common_message(int32_t status) {
  switch (status) {
    case TW_OK: return "success";
    case TW_OUT_OF_MEMORY: return "out of memory";
    case TW_NEGATIVE_SIZE: return "a size is negative";
    case TW_SIZE_EXCEEDS_CONTEXT: return "a size exceeds the one that the context was created for";
    case TW_NOT_BOUND: return "the constant arguments are missing: call bind first";
    default: return device_message(status);
  }
}
