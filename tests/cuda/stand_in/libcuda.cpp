// A CUDA driver with no GPU behind it. Device memory comes from malloc, a "cubin" is a library
// built by the emulator, and a stream does its work only once somebody waits for it.
// It refuses what a real driver refuses, with the same codes.

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "kernel.h"

namespace {

enum { OK, INVALID = 1, NO_MEMORY = 2, NO_CONTEXT = 201, BAD_IMAGE = 200, NOT_FOUND = 500 };
enum { ILLEGAL_ADDRESS = 700, NOT_IN_CAPTURE = 900, RELAXED = 2, MULTIPROCESSORS = 2 };

using Work = std::vector<std::function<void()>>;

struct Stream {
  Work pending, captured;
  uint64_t capture = 0;
};

struct Function {
  const Kernel* kernel;
  unsigned most_shared_bytes = 48 << 10;
};

std::recursive_mutex lock;
auto& streams = *new std::list<Stream>(1);  // the first is the default stream
auto& allocations = *new std::map<const char*, size_t>;
int sticky_error, primary_context, open_captures;
uint64_t captures;
thread_local std::vector<void*> contexts;
thread_local int capture_mode;

Stream& stream_of(Stream* handle) { return uintptr_t(handle) <= 2 ? streams.front() : *handle; }

bool is_on_device(const void* start, size_t bytes = 0) {
  auto next = allocations.upper_bound((const char*)start);
  if (next-- == allocations.begin()) return false;
  return (const char*)start + bytes <= next->first + next->second;
}

int enqueue(Stream* handle, std::function<void()> work) {
  Stream& stream = stream_of(handle);
  (stream.capture ? stream.captured : stream.pending).push_back(std::move(work));
  return OK;
}

int drain(Stream& stream) {
  for (auto& work : stream.pending)
    if (!sticky_error) work();
  stream.pending.clear();
  return sticky_error;
}

int drain_all() {
  for (Stream& stream : streams) drain(stream);
  return sticky_error;
}

}  // namespace

#define REQUIRE(condition, error) if (!(condition)) return error
#define IN_CONTEXT                      \
  std::lock_guard guard(lock);          \
  REQUIRE(!contexts.empty(), NO_CONTEXT); \
  REQUIRE(!sticky_error, sticky_error)
#define OUTSIDE_CAPTURE REQUIRE(!open_captures || capture_mode == RELAXED, NOT_IN_CAPTURE)

extern "C" {

int cuInit(unsigned flags) { return flags ? INVALID : OK; }
int cuDriverGetVersion(int* version) { return *version = 13000, OK; }
int cuDeviceGetCount(int* count) { return *count = 1, OK; }
int cuDeviceGet(int* device, int index) { return *device = 0, index ? INVALID : OK; }
int cuDeviceGetName(char* name, int size, int) { return snprintf(name, size, "Stand-in"), OK; }
int cuDeviceGetUuid_v2(char* uuid, int) { return memset(uuid, 7, 16), OK; }
int cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = 1 << 30, OK; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
  const std::map<int, int> values = {{16, MULTIPROCESSORS}, {38, 1 << 20}, {75, 7}, {76, 5}};
  REQUIRE(values.count(attribute), INVALID);
  return *value = values.at(attribute), OK;
}

int cuGetErrorString(int error, const char** text) {
  *text = error == ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : "refused";
  return OK;
}

int cuDevicePrimaryCtxRetain(void** context, int) { return *context = &primary_context, OK; }
int cuCtxGetCurrent(void** context) { return *context = contexts.empty() ? 0 : contexts.back(), OK; }
int cuCtxPushCurrent_v2(void* context) { return contexts.push_back(context), OK; }
int cuCtxGetDevice(int* device) { IN_CONTEXT; return *device = 0, OK; }
int cuCtxGetId(void*, uint64_t* id) { return *id = 1, OK; }
int cuCtxSynchronize() { IN_CONTEXT; return open_captures ? NOT_IN_CAPTURE : drain_all(); }
int cuThreadExchangeStreamCaptureMode(int* mode) { return std::swap(*mode, capture_mode), OK; }

int cuCtxPopCurrent_v2(void** context) {
  REQUIRE(!contexts.empty(), NO_CONTEXT);
  return *context = contexts.back(), contexts.pop_back(), OK;
}

int cuCtxSetCurrent(void* context) {
  if (!contexts.empty()) contexts.pop_back();
  return context ? cuCtxPushCurrent_v2(context) : OK;
}

int cuStreamCreate(Stream** stream, unsigned) { IN_CONTEXT; return *stream = &streams.emplace_back(), OK; }
int cuStreamDestroy_v2(Stream* stream) { IN_CONTEXT; return drain(*stream); }

int cuStreamSynchronize(Stream* stream) {
  IN_CONTEXT;
  return stream_of(stream).capture ? NOT_IN_CAPTURE : drain(stream_of(stream));
}

int cuStreamBeginCapture_v2(Stream* stream, int) {
  IN_CONTEXT;
  return stream->capture = ++captures, ++open_captures, OK;
}

int cuStreamGetCaptureInfo_v2(Stream* stream, int* status, uint64_t* id, void*, void*, void*) {
  return *status = (*id = stream_of(stream).capture) != 0, OK;
}

int cuStreamEndCapture(Stream* stream, Work** graph) {
  IN_CONTEXT;
  *graph = new Work(std::move(stream->captured));
  return stream->capture = 0, --open_captures, OK;
}

int cuGraphLaunch(Work* graph, Stream* stream) {
  IN_CONTEXT;
  for (auto& work : *graph) enqueue(stream, work);
  return OK;
}

// An event is a place for the time, in milliseconds.
int cuEventRecord(double* event, Stream* stream) {
  IN_CONTEXT;
  return enqueue(stream, [=] { *event = std::chrono::steady_clock::now().time_since_epoch().count() / 1e6; });
}

int cuMemAlloc_v2(char** memory, size_t bytes) {
  IN_CONTEXT;
  OUTSIDE_CAPTURE;
  REQUIRE(bytes, INVALID);
  REQUIRE(bytes <= 1 << 30 && (*memory = (char*)aligned_alloc(256, (bytes + 255) & -256)), NO_MEMORY);
  memset(*memory, 0xff, bytes);
  return allocations[*memory] = bytes, OK;
}

int cuMemFree_v2(char* memory) {
  IN_CONTEXT;
  OUTSIDE_CAPTURE;
  drain_all();
  REQUIRE(allocations.count(memory), INVALID);
  memset(memory, 0xff, allocations[memory]);
  return allocations.erase(memory), free(memory), OK;
}

int cuMemHostAlloc(char** memory, size_t bytes, unsigned) { return cuMemAlloc_v2(memory, bytes); }
int cuMemFreeHost(char* memory) { return cuMemFree_v2(memory); }

// A copy from or to ordinary host memory is over when it returns.
int cuMemcpyAsync(void* to, const void* from, size_t bytes, Stream* stream) {
  IN_CONTEXT;
  const int ends_on_device = is_on_device(to, bytes) + is_on_device(from, bytes);
  REQUIRE(ends_on_device, INVALID);
  enqueue(stream, [=] { memcpy(to, from, bytes); });
  return ends_on_device == 2 ? OK : cuStreamSynchronize(stream);
}

int cuMemcpy(void* to, const void* from, size_t bytes) { return cuMemcpyAsync(to, from, bytes, 0); }

int cuMemsetD8Async(void* to, unsigned char byte, size_t count, Stream* stream) {
  IN_CONTEXT;
  REQUIRE(is_on_device(to, count), INVALID);
  return enqueue(stream, [=] { memset(to, byte, count); });
}

int cuMemsetD32Async(unsigned* to, unsigned word, size_t count, Stream* stream) {
  IN_CONTEXT;
  REQUIRE(is_on_device(to, 4 * count) && uintptr_t(to) % 4 == 0, INVALID);
  return enqueue(stream, [=] { std::fill_n(to, count, word); });
}

int cuModuleLoadData(void** module, const Elf64_Ehdr* image) {
  IN_CONTEXT;
  REQUIRE(!memcmp(image->e_ident, ELFMAG, SELFMAG), BAD_IMAGE);
  const int file = memfd_create("cubin", MFD_CLOEXEC);  // stays open, so that its path is unique
  const ssize_t bytes = image->e_shoff + image->e_shnum * image->e_shentsize;
  REQUIRE(write(file, image, bytes) == bytes, BAD_IMAGE);
  *module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  return *module ? OK : BAD_IMAGE;
}

int cuModuleGetFunction(Function** function, void* module, const char* name) {
  IN_CONTEXT;
  const auto kernel = (const Kernel*)dlsym(module, (std::string("describe_") + name).c_str());
  return kernel ? *function = new Function{kernel}, OK : NOT_FOUND;
}

int cuFuncSetAttribute(Function* function, int attribute, int value) {
  IN_CONTEXT;
  REQUIRE(attribute == 14 || (attribute == 8 && value <= 227 << 10), INVALID);
  if (attribute == 8) function->most_shared_bytes = value;
  return OK;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Function* function, int, size_t shared) {
  IN_CONTEXT;
  return *blocks = shared <= function->most_shared_bytes ? 3 : 0, OK;
}

struct LaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
  struct { int id, padding; unsigned value[16]; }* attributes;
  unsigned attribute_count;
};

int cuOccupancyMaxActiveClusters(int* clusters, Function* function, const LaunchConfig* config) {
  IN_CONTEXT;
  REQUIRE(config->attribute_count == 1 && config->attributes->id == 4, INVALID);
  const unsigned cluster = config->attributes->value[0];
  REQUIRE(config->grid[0] % cluster == 0 && config->shared_bytes <= function->most_shared_bytes, INVALID);
  return *clusters = 3 * MULTIPROCESSORS / cluster, OK;
}

// The map only says that it was encoded, and for which address.
int cuTensorMapEncodeTiled(char** map, int type, unsigned rank, char* start, const uint64_t* shape,
                           const uint64_t* strides, const unsigned* box, const unsigned* steps,
                           int interleave, int swizzle, int promotion, int fill) {
  IN_CONTEXT;
  REQUIRE(uintptr_t(map) % 64 == 0 && uintptr_t(start) % 16 == 0 && is_on_device(start), INVALID);
  REQUIRE(type <= 4 && rank && rank <= 5 && !interleave && swizzle <= 3 && promotion <= 3 && !fill, INVALID);
  const unsigned row_bytes = box[0] << (type == 4 ? 3 : type);
  REQUIRE(row_bytes % 16 == 0 && (!swizzle || row_bytes <= 16u << swizzle), INVALID);
  for (unsigned i = 0; i < rank; i++) {
    REQUIRE(shape[i] && shape[i] <= 1ull << 32 && box[i] && box[i] <= 256 && steps[i] == 1, INVALID);
    REQUIRE(i == 0 || strides[i - 1] % 16 == 0, INVALID);
  }
  return *map = start, OK;
}

int cuLaunchKernel(Function* function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                   unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   Stream* stream, void** parameters, void** extra) {
  IN_CONTEXT;
  REQUIRE(blocks && threads && threads <= 1024 && grid_y * grid_z * block_y * block_z == 1, INVALID);
  REQUIRE(shared_bytes <= function->most_shared_bytes && !extra, INVALID);
  const Kernel* kernel = function->kernel;
  std::vector<std::string> values;
  bool is_legal = true;
  for (const Parameter* p = kernel->parameters; p->bytes; p++, parameters++) {
    values.emplace_back((const char*)*parameters, p->bytes);
    if (const void* address = p->is_pointer ? *(void**)*parameters : nullptr)
      is_legal &= is_on_device(address);
  }
  return enqueue(stream, [=]() mutable {
    std::vector<void*> pointers;
    for (std::string& value : values) pointers.push_back(value.data());
    if (!is_legal || kernel->launch(blocks, threads, shared_bytes, pointers.data()))
      sticky_error = ILLEGAL_ADDRESS;
  });
}

}  // extern "C"
