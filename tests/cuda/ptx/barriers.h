// Addresses in shared memory, and the ways in which the threads of a cluster wait for each other.

#pragma once

namespace emu {

// An address holds its block's rank. Dynamic memory starts no better aligned than is promised.
constexpr unsigned kWindow = 1 << 24, kSharedStart = 1024 + 16;

static unsigned own_rank() { return block - cluster; }
static unsigned in_block(unsigned address, unsigned rank) { return rank * kWindow + address % kWindow; }

static Block& owner(unsigned address) {
  if (address / kWindow >= cluster_size) fault("an address outside the cluster");
  if (!cluster[address / kWindow].barrier.members) fault("a signal or data for a block that has ended");
  return cluster[address / kWindow];
}

static char* in_cluster(unsigned address, unsigned bytes, unsigned alignment) {
  const unsigned long offset = address % kWindow - kSharedStart;
  if (address % alignment) fault("a misaligned address in shared memory");
  if (offset + bytes > shared_bytes) fault("an address beyond dynamic shared memory");
  return owner(address).dynamic_shared + offset;
}

static char* in_shared(unsigned address, unsigned bytes, unsigned alignment) {
  if (address / kWindow != own_rank()) fault("an address in another block");
  return in_cluster(address, bytes, alignment);
}

// Within spans of 32, 64 or 128 bytes, pieces of 16 change places by the address's bits from 7 up.
static unsigned swizzled(unsigned address, unsigned span) {
  return span ? address ^ (address >> 3 & (span - 16)) : address;
}

struct Mbarrier {
  int bytes;
  unsigned pending : 15, expected : 15, phase : 1, is_poison : 1;

  static Mbarrier& at(unsigned address) {
    Mbarrier& barrier = *(Mbarrier*)in_cluster(address, 8, 8);
    if (barrier.is_poison) fault("an mbarrier is used before it is initialized");
    return barrier;
  }

  void update(unsigned arrivals, int more_bytes) {
    if (arrivals > pending) fault("too many arrivals at an mbarrier");
    pending -= arrivals, bytes += more_bytes, ++progress;
    if (abs(bytes) >= 1 << 20) fault("an mbarrier counts too many bytes");
    if (!pending && !bytes) pending = expected, phase ^= 1;
  }
};

static void mbarrier_init(unsigned address, unsigned count) {
  *(Mbarrier*)in_shared(address, 8, 8) = {0, count, count, 0, 0};
}

// Only the phase before the current one counts as complete. No more loads land than that takes.
static bool mbarrier_try_wait(unsigned address, unsigned parity) {
  in_shared(address, 8, 8);
  while (Mbarrier::at(address).phase == parity)
    if (!block->loads.run_one(address)) return yield(), false;
  return ++progress, true;
}

static Barrier& named_barrier(unsigned number, unsigned threads) {
  if (number > 15 || threads % kWarp) fault("no such named barrier");
  Barrier& barrier = block->named_barriers[number];
  if (barrier.arrived && barrier.members != threads) fault("threads disagree on a barrier's count");
  return barrier.members = threads, barrier;
}

static void cluster_arrive() { fiber().cluster_round = arrive(cluster_barrier); }
static void cluster_wait() {
  while (cluster_barrier.round == fiber().cluster_round) yield();
}

// For a thread's first `setmaxnreg`, in a block that began with all of a multiprocessor's registers.
static void set_registers(int count, bool grows) {
  const int more = count - min(65536 / blockDim.x, 255u) / 8 * 8;
  if (count % 8 || count < 24 || count > 256 || (grows ? more < 0 : more > 0)) fault("an illegal setmaxnreg");
  while (block->spare_registers < more) yield();
  block->spare_registers -= more;
  converge();
}

}  // namespace emu

inline size_t __cvta_generic_to_shared(const void* pointer) {
  return emu::own_rank() * emu::kWindow + emu::kSharedStart + ((char*)pointer - emu::block->dynamic_shared);
}
inline void* __cvta_shared_to_generic(size_t address) { return emu::in_shared(address, 1, 1); }
