/* What contexts.inc needs from a GPU, where a call only puts work on a stream. */

#include "cuda_driver.inc"

enum { ARRAY_ALIGNMENT = 16, IS_ASYNCHRONOUS = true, PORTABLE_CLUSTER = 8, MAX_RANK = 5 };

typedef struct {
  const char *start, *end;
} blob;

typedef struct {
  int cubin;
  const char *symbol;
  unsigned threads, shared_bytes, cluster;
  bool is_persistent;
} kernel;

/* What a function uses of the tables below. Each list ends in -1. */
typedef struct {
  const int *kernels, *literals;
  int scalars, statuses; /* `statuses` is 0 if no kernel has a check */
} resources;

static const blob cubins[CUBINS + 1], literals[LITERALS + 1];
static const kernel kernels[KERNELS + 1];

/* What is loaded into one CUDA context. It stays there, as a captured graph may refer to it. */
typedef struct gpu {
  unsigned long long id; /* a context's address may be used again, but never its id */
  void *context, *modules[CUBINS + 1], *functions[KERNELS + 1];
  int64_t most_blocks[KERNELS + 1];
  char *literals[LITERALS + 1];
  struct gpu *next;
} gpu;

typedef struct {
  gpu *gpu;
  void *stream, *own_stream;
  char *slots; /* on the device: a status that nobody reads, and then the scalar arguments */
  /* In the host's memory, where reading them enqueues nothing. A kernel whose failures have the
     statuses from n on reports them in word n. */
  int32_t *failures;
  int statuses;
  void *callers_context;
  int callers_capture_mode;
} queue;

/* The relaxed mode lets us allocate and load while some stream is being captured. */
static int32_t enter(queue *q, void *stream) {
  q->stream = stream;
  DRIVER(CtxGetCurrent(&q->callers_context));
  if (q->callers_context != q->gpu->context) DRIVER(CtxSetCurrent(q->gpu->context));
  q->callers_capture_mode = RELAXED_CAPTURE;
  cu.ThreadExchangeStreamCaptureMode(&q->callers_capture_mode);
  return TW_OK;
}

static void leave(queue *q) {
  cu.ThreadExchangeStreamCaptureMode(&q->callers_capture_mode);
  /* A thread that had no context keeps ours: setting none would pop its stack. */
  if (q->callers_context && q->callers_context != q->gpu->context)
    cu.CtxSetCurrent(q->callers_context);
}

static int32_t wait_for(queue *q) {
  DRIVER(StreamSynchronize(q->stream));
  int32_t status = TW_OK;
  for (int first = q->statuses - 1; first > 0; first--) {
    if (q->failures[first]) status = first + q->failures[first] - 1;
    q->failures[first] = 0;
  }
  return status;
}

/* At least one cluster, so that the driver explains a launch that cannot fit. */
static int32_t count_resident_blocks(const kernel *k, void *function, int64_t *blocks) {
  int device, multiprocessors, count;
  if (k->cluster > 1) {
    launch_attribute cluster = {CLUSTER_DIMENSION, {k->cluster, 1, 1}};
    launch_config config = {{k->cluster, 1, 1}, {k->threads, 1, 1}, k->shared_bytes, NULL, &cluster, 1};
    DRIVER(OccupancyMaxActiveClusters(&count, function, &config));
  } else {
    DRIVER(CtxGetDevice(&device));
    DRIVER(DeviceGetAttribute(&multiprocessors, MULTIPROCESSOR_COUNT, device));
    DRIVER(OccupancyMaxActiveBlocksPerMultiprocessor(&count, function, k->threads, k->shared_bytes));
    count *= multiprocessors;
  }
  *blocks = (int64_t)(count > 1 ? count : 1) * k->cluster;
  return TW_OK;
}

static int32_t load_kernel(gpu *g, int number) {
  const kernel *k = &kernels[number];
  void *function;
  if (g->functions[number]) return TW_OK;
  if (!g->modules[k->cubin]) DRIVER(ModuleLoadData(&g->modules[k->cubin], cubins[k->cubin].start));
  DRIVER(ModuleGetFunction(&function, g->modules[k->cubin], k->symbol));
  if (k->shared_bytes) DRIVER(FuncSetAttribute(function, MAX_DYNAMIC_SHARED_BYTES, k->shared_bytes));
  if (k->cluster > PORTABLE_CLUSTER) DRIVER(FuncSetAttribute(function, ALLOW_LARGE_CLUSTERS, 1));
  g->most_blocks[number] = INT64_MAX;
  if (k->is_persistent) TRY(count_resident_blocks(k, function, &g->most_blocks[number]));
  g->functions[number] = function;
  return TW_OK;
}

static int32_t load_literal(queue *q, int number) {
  if (q->gpu->literals[number]) return TW_OK;
  size_t bytes = literals[number].end - literals[number].start;
  char *copy = allocate(bytes);
  if (!copy) return TW_OUT_OF_MEMORY;
  int result = bytes ? cu.MemcpyAsync(copy, literals[number].start, bytes, q->own_stream) : 0;
  if (result || (result = cu.StreamSynchronize(q->own_stream)))
    release(copy);
  else
    q->gpu->literals[number] = copy;
  return status_of(result);
}

static int32_t find_current_gpu(gpu **found) {
  static gpu *known;
  void *context;
  unsigned long long id;
  TRY(start_device());
  DRIVER(CtxGetCurrent(&context));
  DRIVER(CtxGetId(context, &id));
  for (*found = known; *found; *found = (*found)->next)
    if ((*found)->id == id) return TW_OK;
  if (!(*found = calloc(1, sizeof(gpu)))) return TW_OUT_OF_MEMORY;
  (*found)->id = id, (*found)->context = context, (*found)->next = known;
  known = *found;
  return TW_OK;
}

static int32_t furnish(queue *q, const resources *needed) {
  DRIVER(StreamCreate(&q->own_stream, NON_BLOCKING));
  q->stream = q->own_stream;
  for (const int *number = needed->kernels; *number >= 0; number++) TRY(load_kernel(q->gpu, *number));
  for (const int *number = needed->literals; *number >= 0; number++) TRY(load_literal(q, *number));
  if (!(q->slots = allocate(ALIGNMENT * (1 + needed->scalars)))) return TW_OUT_OF_MEMORY;
  if (!needed->statuses) return TW_OK;
  size_t bytes = needed->statuses * sizeof *q->failures;
  DRIVER(MemHostAlloc((void **)&q->failures, bytes, PORTABLE_AND_MAPPED));
  memset(q->failures, 0, bytes);
  q->statuses = needed->statuses;
  return TW_OK;
}

static void close_queue(queue *q) {
  release(q->slots);
  if (q->failures) cu.MemFreeHost(q->failures);
  if (q->own_stream) cu.StreamDestroy_v2(q->own_stream);
}

/* On success the queue is entered, on a stream of its own. */
static int32_t open_queue(queue *q, const resources *needed, const queue *origin) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  q->gpu = origin ? origin->gpu : NULL;
  int32_t status = origin ? TW_OK : find_current_gpu(&q->gpu);
  if (!status && !(status = enter(q, NULL)) && (status = furnish(q, needed))) {
    close_queue(q);
    leave(q);
  }
  pthread_mutex_unlock(&lock);
  return status;
}

/* Unlike a copy, a fill carries its value with it, into a graph too. */
static inline int32_t put_scalar(queue *q, char *slot, const void *value, size_t bytes) {
  unsigned words[2] = {0, 0};
  memcpy(words, value, bytes);
  for (size_t at = 0; at < bytes; at += 4) DRIVER(MemsetD32Async(slot + at, words[at / 4], 1, q->stream));
  return TW_OK;
}

/* An empty tensor has no bytes to describe, and gets zeros. */
static inline int32_t encode(tensor_map *map, void *start, int element_bytes, unsigned rank,
                             const int64_t *shape, const int64_t *strides, const unsigned *box,
                             int swizzle_bytes) {
  static const int types[] = {[1] = 0, [2] = 1, [4] = 2, [8] = 4}, swizzles[] = {0, 1, 2, [4] = 3};
  static const unsigned steps[MAX_RANK] = {1, 1, 1, 1, 1};
  memset(map, 0, sizeof *map);
  for (unsigned i = 0; i < rank; i++)
    if (!shape[i]) return TW_OK;
  return status_of(cu.TensorMapEncodeTiled(map, types[element_bytes], rank, start, shape, strides, box,
                                           steps, NO_INTERLEAVE, swizzles[swizzle_bytes / 32],
                                           PROMOTE_128_BYTES, FILL_WITH_ZEROS));
}

/* The arguments of one entry of a binary. */
typedef struct {
  int32_t first_failure;
  int buffer_count, size_count;
  void **buffers;
  int64_t *sizes;
} call;

static inline int32_t start(queue *q, const call *c, int number, int64_t blocks, tensor_map *maps,
                            int map_count) {
  const kernel *k = &kernels[number];
  void *status = c->first_failure ? (void *)&q->failures[c->first_failure] : q->slots;
  void *arguments[1 + c->buffer_count + c->size_count + map_count], **next = arguments;
  *next++ = &status;
  for (int i = 0; i < c->buffer_count; i++) *next++ = &c->buffers[i];
  for (int i = 0; i < c->size_count; i++) *next++ = &c->sizes[i];
  for (int i = 0; i < map_count; i++) *next++ = &maps[i];
  if (blocks > q->gpu->most_blocks[number]) blocks = q->gpu->most_blocks[number];
  if (blocks > INT32_MAX) return status_of(INVALID_VALUE);
  return status_of(cu.LaunchKernel(q->gpu->functions[number], blocks, 1, 1, k->threads, 1, 1,
                                   k->shared_bytes, q->stream, arguments, NULL));
}
