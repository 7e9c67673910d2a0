/* Calls over MLIR memref descriptors, as the _mlir_ciface_ wrappers take them. */

/* The head of a descriptor of any rank. Its sizes follow it, and then its strides. */
typedef struct {
  void *allocated, *aligned;
  int64_t offset;
} descriptor;

typedef struct {
  char *data;
  const int64_t *sizes, *strides;
  int64_t elements;
  intptr_t low, high; /* the addresses that it spans */
  bool is_dense;
} view;

static view view_of(const descriptor *d, const parameter *p) {
  const int64_t *sizes = (const int64_t *)(d + 1);
  char *data = (char *)d->aligned + d->offset * p->element_bytes;
  view v = {data, sizes, sizes + p->rank, 1, (intptr_t)data, (intptr_t)data + p->element_bytes, true};
  for (int i = p->rank - 1; i >= 0; i--) {
    int64_t reach = (sizes[i] - 1) * v.strides[i] * p->element_bytes;
    *(reach < 0 ? &v.low : &v.high) += reach;
    v.is_dense &= sizes[i] == 1 || v.strides[i] == v.elements;
    v.elements *= sizes[i];
  }
  return v;
}

static bool needs_copy(const function *f, const view *views, int which) {
  const view *v = &views[which];
  if (!v->elements) return false;
  if (!v->is_dense) return true;
  if (!f->parameters[which].is_scalar && (uintptr_t)v->data % ARRAY_ALIGNMENT) return true;
  for (int i = 0; f->parameters[which].is_written && i < f->parameter_count; i++)
    if (i != which && views[i].elements && v->low < views[i].high && views[i].low < v->high)
      return true;
  return false;
}

/* Copies between the view, from dimension `depth` on, and `dense`. Returns the end in `dense`. */
static char *transfer(const view *v, const parameter *p, int depth, char *strided, char *dense,
                      bool to_dense) {
  bool is_row = depth == p->rank - 1 && v->strides[depth] == 1;
  if (is_row || depth == p->rank) {
    size_t bytes = (is_row ? v->sizes[depth] : 1) * p->element_bytes;
    copy_bytes(to_dense ? dense : strided, to_dense ? strided : dense, bytes);
    return dense + bytes;
  }
  int64_t step = v->strides[depth] * p->element_bytes;
  for (int64_t i = 0; i < v->sizes[depth]; i++)
    dense = transfer(v, p, depth + 1, strided + i * step, dense, to_dense);
  return dense;
}

static int32_t read_sizes(const function *f, const descriptor *const *descriptors, int64_t *s) {
  for (int i = 0; i < f->symbols; i++) {
    s[i] = ((const int64_t *)(descriptors[f->symbol_sources[i][0]] + 1))[f->symbol_sources[i][1]];
    if (s[i] < 0) return TW_NEGATIVE_SIZE;
  }
  TRY(f->check(s));
  int64_t all[f->dimension_count + 1], *wanted = all;
  f->dimensions(s, all);
  for (int i = 0; i < f->parameter_count; wanted += f->parameters[i++].rank)
    if (memcmp(descriptors[i] + 1, wanted, f->parameters[i].rank * sizeof *wanted))
      return f->parameters[i].wrong_shape;
  return TW_OK;
}

/* An idle context, or a new one. The origin runs nothing: it holds the embedded weights. */
static int32_t take_context(function *f, const int64_t *s, context **taken) {
  int64_t zeros[f->symbols + 1];
  memset(zeros, 0, sizeof zeros);
  pthread_mutex_lock(&f->lock);
  int32_t status = f->origin ? TW_OK : context_create(f, &f->origin, NULL, zeros);
  context *c = f->idle;
  if (c) f->idle = c->next_idle;
  pthread_mutex_unlock(&f->lock);
  if (status) return status;
  if (c && context_holds(f, c, s)) {
    *taken = c;
    return TW_OK;
  }
  context_destroy(c);
  return context_create(f, taken, f->origin, s);
}

static int32_t run_on_spare_context(function *f, void *const *data, const int64_t *s) {
  void *constants[f->parameter_count + 1], *buffers[f->parameter_count + 1];
  for (int i = 0, n = 0; i < f->parameter_count; i++)
    if (f->parameters[i].is_constant)
      constants[n++] = data[i];
    else
      buffers[i - n] = data[i];
  context *c;
  TRY(take_context(f, s, &c));
  int32_t status = f->constant_count ? context_bind(f, c, constants, NULL) : TW_OK;
  if (!status) status = context_run(f, c, buffers, s, NULL);
  if (!status) status = context_wait(c, NULL);
  pthread_mutex_lock(&f->lock);
  c->next_idle = f->idle;
  f->idle = c;
  pthread_mutex_unlock(&f->lock);
  return status;
}

static int32_t run_described(function *f, const descriptor *const *descriptors) {
  int count = f->parameter_count;
  int64_t s[f->symbols + 1];
  TRY(read_sizes(f, descriptors, s));
  TRY(start_device());

  int32_t status = TW_OK;
  view views[count + 1];
  void *data[count + 1];
  for (int i = 0; i < count; i++) {
    views[i] = view_of(descriptors[i], &f->parameters[i]);
    data[i] = views[i].data;
  }
  for (int i = 0; i < count && !status; i++) {
    if (!needs_copy(f, views, i)) continue;
    char *copy = allocate((double)views[i].elements * f->parameters[i].element_bytes);
    if (copy)
      transfer(&views[i], &f->parameters[i], 0, views[i].data, data[i] = copy, true);
    else
      status = TW_OUT_OF_MEMORY;
  }
  if (!status) status = run_on_spare_context(f, data, s);
  for (int i = 0; i < count; i++) {
    if (data[i] == views[i].data) continue;
    if (!status && f->parameters[i].is_written)
      transfer(&views[i], &f->parameters[i], 0, views[i].data, data[i], false);
    release(data[i]);
  }
  return status ? status : finish_copies();
}
