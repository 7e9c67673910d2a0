// cp.async and TMA. A copy spoils its destination at once, and moves the data only when waited for.

#include "barriers.h"

namespace emu {

static void copy_async(unsigned address, const void* from, unsigned bytes, unsigned present) {
  char* const to = in_shared(address, bytes, bytes);
  if (size_t(from) % bytes || present > bytes) fault("a misaligned or overlong cp.async");
  memset(to, kPoison, bytes);
  fiber().copies.add([=] { memset(to, 0, bytes), memcpy(to, from, present); });
}

struct TensorMap {  // as tensor_maps.py packs it
  char* start;
  long shape[5], strides[5];  // the first stride is an element's size
  unsigned box[5], rank, swizzle;
};

struct Box {
  TensorMap map;
  int corner[5];

  template <int Rank> Box(const void* encoded, const int (&coordinates)[Rank]) : corner{} {
    if (size_t(encoded) % 64) fault("a misaligned tensor map");
    memcpy(&map, encoded, sizeof map), memcpy(corner, coordinates, sizeof coordinates);
    if (map.rank != Rank) fault("a tensor map of another rank");
    if (corner[0] * map.strides[0] % 16) fault("a box starts at a misaligned element");
  }

  unsigned bytes() const {
    return map.strides[0] * map.box[0] * map.box[1] * map.box[2] * map.box[3] * map.box[4];
  }

  // Calls `move(shared, global, count)` for each piece of 16 bytes, `count` of them in the tensor.
  template <class Move> void each_piece(unsigned address, Move move) const {
    for (unsigned offset = 0, end = bytes(); offset < end; offset += 16) {
      char* global = map.start;
      long count = 16, rest = offset / map.strides[0];
      for (unsigned axis = 0; axis < map.rank; rest /= map.box[axis++]) {
        const long position = corner[axis] + rest % map.box[axis];
        if (position < 0 || position >= map.shape[axis]) count = 0;
        else if (axis == 0) count = min(count, (map.shape[0] - position) * map.strides[0]);
        global += position * map.strides[axis];
      }
      move(in_cluster(swizzled(address + offset, map.swizzle), 16, 16), global, count);
    }
  }
};

static void load_box(unsigned address, const Box& box, unsigned barrier) {
  if (address / kWindow != barrier / kWindow) fault("a box and its mbarrier are in different blocks");
  memset(in_cluster(address, box.bytes(), 128), kPoison, box.bytes());
  Mbarrier::at(barrier), ++progress;
  owner(address).loads.add(barrier, [=] {
    box.each_piece(address, [](char* to, char* from, long count) { memset(to, 0, 16), memcpy(to, from, count); });
    Mbarrier::at(barrier).update(0, -box.bytes());
  });
}

static void multicast_box(unsigned address, const Box& box, unsigned barrier, unsigned short mask) {
  for (unsigned rank = 0; rank < 16; ++rank)
    if (mask >> rank & 1) load_box(in_block(address, rank), box, in_block(barrier, rank));
}

static void store_box(const Box& box, unsigned address) {
  in_shared(address, box.bytes(), 128);
  for (const int position : box.corner)
    if (position < 0) fault("a bulk store starts before its tensor");
  fiber().stores.add([=] {
    // The ISA clips by elements, but an H100 writes the whole of a row's last piece.
    box.each_piece(address, [](char* from, char* to, long count) { memcpy(to, from, count ? 16 : 0); });
  });
}

}  // namespace emu
