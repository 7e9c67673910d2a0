/* What contexts.inc and descriptors.inc need from a CPU, where a call is over when it returns. */

#include <sys/mman.h>

enum { ARRAY_ALIGNMENT = 1, IS_ASYNCHRONOUS = false, PAGE = 4096, HUGE_PAGE = 2 << 20 };

typedef struct {} queue, resources;

static int32_t start_device(void) { return TW_OK; }
static int32_t open_queue(queue *q, const resources *needed, const queue *origin) { return TW_OK; }
static void close_queue(queue *q) {}
static int32_t enter(queue *q, void *stream) { return TW_OK; }
static void leave(queue *q) {}
static int32_t wait_for(queue *q) { return TW_OK; }
static int32_t finish_copies(void) { return TW_OK; }
static const char *device_message(int32_t status) { return "unknown status"; }

/* Aligned memory whose pages are already mapped, so that no call waits for a page fault. */
static char *allocate(double bytes) {
  if (bytes > MOST_BYTES) return NULL;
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

static void release(void *memory) { free(memory); }

static void copy_bytes(void *to, const void *from, size_t bytes) { memcpy(to, from, bytes); }
