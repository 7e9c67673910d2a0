/* The CUDA driver, found when it is first needed. So the library builds with no CUDA toolkit, and
   loads on a machine with no GPU. The numbers and layouts here are part of the driver's ABI. */

#include <dlfcn.h>

enum {
  INVALID_VALUE = 1, NO_MEMORY = 2,                     /* CUresult */
  MULTIPROCESSOR_COUNT = 16,                            /* CUdevice_attribute */
  MAX_DYNAMIC_SHARED_BYTES = 8, ALLOW_LARGE_CLUSTERS = 14, /* CUfunction_attribute */
  CLUSTER_DIMENSION = 4,                                /* CUlaunchAttributeID */
  NON_BLOCKING = 1,                                     /* CUstream_flags */
  RELAXED_CAPTURE = 2,                                  /* CUstreamCaptureMode */
  PORTABLE_AND_MAPPED = 3,                              /* flags of cuMemHostAlloc */
  NO_INTERLEAVE = 0, PROMOTE_128_BYTES = 2, FILL_WITH_ZEROS = 0, /* of a tensor map */
};

typedef struct {
  _Alignas(128) char bytes[128];
} tensor_map;

typedef struct {
  uint64_t id;
  unsigned value[16];
} launch_attribute;

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  launch_attribute *attributes;
  unsigned attribute_count;
} launch_config;

#define DRIVER_CALLS(X)                                                                           \
  X(Init, unsigned)                                                                               \
  X(GetErrorString, int, const char **)                                                           \
  X(DeviceGet, int *, int)                                                                        \
  X(DeviceGetAttribute, int *, int, int)                                                          \
  X(DevicePrimaryCtxRetain, void **, int)                                                         \
  X(CtxGetCurrent, void **)                                                                       \
  X(CtxSetCurrent, void *)                                                                        \
  X(CtxGetDevice, int *)                                                                          \
  X(CtxGetId, void *, unsigned long long *)                                                       \
  X(ThreadExchangeStreamCaptureMode, int *)                                                       \
  X(StreamCreate, void **, unsigned)                                                              \
  X(StreamDestroy_v2, void *)                                                                     \
  X(StreamSynchronize, void *)                                                                    \
  X(MemAlloc_v2, char **, size_t)                                                                 \
  X(MemFree_v2, void *)                                                                           \
  X(MemHostAlloc, void **, size_t, unsigned)                                                      \
  X(MemFreeHost, void *)                                                                          \
  X(MemcpyAsync, void *, const void *, size_t, void *)                                            \
  X(MemsetD32Async, void *, unsigned, size_t, void *)                                             \
  X(ModuleLoadData, void **, const void *)                                                        \
  X(ModuleGetFunction, void **, void *, const char *)                                             \
  X(FuncSetAttribute, void *, int, int)                                                           \
  X(OccupancyMaxActiveBlocksPerMultiprocessor, int *, void *, int, size_t)                        \
  X(OccupancyMaxActiveClusters, int *, void *, const launch_config *)                             \
  X(TensorMapEncodeTiled, tensor_map *, int, unsigned, void *, const int64_t *, const int64_t *, \
    const unsigned *, const unsigned *, int, int, int, int)                                       \
  X(LaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
    void *, void **, void **)

static struct {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
  DRIVER_CALLS(DECLARE)
  int32_t status;
} cu = {.status = TW_NO_DRIVER};

static int32_t status_of(int result) { return result == NO_MEMORY ? TW_OUT_OF_MEMORY : -result; }

#define DRIVER(call) TRY(status_of(cu.call))

static void open_driver(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) return;
#define FIND(name, ...) if (!(cu.name = dlsym(driver, "cu" #name))) return;
  DRIVER_CALLS(FIND)
  cu.status = status_of(cu.Init(0));
}

/* A thread with no current context gets that of the first GPU, as from the CUDA runtime. */
static int32_t start_device(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_driver);
  TRY(cu.status);
  void *current;
  int device;
  DRIVER(CtxGetCurrent(&current));
  if (current) return TW_OK;
  DRIVER(DeviceGet(&device, 0));
  DRIVER(DevicePrimaryCtxRetain(&current, device));
  return status_of(cu.CtxSetCurrent(current));
}

static char *allocate(double bytes) {
  char *memory;
  return bytes > MOST_BYTES || cu.MemAlloc_v2(&memory, larger(bytes, 1)) ? NULL : memory;
}

static void release(void *memory) {
  if (memory) cu.MemFree_v2(memory); /* waits for the work that still uses it */
}

/* On the default stream. A copy that fails spoils the context, so `finish_copies` reports it. */
static void copy_bytes(void *to, const void *from, size_t bytes) {
  cu.MemcpyAsync(to, from, bytes, NULL);
}

static int32_t finish_copies(void) { return status_of(cu.StreamSynchronize(NULL)); }

static const char *device_message(int32_t status) {
  const char *text;
  if (status == TW_NO_DRIVER) return "no NVIDIA driver for CUDA 12 or later (libcuda.so.1) was found";
  if (status == TW_MISALIGNED) return "an array does not start at a multiple of 16 bytes";
  if (status < 0 && cu.GetErrorString && !cu.GetErrorString(-status, &text)) return text;
  return "unknown status";
}
