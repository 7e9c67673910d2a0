/* What contexts.inc and descriptors.inc need from a CPU, where a call is over when it returns. */

#include <stdio.h>
#include <sys/mman.h>

enum { ARRAY_ALIGNMENT = 1, IS_ASYNCHRONOUS = false, PAGE = 4096, HUGE_PAGE = 2 << 20 };

typedef struct {} queue, resources;

static char wrong_cpu[128]; /* a message, or empty if the kernels can run here */

/* Linux lists only what both it and the CPU support. With no list, all is taken to be there. */
static void examine_cpu(void) {
  FILE *file = fopen("/proc/cpuinfo", "re");
  char *line = NULL;
  size_t capacity = 0;
  while (file && getline(&line, &capacity, file) > 0) {
    if (strncmp(line, FEATURES_HEADING, strlen(FEATURES_HEADING))) continue;
    line[strlen(line) - 1] = ' ';
    for (const char *const *feature = REQUIRED_FEATURES; *feature; feature++)
      if (!strstr(line, *feature))
        snprintf(wrong_cpu, sizeof wrong_cpu,
                 "the library needs%sinstructions, which this CPU lacks: build it for this CPU",
                 *feature);
    break;
  }
  free(line);
  if (file) fclose(file);
}

static int32_t start_device(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, examine_cpu);
  return *wrong_cpu ? TW_WRONG_CPU : TW_OK;
}

static const char *device_message(int32_t status) {
  return status == TW_WRONG_CPU && start_device() ? wrong_cpu : "unknown status";
}

static int32_t open_queue(queue *q, const resources *needed, const queue *origin) {
  return start_device();
}

static void close_queue(queue *q) {}
static int32_t enter(queue *q, void *stream) { return TW_OK; }
static void leave(queue *q) {}
static int32_t wait_for(queue *q) { return TW_OK; }
static int32_t finish_copies(void) { return TW_OK; }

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
